"""Throwaway servers of MySQL and MariaDB on loopback, and a base for tests that need one.

Initialising a data folder takes MySQL several seconds, so each flavour's is made once, and copied.
"""

import fcntl
import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
import time
import unittest
import uuid
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from tests.harness.program import BUILD, EXTRAS, ProgramTest, wait_until
from tests.harness.sink import resolved_times
from tools.ports import free_ports

MYSQL, MYSQL_84, MYSQL_80, MARIADB = "mysql", "mysql-8.4", "mysql-8.0", "mariadb"
VERSIONS = {MYSQL: "9", MYSQL_84: "8.4", MYSQL_80: "8.0"}
# All that the manual says a feed's user needs.
GRANTS = "SELECT, REPLICATION SLAVE, REPLICATION CLIENT"
SMALL = {"innodb_buffer_pool_size": "32M", "performance_schema": "OFF", "innodb_flush_log_at_trx_commit": 0,
         "innodb_doublewrite": 0, "innodb_use_native_aio": 0, "sync_binlog": 0, "skip_name_resolve": "ON"}
OWN = {
    MYSQL: {"mysqlx": 0, "gtid_mode": "ON", "enforce_gtid_consistency": "ON", "replica_parallel_workers": 1,
            "innodb_redo_log_capacity": "16M", "innodb_log_writer_threads": "OFF",
            "innodb_flush_method": "nosync", "skip_replica_start": "ON"},
    MARIADB: {"log_slave_updates": "ON", "binlog_format": "ROW", "innodb_log_file_size": "16M",
              "character_set_server": "utf8mb4", "skip_slave_start": "ON"},
}
server_ids = itertools.count(1)
database_numbers = itertools.count(1)


def program(flavour, name):
    """The path of mysqld, mysql or mysqlbinlog, or of MariaDB's program for the same job."""
    if flavour == MARIADB:
        return Path({"mysqld": "/usr/sbin/mariadbd", "mysql": "/usr/bin/mariadb",
                     "mysqlbinlog": "/usr/bin/mariadb-binlog"}[name])
    path = EXTRAS / flavour / "bin" / name
    if not path.exists():
        version = VERSIONS[flavour]
        raise unittest.SkipTest(f"no MySQL {version}: micromamba create -p {EXTRAS / flavour} -c conda-forge "
                                f"mysql-server={version} mysql-client={version}")
    return path


def template(flavour):
    server = program(flavour, "mysqld")
    folder = BUILD / "mysql-templates" / f"{flavour}-{int(server.stat().st_mtime)}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            flags = ["--no-defaults", f"--datadir={draft}", f"--user={getpass.getuser()}"]
            if flavour == MARIADB:
                command = ["mariadb-install-db", *flags, "--auth-root-authentication-method=normal",
                           "--skip-test-db", "--innodb-log-file-size=16M"]
            else:
                command = [server, *flags, "--initialize-insecure", "--innodb-redo-log-capacity=16M",
                           "--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--skip-log-bin"]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            (draft / "auto.cnf").unlink(missing_ok=True)
            draft.rename(folder)
    return folder


