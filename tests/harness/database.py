"""Real databases for tests: one cluster for a class of tests, and a fresh database for each."""

import contextlib
import itertools
import unittest

import psycopg2
import psycopg2.errors

from tests.harness.program import EXTRAS, ProgramTest, wait_until
from tests.harness.sink import Sink, resolved_times
from tools.throwaway_postgres import Cluster

# A test that needs the server's own durability turns fsync back on.
QUICK = {"fsync": "off", "wal_writer_delay": "10ms"}
database_numbers = itertools.count(1)


def newest_programs():
    if not (EXTRAS / "bin/initdb").exists():
        raise unittest.SkipTest(f"no second PostgreSQL: micromamba create -p {EXTRAS} -c conda-forge "
                                "postgresql=18 duckdb-cli")
    return EXTRAS / "bin"


class Database:
    def __init__(self, cluster, options=""):
        self.cluster = cluster
        self.name = f"db{next(database_numbers)}"
        self.url = cluster.url(self.name)
        cluster.psql(cluster.url(), f"CREATE DATABASE {self.name} {options}")

    def connect(self):
        connection = psycopg2.connect(self.url, client_encoding="UTF8")
        connection.autocommit = True
        return connection

    def query(self, sql, parameters=None):
        """The rows of the last statement. All the statements are one transaction."""
        connection = self.connect()
        try:
            cursor = connection.cursor()
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description is not None else []
        finally:
            connection.close()

    def value(self, sql, parameters=None):
        return self.query(sql, parameters)[0][0]

    def now_ns(self):
        return self.value("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8 * 1000")

    def script(self, sql):
        """Runs as psql would: each statement is its own transaction."""
        return self.cluster.psql(self.url, sql)

    def holdings(self):
        """The names of its slots and publications."""
        return [name for name, in self.query(
            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() "
            "UNION ALL SELECT pubname FROM pg_publication")]

    def drop_slots(self):
        """A reader that is gone may still take a slot, or let a temporary one go, at any moment."""
        def none_is_left():
            with contextlib.suppress(psycopg2.errors.ObjectInUse, psycopg2.errors.UndefinedObject):
                return not self.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                                      "WHERE database = current_database()")
        wait_until(none_is_left, "the slots are dropped")


class DatabaseTest(ProgramTest):
    settings = {}

    @classmethod
    def programs(cls):
        """None for Debian's server."""
        return None

    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster(cls.programs(), **{**QUICK, **cls.settings})
        cls.addClassCleanup(cls.cluster.remove)

    def setUp(self):
        self.databases = []
        self.addCleanup(lambda: [database.drop_slots() for database in self.databases])
        super().setUp()
        self.database = self.new_database()

    def new_database(self, options=""):
        self.databases.append(Database(self.cluster, options))
        return self.databases[-1]

    def start_feed(self, *flags, url=None, **popen):
        return self.start("run", "--source", url or self.database.url, "--sink", self.sink, *flags, **popen)

    def catch_up(self, *flags, status=0, url=None):
        return self.start_feed("--until", "now", *flags, url=url).wait(status)

    def wait_for_feed(self, feed):
        """Until a running feed has published all that is committed by now."""
        now = self.database.now_ns()
        feed.wait_until(lambda: resolved_times(self.sink)[-1:] > [(now, 0)], "it has caught up")

    def check(self, topics=None):
        """Holds the sink to the guarantees and to the database, and returns it."""
        return Sink(self.sink).compare({None: self.database.url}, topics)
