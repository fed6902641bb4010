"""A server that goes back in time with its slot, and one that is promoted with it."""

import signal
import time

from tests.harness.database import QUICK, DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, resolved_times
from tests.postgres.valve import CHUNK_QUERY, Valve
from tools.throwaway_postgres import Cluster

RESTORED = "restored or promoted.*--rescan"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"


class HistoryTest(DatabaseTest):
    settings = {"autovacuum": "off"}  # so that a running server can be copied

    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        self.catch_up()

    def copy_disk(self):
        self.cluster.copy_disk(self.database.name)

    def restore_disk(self, **how):
        self.restored_at = time.time_ns()
        self.cluster.restore_disk(self.database.name, **how)

    def publish_a_row_that_a_restore_undoes(self, **how):
        self.copy_disk()
        self.database.query("INSERT INTO t VALUES (2)")
        self.catch_up()
        self.restore_disk(**how)

    def overtake(self):
        self.database.script("".join(f"INSERT INTO t SELECT generate_series({key}, {key + 99});"
                                     for key in range(100, 2100, 100)))

    def expect_gap(self):
        """Nothing newer is published or acknowledged, however often it is tried, until a rescan."""
        rows = len(Sink(self.sink).rows)
        confirmed = self.database.value(f"SELECT confirmed_flush_lsn {SLOT}")
        for _ in range(2):
            self.assertRegex(self.catch_up(status=1).log, RESTORED)
        self.assertEqual(len(Sink(self.sink).rows), rows)
        self.assertLess(resolved_times(self.sink)[-1][0], self.restored_at)
        self.assertEqual(self.database.value(f"SELECT confirmed_flush_lsn {SLOT}"), confirmed)
        self.catch_up("--rescan")
        self.database.query("DELETE FROM t WHERE id = 1")
        self.catch_up()
        self.check()

    def test_restored_and_written_past_the_feed(self):
        self.publish_a_row_that_a_restore_undoes()
        self.overtake()
        self.expect_gap()

    def test_restored_and_written_past_the_feed_in_another_database(self):
        """The slot then has no transaction at all to give."""
        self.publish_a_row_that_a_restore_undoes()
        self.new_database().query("CREATE TABLE noise AS SELECT generate_series(1, 10000)")
        self.expect_gap()

    def test_a_feed_that_looks_early_does_not_forget(self):
        self.publish_a_row_that_a_restore_undoes()
        self.assertRegex(self.catch_up(status=1).log, RESTORED)
        self.overtake()
        self.expect_gap()

    def test_a_rescan_that_is_first_to_look(self):
        self.publish_a_row_that_a_restore_undoes()
        self.overtake()
        self.catch_up("--rescan")
        self.check()

    def test_only_the_last_transaction_is_another(self):
        """A feed that ends at a time has seen the next transaction begin, and no heartbeat after it."""
        self.copy_disk()
        end = self.database.value("SELECT to_json(clock_timestamp()) #>> '{}'")
        self.database.query("INSERT INTO t VALUES (2)")
        self.start_feed("--until", end).wait()
        self.restore_disk()
        self.database.query("INSERT INTO t VALUES (3)")
        self.expect_gap()

    def test_under_a_running_feed(self):
        self.copy_disk()
        feed = self.start_feed(*FAST)
        self.database.query("INSERT INTO t VALUES (2)")
        self.wait_for_feed(feed)
        feed.child.send_signal(signal.SIGSTOP)
        self.cluster.stop(crash=True)
        self.restore_disk()
        self.overtake()
        feed.child.send_signal(signal.SIGCONT)
        self.assertRegex(feed.wait(1).log, RESTORED)
        self.expect_gap()

    def test_a_restore_to_just_before_the_snapshot_of_a_scan(self):
        """The copy has every transaction that the feed is given, but not the column that its scan shows."""
        def act_and_hold(number, sql):
            if b"EXPORT_SNAPSHOT" in sql:
                self.cluster.copy_disk(self.database.name, running=True)
                self.database.query("ALTER TABLE t ADD undone int DEFAULT 2")
            return CHUNK_QUERY in sql
        self.database.query("ALTER TABLE t ADD x int DEFAULT 1")
        valve = Valve(self.database, query=b"", holds=act_and_hold)
        self.addCleanup(valve.close)
        feed = self.start_feed(url=valve.url)
        feed.wait_until(lambda: valve.held, "the scan has begun")
        feed.kill()
        valve.open()
        self.restore_disk()
        self.overtake()
        self.expect_gap()

    def test_a_restore_that_takes_nothing_from_the_feed_is_no_gap(self):
        self.database.query("INSERT INTO t VALUES (2)")
        self.copy_disk()
        self.database.query("INSERT INTO t VALUES (3)")
        self.restore_disk()
        self.database.query("INSERT INTO t VALUES (4)")
        self.catch_up()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [4]])

    def test_a_promoted_standby_with_the_slot_and_the_history_is_followed(self):
        self.database.query("INSERT INTO t VALUES (2)")
        self.copy_disk()
        self.restore_disk(promoted=True)
        for key in (3, 4):
            self.database.query("INSERT INTO t VALUES (%s)", [key])
            self.catch_up()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [3], [4]])

    def test_a_promoted_standby_that_lacks_a_change_is_not(self):
        self.publish_a_row_that_a_restore_undoes(promoted=True)
        self.overtake()
        self.expect_gap()

    def test_the_stream_cannot_come_from_another_server_than_the_proof(self):
        self.copy_disk()
        twin = Cluster(self.programs(), **QUICK)
        self.addCleanup(twin.remove)
        (self.cluster.folder / self.database.name).rename(twin.folder / "copy")
        twin.restore_disk("copy")
        self.database.query("INSERT INTO t VALUES (2)")
        self.catch_up()
        twin.psql(twin.url(self.database.name), "INSERT INTO t SELECT generate_series(100, 2000)")

        def turn_to_the_twin(number, sql):
            valve.server_port = twin.port
            return False
        valve = Valve(self.database, query=b"START_REPLICATION", holds=turn_to_the_twin)
        self.addCleanup(valve.close)
        log = self.catch_up(url=valve.url, status=1).log
        self.assertRegex(log, f"(?s)reached different servers.*{RESTORED}")
        self.assertEqual([row.fields["key"] for row in Sink(self.sink).rows], [[1], [2]])
