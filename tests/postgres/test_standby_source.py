"""A standby as the source."""

import contextlib
from types import SimpleNamespace

from tests.harness.database import newest_programs
from tests.harness.program import FAST, wait_until
from tests.harness.sink import Sink, resolved_times
from tests.postgres.pair import PairTest
from tests.postgres.test_failover import advice
from tests.postgres.valve import Valve
from tools.throwaway_postgres import debian_programs

READER = """CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader;
    CREATE PUBLICATION lake FOR TABLE t; CREATE TABLE other (id serial PRIMARY KEY)"""
LAKE = ("--with", "publication=lake")
SLOTS = "SELECT count(*) FROM pg_replication_slots WHERE slot_type = 'logical'"


class StandbyTest(PairTest):
    programs = staticmethod(newest_programs)
    syncs_slots = False

    def setUp(self):
        super().setUp()
        self.database.query(READER)
        self.start_standby()
        self.alone = self.standby.url(self.database.name)
        self.both = f"{self.url}?target_session_attrs=standby"

    def await_replay(self):
        end = self.database.value("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: self.on_standby(f"SELECT pg_last_wal_replay_lsn() >= '{end}'") == "t",
                   "it replays")


class WithPrimaryTest(StandbyTest):
    def test_status_and_the_log_say_why_nothing_arrives(self):
        control = ("--control", self.folder / "control")
        feed = self.start_feed(*FAST, *control, "--with", "lagging_threshold=1s", url=self.both)
        self.wait_for_feed(feed)

        def await_status(text):
            feed.wait_until(lambda: text in self.tidemark("status", *control).output, f"status has {text!r}")

        self.on_standby("SELECT pg_wal_replay_pause()")
        feed.wait_until(lambda: "replay is paused, so no change arrives" in feed.log, "it warns")
        await_status("feed default: its source is ")
        self.standby.stop(crash=True)
        await_status("\n  feed default (running): the servers that answer lack")

    def test_scans_the_stream_a_restart_and_a_promotion(self):
        self.assertRegex(advice(self, self.both), "^ok: the source is a standby[^\n]*$")
        feed = self.start_feed(*FAST, url=self.both)
        self.wait_for_feed(feed)
        with contextlib.closing(self.database.connect()) as blocker:
            blocker.cursor().execute("BEGIN; SELECT pg_current_xact_id()")
            self.database.query("DROP TABLE other; CREATE TABLE fresh AS SELECT 1 AS id; "
                                "ALTER TABLE fresh ADD PRIMARY KEY (id)")
            feed.wait_until(lambda: self.on_standby(f"{SLOTS} AND temporary") == "1", "a scan waits")
            self.insert(1)
            feed.wait_until(lambda: len(Sink(self.sink).of("t")) == 2, "changes go on")
        feed.wait_until(lambda: Sink(self.sink).of("fresh"), "a new table is scanned")
        self.database.query("ALTER TABLE fresh DROP CONSTRAINT fresh_pkey")
        feed.wait_until(lambda: "fresh is set aside" in feed.log, "it is set aside")
        self.database.query("UPDATE fresh SET id = 2; ALTER TABLE fresh ADD PRIMARY KEY (id)")
        feed.wait_until(lambda: len(Sink(self.sink).of("fresh")) == 3, "it rejoins")
        self.assertEqual((self.database.value(SLOTS), self.on_standby(SLOTS)), (0, "1"))

        self.standby.stop(crash=True)
        self.insert(2)
        feed.wait_until(lambda: "lack the feed's slot" in feed.log, "it waits for its standby")
        self.standby.start()
        self.wait_for_feed(feed)
        self.insert(3)
        self.cluster.stop()
        self.promote()
        self.insert(4)
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(self.keys(), [0, 1, 2, 3, 4])
        self.tidemark("drop", "--sink", self.sink, "--source", self.both)
        self.assertEqual(self.database.holdings(), ["lake"])

    def test_a_rescan_leaves_a_standby_that_is_gone(self):
        self.catch_up(*LAKE, url=self.both)
        self.standby.stop()
        self.assertIn("reads a primary from now on", self.catch_up(*LAKE, "--rescan", url=self.both).log)
        self.standby.start()
        self.insert(1)
        self.catch_up(*LAKE, url=self.both)
        self.assertEqual(self.keys(), [0, None, 0, 1])

    def test_nothing_is_claimed_that_is_not_replayed(self):
        feed = self.start_feed(*FAST, "--table=t", url=self.alone)
        self.wait_for_feed(feed)
        feed.stop()
        self.on_standby("SELECT pg_wal_replay_pause()")
        wait_until(lambda: self.on_standby("SELECT pg_get_wal_replay_pause_state()") == "paused", "it pauses")
        paused = self.database.now_ns()
        self.insert(1)
        self.database.query("ALTER TABLE t ADD n int DEFAULT 5")
        feed = self.start_feed(*FAST, "--table=t", "--until=now", url=self.alone)
        end = self.database.value("SELECT pg_current_wal_lsn()")
        feed.wait_until(lambda: self.database.value("SELECT pg_current_wal_lsn() - %s > 4000", [end]),
                        "many heartbeats are written")
        self.assertLess(resolved_times(self.sink)[-1][0], paused)
        self.on_standby("SELECT pg_wal_replay_resume()")
        feed.wait()
        self.check(["t"])
        self.tidemark("verify", "--sink", self.sink, "--source", self.alone, "--table=t")
        self.tidemark("drop", "--sink", self.sink, "--source", self.alone)
        self.assertEqual((self.database.holdings(), self.on_standby(SLOTS)), (["lake"], "0"))

        self.sink = self.folder / "export"
        self.start_feed("--table=t", "--with", "initial_scan=only", url=self.alone).wait()
        self.assertEqual([row.fields["key"] for row in Sink(self.sink).rows], [[0], [1]])
        self.assertEqual((self.database.holdings(), self.on_standby(SLOTS)), (["lake"], "0"))

    def test_a_conflict_repeats_a_scan_and_an_invalidated_slot_is_a_gap(self):
        self.standby.stop()
        self.standby.settings = {**self.standby.settings, "hot_standby_feedback": "off",
                                 "max_standby_streaming_delay": "0"}
        self.start_standby()
        valve = Valve(SimpleNamespace(cluster=self.standby, name=self.database.name), lambda *_: True)
        self.addCleanup(valve.close)
        feed = self.start_feed(*FAST, *LAKE, url=valve.url)
        feed.wait_until(lambda: valve.held, "its scan begins")
        self.database.script("UPDATE t SET id = 0; VACUUM t")
        self.await_replay()
        valve.open()
        self.wait_for_feed(feed)
        self.assertIn("trying again", feed.log)
        self.assertIn("SET hot_standby_feedback = on", feed.log)
        with feed.frozen():
            self.database.script("DROP TABLE other; VACUUM pg_class, pg_attribute")
            self.await_replay()
        self.assertRegex(feed.wait(1).log, "invalidated .*hot_standby_feedback")
        self.insert(1)
        self.catch_up(*LAKE, "--rescan", url=self.both)
        self.assertEqual(self.keys(), [0, 0, None, 0, 1])
        self.assertEqual(self.database.value(SLOTS), 0)


