"""A primary and its standby, which change roles."""

import contextlib
import copy
import os
import signal
import tempfile
from pathlib import Path

from tests.harness.database import QUICK, Database, DatabaseTest, newest_programs
from tests.harness.program import wait_until
from tools.ports import free_ports
from tools.throwaway_postgres import Cluster, server_identity


def configure(cluster, **settings):
    cluster.psql(cluster.url(), "".join(f"ALTER SYSTEM SET {name} = '{value}';" for name, value in
                                        settings.items()) + "SELECT pg_reload_conf()")
    for name, value in settings.items():
        wait_until(lambda: cluster.psql(cluster.url(), f"SHOW {name}").strip() == value, "it is reloaded")


@contextlib.contextmanager
def frozen(cluster):
    """Its sockets stay open, and take what is sent."""
    postmaster = cluster.server.pid
    os.kill(postmaster, signal.SIGSTOP)
    os.waitid(os.P_PID, postmaster, os.WSTOPPED)
    children = [int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
                if parent_in(stat) == postmaster]
    for child in children:
        os.kill(child, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in (*children, postmaster):
            os.kill(process, signal.SIGCONT)


def parent_in(stat):
    with contextlib.suppress(OSError):
        return int(stat.read_text().rpartition(")")[2].split()[1])


class PairTest(DatabaseTest):
    """Each test has servers of its own: `cluster` is the primary, and `url` names both."""

    settings = {"hot_standby_feedback": "on", "wal_receiver_status_interval": "1",
                "wal_retrieve_retry_interval": "100ms", "autovacuum": "off"}
    syncs_slots = True

    @classmethod
    def programs(cls):
        return newest_programs() if cls.syncs_slots else None

    @classmethod
    def setUpClass(cls):
        cls.binaries = cls.programs()

    def setUp(self):
        syncing = {"sync_replication_slots": "on"} if self.syncs_slots else {}
        self.cluster = Cluster(self.binaries, **QUICK, **self.settings, **syncing)
        self.addCleanup(self.cluster.remove)
        super(DatabaseTest, self).setUp()
        self.database = Database(self.cluster)
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0)")
        self.standby = copy.copy(self.cluster)
        self.standby.folder = Path(tempfile.mkdtemp(prefix="tidemark-postgres-"))
        self.standby.folder.chmod(0o777 if server_identity() else 0o700)
        self.standby.data, self.standby.log = self.standby.folder / "data", self.standby.folder / "log"
        self.standby.port, self.standby.server = free_ports(1), None
        self.addCleanup(self.standby.remove)
        self.url = (f"postgres://postgres@127.0.0.1:{self.cluster.port},127.0.0.1:{self.standby.port}/"
                    f"{self.database.name}")

    def start_standby(self):
        """From a copy of the primary, unless it has data of its own."""
        self.database.query("SELECT pg_create_physical_replication_slot('twin', true) WHERE NOT EXISTS "
                            "(SELECT FROM pg_replication_slots WHERE slot_name = 'twin')")
        if not self.standby.data.exists():
            self.standby.run_as_server("pg_basebackup", "-D", str(self.standby.data), "-c", "fast", "-N",
                                       "-d", self.cluster.url())
        (self.standby.data / "standby.signal").touch()
        (self.standby.data / "postgresql.auto.conf").write_text(
            f"primary_conninfo = '{self.cluster.url()}?application_name=twin'\nprimary_slot_name = twin\n")
        self.standby.start()
        wait_until(lambda: self.database.query("SELECT FROM pg_stat_replication WHERE state = 'streaming' "
                                               "AND application_name = 'twin'"), "the standby follows")

    def make_synchronous(self):
        configure(self.cluster, synchronous_standby_names="twin", synchronized_standby_slots="twin")

    def on_standby(self, sql):
        return self.standby.psql(self.standby.url(self.database.name), sql).strip()

    def wait_for_copy(self, feed):
        """The slot moves on at each record of running transactions, which is otherwise rare."""
        def is_copied():
            self.database.query("SELECT pg_log_standby_snapshot()")
            return self.on_standby("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary")
        feed.wait_until(is_copied, "the standby has the slot")

    def promote(self, waits=True):
        """The primary has been stopped."""
        self.on_standby(f"SELECT pg_promote({waits})")
        self.cluster, self.standby = self.standby, self.cluster
        self.database.cluster, self.database.url = self.cluster, self.cluster.url(self.database.name)

    def insert(self, key):
        self.database.query("INSERT INTO t VALUES (%s)", [key])

    def keys(self):
        """Of each row in the sink, which must equal the database. A truncate has None."""
        return [row.fields["key"] and row.fields["key"][0] for row in self.check().of("t")]
