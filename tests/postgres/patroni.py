"""Two servers under a real Patroni, which keeps one synchronous and copies the feed's slot to it."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import tempfile
import threading
import time
import unittest
from pathlib import Path

import psycopg2

from tests.harness.database import QUICK
from tests.harness.program import FAST, PATIENCE_S, ProgramTest, wait_until
from tests.postgres.bank import Bank
from tests.sinks.etcd import Etcd
from tools.ports import free_ports
from tools.throwaway_postgres import debian_programs, server_identity

SLOT = {"type": "logical", "database": "postgres", "plugin": "pgoutput"}
PARAMETERS = {"wal_level": "logical", "shared_buffers": "16MB", "wal_retrieve_retry_interval": "200ms",
              **QUICK}
CLUSTER = {"loop_wait": 1, "synchronous_mode": True, "primary_start_timeout": 0,
           "ignore_slots": [{"name": "lake"}],
           "postgresql": {"use_pg_rewind": True, "parameters": PARAMETERS}}
SWITCHOVER_TRIES = 10
LOG_TAIL = 8000


class Node:
    def __init__(self, test, name, etcd):
        self.name, self.port, self.api = name, free_ports(1), f"127.0.0.1:{free_ports(1)}"
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="tidemark-patroni-"))
        test.addCleanup(self.remove)
        switch = []
        if identity := server_identity():
            os.chown(self.folder, identity["user"], identity["group"])
            switch = [f"--reuid={identity['user']}", f"--regid={identity['group']}", "--clear-groups"]
        address = f"127.0.0.1:{self.port}"
        (self.folder / "patroni.yml").write_text(json.dumps({
            "scope": "shop", "name": name, "etcd3": {"host": etcd.members[0].address},
            "watchdog": {"mode": "off"}, "restapi": {"listen": self.api, "connect_address": self.api},
            "bootstrap": {"dcs": CLUSTER, "initdb": ["no-sync", {"auth": "trust"}, {"encoding": "UTF8"}]},
            "postgresql": {
                "listen": address, "connect_address": address, "data_dir": str(self.folder / "data"),
                "bin_dir": str(debian_programs()), "pgpass": str(self.folder / "pgpass"),
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "parameters": {"unix_socket_directories": str(self.folder)},
                "authentication": dict.fromkeys(["superuser", "replication"], {"username": "postgres"})}}))
        self.process = test.spawn("setpriv", *switch, "--pdeathsig=TERM", "patroni", "patroni.yml",
                                  cwd=self.folder)

    def request(self, method, path, body=None):
        with contextlib.suppress(OSError), contextlib.closing(
                http.client.HTTPConnection(self.api, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, body and json.dumps(body))
            return connection.getresponse().status == 200

    def has(self, sql):
        with contextlib.suppress(psycopg2.Error), contextlib.closing(psycopg2.connect(self.url)) as session:
            cursor = session.cursor()
            cursor.execute(sql)
            return cursor.rowcount > 0

    def crash(self):
        postmaster = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGQUIT)

    def remove(self):
        """Its server outlives a Patroni that is killed."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            self.crash()
            wait_until(lambda: not (self.folder / "data/postmaster.pid").exists(), "the server has stopped")
        shutil.rmtree(self.folder, ignore_errors=True)


class PatroniTest(ProgramTest):
    def setUp(self):
        if shutil.which("patroni") is None:
            raise unittest.SkipTest("no Patroni: apt-get install patroni python3-etcd")
        super().setUp()
        etcd = Etcd(self).start()
        self.primary = Node(self, "one", etcd)
        self.primary.process.wait_until(lambda: self.primary.request("GET", "/primary"), "it leads")
        self.standby = Node(self, "two", etcd)
        self.url = f"postgres://postgres@127.0.0.1:{self.primary.port},127.0.0.1:{self.standby.port}/postgres"

    def is_ready(self):
        copy = "SELECT FROM pg_replication_slots WHERE slot_name = 'lake' AND pg_is_in_recovery()"
        return (self.standby.has(copy)
                and self.primary.has("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")
                and self.standby.request("GET", "/synchronous"))

    def await_usable_copy(self, bank):
        """A copied slot has no snapshot, and skips transactions until it has built one. That takes up to
        three records of the running transactions, and each checkpoint logs one."""
        with contextlib.closing(psycopg2.connect(self.primary.url)) as session:
            cursor = session.cursor()
            for _ in range(3):
                cursor.execute("CHECKPOINT")
                bank.await_transfers()
            cursor.execute("SELECT pg_current_wal_lsn()")
            is_past = ("SELECT FROM pg_replication_slots "
                       f"WHERE slot_name = 'lake' AND confirmed_flush_lsn >= '{cursor.fetchone()[0]}'")
        wait_until(lambda: self.standby.has(is_past), "the copy of the slot has a snapshot")

    def switch_over(self):
        """The answer comes only once it is over. Patroni refuses if the candidate is slow to answer it."""
        def ask(old, new):
            for _ in range(SWITCHOVER_TRIES):
                if new.request("GET", "/primary") or old.request(
                        "POST", "/switchover", {"leader": old.name, "candidate": new.name}):
                    return
                time.sleep(1)
        threading.Thread(target=ask, args=[self.primary, self.standby], daemon=True).start()

    def crash(self):
        self.primary.crash()

    def fail_over(self, rounds, cause):
        """Returns the bank, which has been audited."""
        bank = Bank(self, self.url)
        flags = ("--source", self.url, "--sink", self.sink, "--with", "slot_name=lake")
        self.tidemark("run", *flags, "--until=now")
        self.assertTrue(self.primary.request("PATCH", "/config", {"slots": {"lake": SLOT}}))
        feed = self.start("run", *flags, *FAST)
        bank.teller.start()
        for _ in range(rounds):
            feed.wait_until(self.is_ready, "a synchronous standby has the slot")
            self.await_usable_copy(bank)
            cause()
            try:
                bank.time_promotion(feed, self.standby.url)
            except AssertionError as failure:
                for process in (feed, self.primary.process, self.standby.process):
                    failure.add_note(process.log[-LOG_TAIL:])
                raise
            self.primary, self.standby = self.standby, self.primary
        bank.await_transfers()
        bank.close()
        feed.stop()
        self.tidemark("run", *flags, "--until=now")
        bank.audit(self.primary.url)
        return bank
