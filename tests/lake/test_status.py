"""Each table's snapshot time and upkeep in status, feed show, the metrics and the live page."""

import re
import shutil

from tests.dashboards.browser import Browser
from tests.dashboards.prometheus import promtool
from tests.dashboards.watched import Site
from tests.harness.database import DatabaseTest
from tests.harness.program import ROOT, wait_until
from tests.lake.oracle import ICEBERG

ODD = "%3Cb%3E"


class StatusTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query('CREATE TABLE "<b>" (id serial PRIMARY KEY); INSERT INTO "<b>" DEFAULT VALUES;'
                            'CREATE TABLE other (id serial PRIMARY KEY)')
        self.site = Site()
        self.feed, self.control = self.site.run(self, f"--source={self.database.url}", *ICEBERG,
                                                "--with", "snapshot_interval=100ms")
        self.wait_for_rows(ODD, 1)

    def tables(self):
        return {table["table"]: table for table in self.control.feed()["iceberg_tables"]}

    def wait_for_rows(self, topic, rows):
        self.feed.wait_until(lambda: self.tables().get(topic, {}).get("rows") == rows, f"it has {rows} rows")

    def command(self, *words):
        return self.tidemark(*words, "--control", self.folder / "control.sock").output

    def test_a_tables_time_moves_with_its_changes(self):
        before = self.database.now_ns()
        self.database.query('INSERT INTO "<b>" DEFAULT VALUES')
        self.wait_for_rows(ODD, 2)
        taken = self.tables()[ODD]["snapshot_time"]
        self.assertGreater(taken, str(before))
        self.feed.wait_until(lambda: self.tables()[ODD]["current_time"] > taken, "it is current beyond that")
        self.assertEqual(self.tables()[ODD]["snapshot_time"], taken)
        for words in (("status",), ("feed", "show", "default")):
            self.assertRegex(self.command(*words), rf"\ndefault +{ODD} +20\S+Z +20\S+Z +2 +2 +0 ")
        self.feed.wait_until(lambda: self.site.values("table_rows", table=ODD) == [2], "the metrics follow")
        self.assertAlmostEqual(self.site.total("table_snapshot_timestamp_seconds", table=ODD),
                               float(taken) / 1e9, 3)
        self.assertEqual(self.site.values("table_snapshots_total", table=ODD), [2])
        text = self.site.request("/metrics")[1]
        self.assertEqual(set(re.findall(r"# TYPE tidemark_(\w+)", text)) -
                         set(re.findall(r"`(\w+)[`{]", (ROOT / "docs/monitoring.md").read_text())), set())
        promtool("check", "metrics", text=text)

    def test_a_stopped_table_is_unhealthy_everywhere(self):
        browser = Browser(self.addCleanup)
        browser.driver.get(self.site.url)
        wait_until(lambda: "Iceberg" in browser.each(".openers button"), "the page offers the snapshots")
        browser.click(".openers button", "Iceberg")
        wait_until(lambda: browser.each(".iceberg .fine bdi") == [ODD, "other"], "the page lists both")
        self.assertTrue(self.control.feed()["healthy"])
        shutil.rmtree(self.sink / "public/other")
        self.database.query('INSERT INTO other DEFAULT VALUES; INSERT INTO "<b>" DEFAULT VALUES')
        self.feed.wait_until(lambda: self.tables()["other"]["stopped"], "the table is stopped")
        self.wait_for_rows(ODD, 2)
        error = self.tables()["other"]["error"].splitlines()[0]
        self.assertRegex(self.command("status"),
                         rf"(?s)^Not healthy:\n.*{re.escape(error)}.*other \(stopped\)")
        self.feed.wait_until(lambda: self.site.values("feed_tables_stopped") == [1], "the metrics follow")
        self.assertEqual((self.site.values("table_stopped", table="other"), self.site.values("feed_healthy")),
                         ([1], [0]))
        wait_until(lambda: browser.each(".iceberg .trouble bdi") == ["other"], "the page marks it")
        self.assertIn(error, "".join(browser.each(".feed .error")))
        self.assertEqual(browser.complaints(), [])