class WithoutPrimaryTest(StandbyTest):
    """The role cannot see which server the standby follows."""

    def begin(self):
        self.alone = self.standby.url(self.database.name, "reader")
        feed = self.start_feed(*FAST, *LAKE, url=self.alone)
        self.log_snapshots_until(feed, lambda: resolved_times(self.sink))
        return feed

    def log_snapshots_until(self, feed, condition):
        feed.wait_until(lambda: self.database.query("SELECT pg_log_standby_snapshot(), pg_current_xact_id()")
                        and condition(), "its scan is made")

    def write_elsewhere(self, feed):
        before = self.database.now_ns()
        self.database.query("INSERT INTO other DEFAULT VALUES")
        feed.wait_until(lambda: resolved_times(self.sink)[-1][0] > before, "RESOLVED follows the commit")

    def test_time_and_the_slot_follow_replay_through_a_promotion(self):
        feed = self.begin()
        feed.wait_until(lambda: "no heartbeat is written" in feed.log, "it warns")
        feed.stop()
        self.assertRegex(advice(self, self.alone, *LAKE), "^warning: .*target_session_attrs=standby")
        self.insert(1)
        self.await_replay()
        self.catch_up(*LAKE, url=self.alone)
        self.assertEqual(self.keys(), [0, 1])

        feed = self.start_feed(*FAST, *LAKE, url=self.alone)
        self.database.query("ALTER TABLE t ADD n int DEFAULT 5")
        self.log_snapshots_until(feed, lambda: len(Sink(self.sink).rows) == 4)
        end = self.database.value("SELECT pg_current_wal_lsn()")
        self.write_elsewhere(feed)
        feed.wait_until(lambda: self.on_standby(f"{SLOTS} AND confirmed_flush_lsn > '{end}'") == "1",
                        "the slot moves")
        self.cluster.stop()
        stopped = float(self.on_standby("SELECT extract(epoch FROM now())")) * 1e9
        feed.stop()
        self.catch_up(*LAKE, url=self.alone)
        self.assertLess(resolved_times(self.sink)[-1][0], stopped)
        self.promote()
        self.database.query("DROP TABLE other")
        self.insert(2)
        self.catch_up(*LAKE, url=self.alone)
        self.assertEqual(self.keys(), [0, 1, 0, 1, 2])

    def test_a_copy_that_is_promoted_from_before_a_quiet_stretch_is_a_gap(self):
        feed = self.begin()
        self.write_elsewhere(feed)
        self.standby.copy_disk("before")
        self.write_elsewhere(feed)
        feed.stop()
        self.standby.stop()
        self.cluster.stop()
        self.standby.restore_disk("before", promoted=True)
        self.on_standby("INSERT INTO t SELECT generate_series(1, 2000)")
        self.assertIn("restored or promoted", self.catch_up(*LAKE, url=self.alone, status=1).log)

    def test_what_is_refused(self):
        self.database.query(f"GRANT CREATE ON DATABASE {self.database.name} TO reader")
        self.await_replay()
        log = self.catch_up(url=self.standby.url(self.database.name, "reader"), status=1).log
        self.assertRegex(log, "no publication can be made.*name both servers.*--with publication=NAME")
        self.assertIn("only a primary answers",
                      self.catch_up(url=f"{self.database.url}?target_session_attrs=standby", status=1).log)
        self.catch_up(*LAKE)
        feed = self.start_feed(*LAKE, url=self.alone)
        feed.wait_until(lambda: "the feed's slot is on the primary" in feed.log, "it waits for the primary")
        feed.stop()
        self.cluster.stop()
        self.sink = self.folder / "new"
        self.assertIn("add target_session_attrs=standby", self.catch_up(url=self.url, status=1).log)


class OldStandbyTest(StandbyTest):
    programs = staticmethod(debian_programs)

    def test_it_is_refused(self):
        self.assertIn("only one of 16 or later", self.catch_up(*LAKE, url=self.alone, status=1).log)
