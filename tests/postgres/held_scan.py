"""A feed whose scan is held while its log goes on."""

import itertools

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, parse_time
from tests.postgres.cases import LARGE_SQL
from tests.postgres.valve import Valve

ROWS = 3000
FLAGS = (*FAST, *spread_over(2), "--with", "file_size=64KiB")
SCHEMA = f"""{LARGE_SQL};
    CREATE TABLE ping (id int PRIMARY KEY); CREATE TABLE small (id int PRIMARY KEY);
    INSERT INTO small VALUES (1);
    CREATE TABLE t (id int PRIMARY KEY, n int, pad text, body text) WITH (autovacuum_enabled = off);
    INSERT INTO t SELECT n, 0, repeat('p', 200), CASE WHEN n % 100 = 0 THEN large(n::text) END
        FROM generate_series(-99, {ROWS}) n;
    DELETE FROM t WHERE id <= 0; VACUUM ANALYZE t"""
BACKFILL = "ALTER TABLE t ADD x int DEFAULT 7"


class HeldScan(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.script(SCHEMA)
        self.pings = itertools.count()

    def follow(self, *flags, after_chunks=4):
        """A feed whose scan of t is held after some chunks, until the valve is opened."""
        seen = itertools.count()
        self.valve = Valve(self.database, lambda number, sql: b"ONLY public.t " in sql and
                           next(seen) >= after_chunks)
        self.addCleanup(self.valve.close)
        self.feed = self.start_feed(*FLAGS, "--control", self.folder / "control", *flags, url=self.valve.url)
        self.control = connect(self, self.feed, self.folder / "control")
        self.feed.wait_until(lambda: self.valve.held >= 2, "the scan is held")

    def hold_later_scan(self, *flags, change=BACKFILL):
        self.catch_up(*FLAGS)
        self.database.query(change)
        self.follow(*flags)

    def rows(self, topic):
        return Sink(self.sink).of(topic)

    def ping(self):
        """Until all that is committed by now is published."""
        key = next(self.pings)
        self.database.query(f"INSERT INTO ping VALUES ({key})")
        now = self.database.now_ns()
        self.feed.wait_until(lambda: self.complete_times().get("ping", 0) > now, "ping is complete")
        self.assertIn([key], [row.fields["key"] for row in self.rows("ping")])

    def complete_times(self):
        return {table["table"]: parse_time(table["complete"])[0] if table["complete"] else 0
                for table in self.control.feed()["table_times"]}

    def finish(self):
        self.valve.open()
        self.wait_for_feed(self.feed)
        self.feed.stop()
        return self.check()

    def truncates(self, sink):
        return sum("truncate" in row.fields for row in sink.of("t"))
