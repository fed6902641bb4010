"""Gaps that heal by themselves, and the truncates that tell of them."""

import shutil

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.postgres.cases import AFTER_GAP, TRUNCATE, without_time
from tests.postgres.valve import Valve

HEALING = ("--with", "on_gap=rescan")
HEALED = "on_gap=rescan scans it again"


class GapsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        self.catch_up()

    def truncates(self, topic="t"):
        return [without_time(row) for row in self.check().of(topic) if "truncate" in row.fields]

    def drop_publication(self):
        self.database.query(f"DROP PUBLICATION {self.database.value('SELECT pubname FROM pg_publication')}")

    def test_only_the_scan_that_heals_is_marked(self):
        self.database.drop_slots()
        feed = self.start_feed(*FAST, *HEALING)
        self.wait_for_feed(feed)
        self.assertRegex(feed.log, f"is missing.*{HEALED}\n")
        self.database.query("ALTER TABLE t ALTER id TYPE int8")
        feed.wait_until(lambda: sum(path.read_text().count('"truncate"') for path in
                                    self.sink.glob("[0-9]*/*.ndjson")) == 2, "it scans again")
        feed.stop()
        self.catch_up()
        self.catch_up("--rescan", *HEALING)
        self.assertEqual(self.truncates(), [AFTER_GAP, TRUNCATE, TRUNCATE])
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_gaps_in_a_row_are_healed_after_a_pause(self):
        feed = self.start_feed(*FAST, *HEALING)
        while f"{HEALED} in " not in feed.log:
            healed = feed.log.count(HEALED)
            self.wait_for_feed(feed)
            self.drop_publication()
            feed.wait_until(lambda: feed.log.count(HEALED) > healed, "it sees the gap")
        feed.stop()
        self.assertIn("--rescan", self.catch_up(status=1).log)
        self.catch_up(*HEALING)
        self.assertEqual(self.truncates(), [AFTER_GAP] * feed.log.count(HEALED))

    def test_a_restored_sink(self):
        shutil.copytree(self.sink, self.folder / "copy")
        for key in (2, 3):
            self.database.query("INSERT INTO t VALUES (%s)", [key])
            self.catch_up()
        shutil.rmtree(self.sink)
        (self.folder / "copy").rename(self.sink)
        self.assertRegex(self.catch_up(*HEALING).log, f"ahead of this sink.*{HEALED}")
        self.assertEqual(self.truncates(), [AFTER_GAP])

    def test_a_scan_that_is_resumed_is_still_marked(self):
        """A table without a key starts again with a truncate."""
        self.database.query("CREATE TABLE bag AS SELECT 1 AS x; ALTER TABLE bag REPLICA IDENTITY FULL")
        self.catch_up()
        self.database.drop_slots()
        valve = Valve(self.database, holds=lambda number, sql: True)
        self.addCleanup(valve.close)
        feed = self.start_feed(*HEALING, url=valve.url)
        feed.wait_until(lambda: valve.held, "the scan has begun")
        feed.kill()
        valve.open()
        self.catch_up()
        self.assertEqual(self.truncates("bag")[-1], AFTER_GAP)

    def test_a_mistake_is_not_healed(self):
        self.assertIn("another database", self.catch_up(*HEALING, url=self.new_database().url, status=1).log)
        self.catch_up()
        self.assertEqual(self.truncates(), [])
