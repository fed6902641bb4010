"""Gaps that heal by themselves, and the truncates that tell of them."""

import shutil

from tests.dashboards.watched import Site
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.cases import AFTER_GAP, TRUNCATE, without_time
from tests.postgres.valve import Valve

HEALING = ("--with", "on_gap=rescan")
HEALED = "on_gap=rescan scans it again"


def drop_publication(database):
    database.query(f"DROP PUBLICATION {database.value('SELECT pubname FROM pg_publication')}")


class GapsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        self.catch_up()

    def truncates(self, topic="t"):
        return [without_time(row) for row in self.check().of(topic) if "truncate" in row.fields]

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
            drop_publication(self.database)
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


class OneOfSeveralTest(DatabaseTest):
    """The source eu has the gap."""

    def setUp(self):
        super().setUp()
        self.other = self.new_database()
        self.urls = {"eu": self.database.url, "us": self.other.url}
        self.sources = [f"--source={name}={url}" for name, url in self.urls.items()]
        self.write("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

    def write(self, sql):
        for database in (self.database, self.other):
            database.query(sql)

    def run_all(self, *flags):
        return self.start("run", *self.sources, "--sink", self.sink, *FAST, *flags)

    def keys(self, source):
        return sorted(key for key, in Sink(self.sink).tables()[source, "t"].keyed)

    def test_the_other_goes_on_and_every_end_names_it(self):
        self.run_all("--until=now").wait()
        self.database.drop_slots()
        for key, end in [(2, "now"), (3, "now"), (4, None)]:
            self.write(f"INSERT INTO t VALUES ({key})")
            log = self.run_all("--until", end or f"{self.database.now_ns() + 10**9}.0000000000").wait().log
            self.assertRegex(log, "ends without what is set aside:\n.*source eu: .*is missing.*--rescan")
            self.assertEqual((self.keys("eu"), self.keys("us")[-1]), ([1], key))
        self.run_all("--until=now", *HEALING).wait()
        rows = Sink(self.sink).compare(self.urls).rows
        self.assertEqual([row.source for row in rows if "gap" in row.fields], ["eu"])

    def test_the_readers_name_it(self):
        self.run_all("--until=now").wait()
        self.database.drop_slots()
        self.assertIn("`feed rescan --source eu`", self.run_all("--until=now").wait().log)
        gap = "source eu has a gap.*is missing"
        verify = ("verify", "--sink", self.sink)
        self.assertRegex(self.start("cat", self.sink, "--current", "--table=t").wait().log, gap)
        self.assertRegex(self.start(*verify, *self.sources).wait(1).log, gap)
        self.assertNotRegex(self.start(*verify, self.sources[1]).wait().log, gap)
        self.run_all("--until=now", *HEALING).wait()
        self.assertNotRegex(self.start(*verify, *self.sources).wait().log, gap)

    def test_the_metrics_show_it_and_a_second_gap_stops_the_feed(self):
        site = Site()
        feed, _ = site.run(self, *self.sources)
        self.wait_for_feed(feed)
        drop_publication(self.database)
        feed.wait_until(lambda: "set aside, while the other sources go on: source eu" in feed.log, "it warns")
        self.wait_for_feed(feed)
        self.assertEqual(site.values("table_set_aside", feed="default", source="eu", table="*"), [1])
        self.assertEqual(site.values("feed_healthy"), [0])
        drop_publication(self.other)
        feed.wait(1)

    def test_resolved_waits_if_the_gap_cut_a_scan_short(self):
        self.run_all("--until=now").wait()
        valve = Valve(self.database, holds=lambda number, sql: True)
        self.addCleanup(valve.close)
        self.database.query("ALTER TABLE t ALTER id TYPE int8")
        feed = self.start("run", f"--source=eu={valve.url}", self.sources[1], "--sink", self.sink, *FAST)
        feed.wait_until(lambda: valve.held, "the scan has begun")
        feed.kill()
        valve.open()
        self.database.drop_slots()
        self.write("INSERT INTO t VALUES (2)")
        self.assertIn("source eu", self.run_all("--until=now").wait(1).log.splitlines()[-1])
        self.assertIn(("us", [2]), [(row.source, row.fields["key"]) for row in Sink(self.sink).rows])
        self.assertEqual((self.keys("eu"), self.keys("us")), ([1], [1]))
