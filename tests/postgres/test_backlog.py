"""A deep backlog, which is read in batches, and every way in which a batch gives way to the stream."""

import os
import signal

from tests.harness.database import DatabaseTest
from tests.harness.program import spread_over
from tests.harness.sink import Sink
from tests.postgres import test_changes, test_schema, test_values
from tests.postgres.valve import BATCH_QUERY, Valve

SLOT = "FROM pg_replication_slots WHERE database = current_database()"
# Each moves the log on to its next segment, of 16 MiB.
SKIP_SEGMENT = "SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal();"
ROWS = 20000
TERMINATE_MESSAGE = b"X\0\0\0\4"


class BacklogTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("""CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY HASH (id);
            CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            CREATE TABLE u (id int PRIMARY KEY)""")
        self.catch_up(*spread_over(2))

    def valve(self, query=BATCH_QUERY, **how):
        valve = Valve(self.database, query=query, **how)
        self.addCleanup(valve.close)
        return valve

    def write_one_large_transaction(self):
        self.database.script(f"""INSERT INTO t VALUES (1); {SKIP_SEGMENT * 2}
            BEGIN; INSERT INTO u VALUES (1); TRUNCATE u; SELECT pg_logical_emit_message(true, 'any', '');
            INSERT INTO t SELECT id, repeat('x', 300) FROM generate_series(2, {ROWS - 1}) id;
            INSERT INTO u VALUES (2); COMMIT; INSERT INTO t VALUES ({ROWS})""")

    def expect_each_row_once(self, feed, rows=ROWS):
        keys = sorted(row.fields["key"][0] for row in self.check().of("t"))
        self.assertEqual(keys, list(range(1, rows + 1)))
        self.assertNotRegex(feed.log, "trying again|scanning table")

    def write_segments(self, count):
        self.database.script("".join(f"INSERT INTO t VALUES ({key}); {SKIP_SEGMENT}"
                                     for key in range(1, count + 1)))

    def test_batch_after_batch_and_the_slot_follows(self):
        self.write_segments(20)
        end = self.database.value("SELECT pg_current_wal_lsn()")
        valve = self.valve()
        self.expect_each_row_once(self.catch_up(*spread_over(2), url=valve.url), 20)
        self.assertEqual(len(valve.queries), 2)
        self.assertTrue(self.database.value(f"SELECT confirmed_flush_lsn >= %s {SLOT}", [end]))

    def test_a_crash_between_batches_repeats_nothing(self):
        self.write_segments(20)
        valve = self.valve(holds=lambda number, sql: number == 1)
        feed = self.start_feed(url=valve.url)
        feed.wait_until(lambda: valve.held, "the second batch is asked for")
        feed.kill()
        self.assertIn(len(Sink(self.sink).of("t")), range(8, 20))
        self.expect_each_row_once(self.catch_up(), 20)

    def test_a_stop_that_cuts_a_wait_short_still_moves_the_slot(self):
        self.write_segments(8)
        within_first_batch = self.database.value("SELECT pg_current_wal_lsn()")
        self.database.script(f"INSERT INTO t VALUES (9); {SKIP_SEGMENT * 12} INSERT INTO t VALUES (10)")
        valve = self.valve(query=b"START_REPLICATION", holds=lambda number, sql: number == 1)  # 0: the proof
        feed = self.start_feed(url=valve.url)
        feed.wait_until(lambda: valve.held, "the slot is about to follow the first batch")
        feed.stop()
        self.assertTrue(self.database.value(f"SELECT confirmed_flush_lsn > %s {SLOT}", [within_first_batch]))
        self.expect_each_row_once(self.catch_up(), 10)

    def fall_behind(self, feed, first_key):
        """By 1,000 transactions and then 96 MiB of log."""
        os.kill(feed.child.pid, signal.SIGSTOP)
        try:
            self.database.script("".join(f"INSERT INTO t VALUES ({first_key + key});" for key in range(999)) +
                                 f"{SKIP_SEGMENT * 6} INSERT INTO t VALUES ({first_key + 999})")
        finally:
            os.kill(feed.child.pid, signal.SIGCONT)

    def start_streaming(self, valve):
        feed = self.start_feed("--with", "min_checkpoint_frequency=50ms", url=valve.url)
        self.database.query("INSERT INTO u VALUES (1)")
        feed.wait_until(lambda: Sink(self.sink).of("u"), "the feed streams")
        self.assertEqual(valve.queries, [])
        return feed

    def test_a_stream_that_falls_behind_gives_way_to_a_batch_and_returns(self):
        valve = self.valve()
        feed = self.start_streaming(valve)
        self.fall_behind(feed, 1)
        feed.wait_until(lambda: len(Sink(self.sink).of("t")) == 1000, "it has caught up")
        self.database.query("INSERT INTO t VALUES (1001)")
        feed.wait_until(lambda: len(Sink(self.sink).of("t")) == 1001, "it streams again")
        feed.stop()
        self.expect_each_row_once(feed, 1001)
        self.assertEqual(len(valve.queries), 1)

    def test_a_crash_as_the_stream_gives_way_repeats_nothing(self):
        valve = self.valve(holds=lambda number, sql: True)
        feed = self.start_streaming(valve)
        self.fall_behind(feed, 1)
        feed.wait_until(lambda: valve.held, "the batch is asked for")
        feed.kill()
        self.assertIn(len(Sink(self.sink).of("t")), range(1, 1000))
        self.expect_each_row_once(self.catch_up(), 1000)

    def test_a_broken_batch_is_not_tried_again_at_once(self):
        valve = self.valve(answer_limit=1000)
        feed = self.start_streaming(valve)
        for rows in (1000, 2000):
            self.fall_behind(feed, rows - 999)
            feed.wait_until(lambda: len(Sink(self.sink).of("t")) == rows, "it has caught up")
        feed.stop()
        self.expect_each_row_once(feed, 2000)
        self.assertEqual(len(valve.queries), 1)

    def test_a_short_backlog_is_streamed(self):
        self.database.query("INSERT INTO t VALUES (1)")
        valve = self.valve()
        self.expect_each_row_once(self.catch_up(url=valve.url), 1)
        self.assertEqual(valve.queries, [])

    def test_a_batch_that_breaks_in_a_transaction_goes_on_as_a_stream(self):
        self.write_one_large_transaction()
        valve = self.valve(answer_limit=2_000_000)
        self.expect_each_row_once(self.catch_up(*spread_over(2), url=valve.url))
        self.assertEqual(len(valve.queries), 1)

    def test_a_batch_that_is_read_too_slowly_is_given_up(self):
        self.write_one_large_transaction()
        valve = self.valve(answer_limit=2_000_000, stalls=True)
        self.expect_each_row_once(self.catch_up(url=valve.url))
        self.assertEqual(len(valve.queries), 1)

    def test_a_batch_that_is_never_read_lets_its_snapshot_go(self):
        def is_waiting(condition):
            return self.database.value("SELECT count(*) > 0 FROM pg_stat_activity WHERE "
                                       f"datname = current_database() AND {condition}")
        self.database.script(f"""{SKIP_SEGMENT * 2}
            INSERT INTO t SELECT id, repeat('x', 1000000) FROM generate_series(1, 50) id""")
        valve = self.valve(holds=lambda number, sql: True)
        feed = self.start_feed("--until", "now", url=valve.url)
        feed.wait_until(lambda: valve.held, "the batch is asked for")
        holder = self.database.connect()
        self.addCleanup(holder.close)
        # Unlike LOCK, this leaves the tables under the view alone.
        holder.cursor().execute("BEGIN; ALTER VIEW pg_replication_slots OWNER TO CURRENT_USER")
        feed.wait_until(lambda: is_waiting("wait_event_type = 'Lock'"), "a heartbeat holds the relay up")
        valve.open()
        feed.wait_until(lambda: is_waiting("wait_event = 'ClientWrite'"), "the batch is gathered")
        feed.wait_until(lambda: not is_waiting("query LIKE 'COPY%'"), "the batch is given up")
        holder.cursor().execute("ROLLBACK")
        self.expect_each_row_once(feed.wait(), 50)

    def test_a_batch_beyond_the_limit_on_temporary_files(self):
        self.database.query(f"ALTER DATABASE {self.database.name} SET temp_file_limit = '1MB'")
        self.write_one_large_transaction()
        self.expect_each_row_once(self.catch_up())
        self.assertRegex(self.cluster.log.read_text(), r'exceeds "?temp_file_limit')

    def test_a_reader_that_lingers_on_the_slot_is_ended(self):
        """The server does not get to see that the feed has closed a connection."""
        self.write_segments(2)
        valve = self.valve(query=TERMINATE_MESSAGE, holds=lambda number, sql: True)
        self.expect_each_row_once(self.catch_up(url=valve.url), 2)

    def test_a_session_that_follows_a_failure_begins_with_no_batch(self):
        self.write_segments(2)
        valve = self.valve(holds=lambda number, sql: number == 0)
        feed = self.start_feed("--until", "now", url=valve.url)
        feed.wait_until(lambda: valve.held, "the batch is asked for")
        self.database.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                            "WHERE datname = current_database() AND application_name = 'tidemark'")
        self.assertIn("trying again", feed.wait().log)
        self.assertEqual(len(self.check().rows), 2)
        self.assertEqual(len(valve.queries), 1)

    def test_a_role_that_cannot_be_limited_streams_and_is_told_how(self):
        role = f"reader_of_{self.database.name}"
        self.database.query(f"CREATE ROLE {role} LOGIN REPLICATION IN ROLE postgres")
        valve = self.valve()
        url = valve.url.replace("postgres@", f"{role}@")
        self.write_segments(2)
        feed = self.catch_up(url=url)
        self.expect_each_row_once(feed, 2)
        self.assertEqual(valve.queries, [])
        self.database.query(feed.log.partition("have a limit; run: ")[2].splitlines()[0])
        self.database.script(f"INSERT INTO t VALUES (3); {SKIP_SEGMENT * 2}")
        self.expect_each_row_once(self.catch_up(url=url), 3)
        self.assertEqual(len(valve.queries), 1)

    def test_a_slot_that_is_moved_under_a_batch_is_a_gap(self):
        self.write_segments(2)
        valve = self.valve(holds=lambda number, sql: True)
        feed = self.start_feed("--until", "now", url=valve.url)
        feed.wait_until(lambda: valve.held, "the batch is asked for")
        self.database.query(f"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOT}")
        self.database.query("INSERT INTO t VALUES (3)")
        valve.open()
        self.assertIn("ahead of this sink", feed.wait(1).log)
        self.assertEqual(Sink(self.sink).of("t"), [])


def in_a_batch(group):
    """One run of a group's cases, whose second part is far enough back."""
    def run_part(self, cases, part):
        group.run_part(self, cases, part)
        self.database.script(SKIP_SEGMENT * 2)

    def test_cases(self):
        self.run_between_runs(*spread_over(2))
        self.assertIn("pg_logical_slot_peek_binary_changes", self.cluster.log.read_text(errors="replace"))

    others = {name: None for name in dir(group) if name.startswith("test_")}
    return type(group.__name__, (group,), {**others, "__module__": __name__, "run_part": run_part,
                                           "settings": {**group.settings, "log_statement": "all"},
                                           "test_cases": test_cases})


ValuesTest = in_a_batch(test_values.ValuesTest)
ChangesTest = in_a_batch(test_changes.ChangesTest)
SchemaTest = in_a_batch(test_schema.SchemaTest)
