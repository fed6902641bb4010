"""Commits that are stamped in the future."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, resolved_times
from tests.postgres.valve import Valve

STAMPS = ("now() + interval '1 hour'", "'2200-01-01'", "'2300-01-01'", "'infinity'", "'-infinity'")
WARNING = "is stamped in the future"
TOLERANCE_NS = 3 * 10**9


class FutureTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(f"""CREATE TABLE t (id serial PRIMARY KEY, note text);
            SELECT pg_replication_origin_create('{self.database.name}')""")
        self.catch_up()

    def commit_at(self, stamp, sql="INSERT INTO t DEFAULT VALUES"):
        self.database.script(f"""SELECT pg_replication_origin_session_setup('{self.database.name}');
            BEGIN; SELECT pg_replication_origin_xact_setup('0/1', {stamp}); {sql}; COMMIT;
            SELECT pg_replication_origin_session_reset()""")

    def expect_present_times(self, rows):
        sink = self.check()
        self.assertEqual(len(sink.rows), rows)
        newest = max(resolved_times(self.sink)[-1], *(row.time for row in sink.rows))
        self.assertLess(newest[0], self.database.now_ns() + TOLERANCE_NS)

    def test_a_running_feed_keeps_its_clock_and_warns_once(self):
        feed = self.start_feed(*FAST)
        for stamp in STAMPS:
            self.commit_at(stamp)
            self.wait_for_feed(feed)
        before = self.database.now_ns()
        self.database.query("INSERT INTO t DEFAULT VALUES")
        self.wait_for_feed(feed)
        feed.stop()
        self.expect_present_times(len(STAMPS) + 1)
        self.assertGreater(Sink(self.sink).rows[-1].time[0], before)
        self.assertEqual(feed.log.count(WARNING), 1)
        self.assertNotIn("trying again", feed.log)

    def test_in_a_backlog(self):
        for stamp in STAMPS:
            self.commit_at(stamp)
        self.database.script("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal();" * 2)
        self.assertEqual(self.catch_up().log.count(WARNING), 1)
        self.expect_present_times(len(STAMPS))

    def test_a_replay_stamps_alike_when_that_time_has_come(self):
        """Stamped otherwise, the rows of the first half would come twice."""
        rows = 20000
        self.commit_at("clock_timestamp() + interval '4 s'",
                       f"INSERT INTO t (note) SELECT repeat('x', 300) FROM generate_series(1, {rows})")
        credible_at = self.database.now_ns() + 2 * 10**9
        valve = Valve(self.database, query=b"START_REPLICATION", answer_limit=3_000_000, stalls=True)
        self.addCleanup(valve.close)
        feed = self.start_feed(*FAST, *spread_over(2), url=valve.url)
        feed.wait_until(lambda: Sink(self.sink).rows, "a part of the transaction is published")
        feed.wait_until(lambda: self.database.now_ns() > credible_at, "its stamp can be believed")
        feed.kill()
        valve.open()
        self.catch_up()
        self.expect_present_times(rows)
        self.assertEqual(len({row.time[0] for row in Sink(self.sink).rows}), 1)