def run(connection, sql, parameters=None):
    """The rows of the last statement."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        rows = cursor.fetchall()
        while cursor.nextset():
            rows = cursor.fetchall()
        return list(rows)


class Server:
    """Has the user `cdc` with the password `pw` and GRANTS. A setting of None leaves that flag out."""

    def __init__(self, flavour=MYSQL, primary=None, **settings):
        self.flavour = flavour
        self.is_mariadb = flavour == MARIADB
        source = template(flavour)
        self.folder = Path(tempfile.mkdtemp(prefix="tidemark-mysql-"))
        self.data = self.folder / "data"
        self.socket = self.folder / "socket"
        self.port = free_ports(1)
        self.child = None
        self.settings = {**SMALL, **OWN[MARIADB if self.is_mariadb else MYSQL], "log_bin": "binlog",
                         "relay_log": "relay", "binlog_row_metadata": "FULL", "server_id": next(server_ids),
                         **settings}
        shutil.copytree(source, self.data)
        if not self.is_mariadb:
            (self.data / "auto.cnf").write_text(f"[auto]\nserver-uuid={uuid.uuid4()}\n")
        self.start()
        grants = f"{GRANTS}, SLAVE MONITOR" if self.is_mariadb else GRANTS
        self.query(f"SET sql_log_bin = 0; CREATE USER cdc IDENTIFIED BY 'pw'; GRANT {grants} ON *.* TO cdc")
        if primary is not None:
            self.follow(primary)

    def start(self, **settings):
        self.settings.update(settings)
        flags = [f"--{name}={value}" for name, value in self.settings.items() if value is not None]
        with (self.folder / "log").open("ab") as log:
            self.child = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", program(self.flavour, "mysqld"), "--no-defaults",
                 f"--user={getpass.getuser()}", f"--datadir={self.data}", f"--socket={self.socket}",
                 f"--tmpdir={self.folder}", "--bind-address=127.0.0.1", f"--port={self.port}", *flags],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self.answers, "the server answers")

    def answers(self):
        assert self.child.poll() is None, (self.folder / "log").read_text()
        try:
            return self.value("SELECT 1")
        except pymysql.OperationalError:
            time.sleep(0.05)
            return False

    def stop(self):
        self.child.terminate()
        self.child.wait()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder)

    def url(self, database, user="cdc:pw"):
        return f"mysql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database=None, **options):
        """As root, with autocommit. One call may hold several statements."""
        return pymysql.connect(unix_socket=os.fspath(self.socket), user="root", database=database,
                               charset="utf8mb4", autocommit=True,
                               client_flag=CLIENT.MULTI_STATEMENTS, **options)

    def query(self, sql, parameters=None, database=None):
        with self.connect(database) as connection:
            return run(connection, sql, parameters)

    def value(self, sql, parameters=None):
        return self.query(sql, parameters)[0][0]

    def executed(self):
        return self.value("SELECT @@gtid_binlog_pos" if self.is_mariadb else "SELECT @@global.gtid_executed")

    def purge_log(self):
        """MariaDB keeps a file until its commits are known to be durable."""
        while len(files := self.query("FLUSH BINARY LOGS; SHOW BINARY LOGS")) > 1:
            if len(self.query("PURGE BINARY LOGS TO %s; SHOW BINARY LOGS", [files[-1][0]])) == 1:
                return
            time.sleep(0.1)

    def follow(self, primary):
        if self.is_mariadb:
            self.query(f"STOP SLAVE; SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos; CHANGE MASTER TO "
                       f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {primary.port}, MASTER_USER = 'cdc', "
                       "MASTER_PASSWORD = 'pw', MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1")
        else:
            self.query(f"STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = "
                       f"{primary.port}, SOURCE_USER = 'cdc', SOURCE_PASSWORD = 'pw', "
                       "SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1, SOURCE_CONNECT_RETRY = 1")
        self.query("SET GLOBAL read_only = ON; START REPLICA")

    def promote(self):
        self.query("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF")

    def catch_up_with(self, primary):
        function = "MASTER_GTID_WAIT" if self.is_mariadb else "WAIT_FOR_EXECUTED_GTID_SET"
        wanted = primary.executed()
        wait_until(lambda: self.value(f"SELECT {function}(%s, 1)", [wanted]) == 0, "it has caught up")


class Database:
    def __init__(self, server, name=None):
        self.server = server
        self.name = name or f"db{next(database_numbers)}"
        self.url = server.url(self.name)
        server.query(f"CREATE DATABASE `{self.name}`")

    def connect(self, **options):
        return self.server.connect(self.name, **options)

    def query(self, sql, parameters=None):
        """The rows of the last statement. Each statement commits by itself, unless one says BEGIN."""
        return self.server.query(sql, parameters, self.name)

    def value(self, sql, parameters=None):
        return self.query(sql, parameters)[0][0]


class ServerTest(ProgramTest):
    """One server for a class, and a fresh `database` for each test. Tests for both flavours go in a mixin."""

    flavour = MYSQL
    settings = {}

    @classmethod
    def setUpClass(cls):
        cls.server = Server(cls.flavour, **cls.settings)
        cls.addClassCleanup(cls.server.remove)

    def setUp(self):
        super().setUp()
        self.database = Database(self.server)

    def start_feed(self, *flags, url=None, **popen):
        return self.start("run", "--source", url or self.database.url, "--sink", self.sink, *flags, **popen)

    def catch_up(self, *flags, status=0, url=None):
        return self.start_feed("--until", "now", *flags, url=url).wait(status)

    def wait_for_feed(self, feed):
        """Until a running feed has published all that is committed by now."""
        now = time.time_ns()
        feed.wait_until(lambda: resolved_times(self.sink)[-1:] > [(now, 0)], "it has caught up")
