"""The source's side: restarts, the slot, gaps in the log, and release."""

import re
import shutil
import signal
import threading

from tests.harness import control
from tests.harness.database import QUICK, Database, DatabaseTest
from tests.harness.program import FAST, wait_until
from tests.harness.sink import Sink
from tests.postgres.cases import AFTER_GAP, without_time
from tests.postgres.valve import Valve
from tools.throwaway_postgres import Cluster

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"


class SafetyTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(TABLE)

    def test_restarts_of_the_server(self):
        feed = self.start_feed(*FAST)
        for number, crash in enumerate([False, True, False]):
            self.wait_for_feed(feed)
            self.database.query("INSERT INTO t VALUES (%s)", [10 + number])
            retries = feed.log.count("trying again")
            self.cluster.stop(crash)  # fails if the feed keeps a fast shutdown waiting
            if number == 2:
                feed.stop()
                feed, retries = self.start_feed(*FAST), 0
            feed.wait_until(lambda: feed.log.count("trying again") >= retries + 2, "it has tried twice")
            self.cluster.start()
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [10], [11], [12]])
        self.assertEqual(re.findall(r"trying again in (\d+) ms", feed.log)[:2], ["100", "200"])

    def test_a_stop_does_not_wait_for_a_frozen_server(self):
        frozen = threading.Event()
        valve = Valve(self.database, query=b"", holds=lambda number, data: frozen.is_set())
        self.addCleanup(valve.close)
        feed = self.start_feed(*FAST, url=valve.url)
        self.wait_for_feed(feed)
        frozen.set()
        feed.wait_until(lambda: valve.held, "the server has fallen silent")
        feed.stop()
        valve.open()
        self.database.query("INSERT INTO t VALUES (3)")
        self.catch_up()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [3]])

    def test_the_log_is_released_while_only_another_database_is_busy(self):
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        other = self.new_database()
        other.query("CREATE TABLE noise AS SELECT generate_series(1, 100000)")
        position = other.value("SELECT pg_current_wal_lsn()")
        feed.wait_until(lambda: other.query("CHECKPOINT") or self.database.value(
            f"SELECT restart_lsn > %s {SLOT}", [position]), "the slot has let that log go")
        feed.wait_until(lambda: re.search(r"retained WAL \d", feed.log), "it reports the retained WAL")

    def test_the_slot_is_released_no_further_than_the_sink(self):
        self.catch_up()
        feed = self.start_feed("--with", "min_checkpoint_frequency=1h")
        positions = {}
        for key in (3, 4):  # a feed that has just caught up commits once, early
            positions[key] = self.database.value(
                "INSERT INTO t VALUES (%s) RETURNING pg_current_wal_insert_lsn()", [key])
            feed.wait_until(lambda: self.database.query(
                "SELECT FROM pg_stat_replication WHERE write_lsn > %s", [positions[key]]), "the row is read")
        feed.kill()
        published = [row.fields["key"] for row in Sink(self.sink).rows]
        for key, position in positions.items():
            if self.database.value(f"SELECT confirmed_flush_lsn > %s {SLOT}", [position]):
                self.assertIn([key], published)
        self.catch_up()
        self.check()

    def expect_gap(self, cause):
        """The gap hides a delete. It is reported every time, and only --rescan goes on."""
        self.database.query("DELETE FROM t WHERE id = 1")
        holdings, rows = self.database.holdings(), len(Sink(self.sink).rows)
        for _ in range(2):
            self.assertRegex(self.catch_up(status=1).log, f"{cause}.*--rescan")
        self.assertEqual(self.database.holdings(), holdings)
        self.catch_up("--rescan")
        self.database.query("INSERT INTO t VALUES (1)")
        self.catch_up()
        self.assertEqual(list(map(without_time, self.check().rows[rows:])),
                         [AFTER_GAP, *({"after": {"id": key}, "key": [key]} for key in (2, 1))])

    def wait_for_free_slot(self):
        wait_until(lambda: not self.database.value(f"SELECT active {SLOT}"), "the slot is free")

    def test_missing_slot(self):
        self.catch_up()
        self.database.drop_slots()
        self.expect_gap("is missing")

    def test_slot_ahead(self):
        self.catch_up()
        self.wait_for_free_slot()
        self.database.query("CREATE VIEW moves_the_log AS SELECT")
        self.database.query(f"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOT}")
        self.expect_gap("ahead of this sink")

    def test_sink_restored_from_a_backup(self):
        self.catch_up()
        shutil.copytree(self.sink, self.folder / "backup")
        self.catch_up()
        self.sink = self.folder / "backup"
        self.expect_gap("ahead of this sink")

    def test_missing_catalog(self):
        """The feed no longer knows its tables, and the rescan still has to empty each."""
        self.catch_up()
        for path in (self.sink / ".tidemark").glob("catalog-*"):
            path.unlink()
        self.expect_gap("catalog")

    def test_a_wrong_url_or_publication_is_not_stored_as_a_gap(self):
        self.catch_up()
        self.database.query("CREATE PUBLICATION theirs FOR TABLE t; INSERT INTO t VALUES (3)")
        self.assertIn("another database", self.catch_up(url=self.cluster.url(), status=1).log)
        self.assertIn("a publication of its own", self.catch_up("--with", "publication=theirs", status=1).log)
        self.catch_up()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [3]])

    def test_invalidated_slot(self):
        self.catch_up()
        self.database.script("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()")
        wait_until(lambda: self.database.script(
            f"CREATE TEMPORARY TABLE x (); SELECT FROM pg_switch_wal(); CHECKPOINT; SELECT wal_status {SLOT}"
        ).strip() == "lost", "the slot is lost")
        self.database.script("ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()")
        self.expect_gap("was invalidated")

    def test_another_database_and_another_cluster(self):
        self.catch_up()
        cluster = Cluster(self.programs(), **QUICK)
        self.addCleanup(cluster.remove)
        for self.database, cause in ((self.new_database(), "another database"),
                                     (Database(cluster), "another cluster")):
            self.database.query(TABLE)
            log = self.tidemark("drop", "--sink", self.sink, "--source", self.database.url, status=1).log
            self.assertIn("not the database that the feed read", log)
            self.databases[0].drop_slots()  # slots have one name in a whole cluster
            self.expect_gap(cause)

    def test_edited_publication(self):
        self.catch_up()
        name = self.database.holdings()[0]
        for cause, sql in (("was taken out", f"ALTER PUBLICATION {name} DROP TABLE t; "
                                             f"ALTER PUBLICATION {name} ADD TABLE t"),
                           ("was edited", f"ALTER PUBLICATION {name} SET (publish = 'insert')"),
                           ("was dropped", f"DROP PUBLICATION {name}")):
            self.database.script(sql)
            self.expect_gap(cause)

    def test_publication_edited_under_a_running_feed(self):
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.database.query(f"ALTER PUBLICATION {self.database.holdings()[0]} DROP TABLE t; DELETE FROM t")
        self.assertRegex(feed.wait(1).log, "public.t was taken out.*--rescan")

    def test_rescan_without_a_gap_loses_no_change(self):
        self.catch_up()
        self.database.query("DELETE FROM t WHERE id = 1")
        self.catch_up("--rescan")
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], [2], [1], None, [2]])

    def test_drop(self):
        self.catch_up()
        for _ in range(2):
            self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)
            self.assertEqual(self.database.holdings(), [])
        self.expect_gap("was dropped")

    def test_a_stop_while_the_slot_waits_leaves_nothing(self):
        holder = self.database.connect()
        self.addCleanup(holder.close)
        holder.cursor().execute("BEGIN; INSERT INTO t VALUES (3)")
        feed = self.start_feed()
        feed.wait_until(lambda: self.database.query(f"SELECT {SLOT}"), "the slot is being made")
        feed.stop()
        self.assertEqual(self.database.holdings(), [])
        feed = self.start_feed("--until", "now")
        feed.wait_until(lambda: self.database.query(f"SELECT {SLOT}"), "the slot is being made")
        holder.cursor().execute("COMMIT")
        feed.wait()
        self.assertEqual(len(self.check().rows), 3)

    def test_a_frozen_server_does_not_hold_the_relay(self):
        """The pause has to cancel the making of a slot, and a stopped postmaster never answers that."""
        self.catch_up()
        self.database.query("ALTER TABLE t ADD x int DEFAULT 5")
        holder = self.database.connect()
        self.addCleanup(holder.close)
        holder.cursor().execute("BEGIN; INSERT INTO t VALUES (3)")
        path = self.folder / "control"
        feed = self.start_feed(*FAST, "--control", path, url=f"{self.database.url}?connect_timeout=2")
        client = control.connect(self, feed, path)
        feed.wait_until(lambda: self.database.query(f"SELECT {SLOT} AND temporary"), "a scan waits")
        self.cluster.server.send_signal(signal.SIGSTOP)
        try:
            client.ask("feed.pause", name="default")
            feed.wait_until(lambda: client.feed()["state"] == "paused", "it is paused")
            client.ask("feed.resume", name="default")
            feed.wait_until(lambda: "does not answer" in feed.log, "the relay has tried to connect again")
        finally:
            self.cluster.server.send_signal(signal.SIGCONT)
        holder.cursor().execute("COMMIT")
        feed.wait_until(lambda: "scanning table" in feed.log, "the scan has begun")
        feed.stop()
        self.catch_up()
        self.assertEqual([row.fields["after"] for row in self.check().rows[-3:]],
                         [{"id": key, "x": 5} for key in (1, 2, 3)])

    def test_server_settings(self):
        with Cluster(self.programs(), wal_level="replica", max_replication_slots="0", **QUICK) as cluster:
            self.assertIn("ALTER SYSTEM SET wal_level = logical;",
                          self.catch_up(url=cluster.url(), status=1).log)
            cluster.stop()
            cluster.settings["wal_level"] = "logical"
            cluster.start()
            self.assertIn("ALTER SYSTEM SET max_replication_slots = 4;",
                          self.catch_up(url=cluster.url(), status=1).log)
