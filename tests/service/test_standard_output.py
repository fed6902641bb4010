"""run --sink -"""

import json
import os
import subprocess

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST


class StandardOutputTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.spools = self.folder / "spools"
        self.spools.mkdir()
        self.database.query('CREATE TABLE "Odd name" (id int PRIMARY KEY); INSERT INTO "Odd name" VALUES (1)')

    def print_feed(self, source, *flags, **popen):
        feed = self.start("run", "--source", source, "--sink", "-", *FAST, *flags,
                          env={**os.environ, "TMPDIR": str(self.spools)}, **popen)
        if feed.child.stdout:
            self.addCleanup(feed.child.stdout.close)
        return feed

    def assert_nothing_is_left(self):
        self.assertEqual(self.database.holdings(), [])
        self.assertEqual(list(self.spools.iterdir()), [])

    def test_rows_have_their_topic_and_a_resolved_line_ends_them(self):
        row, *rest = map(json.loads,
                         self.print_feed(self.database.url, "--until", "now").wait().output.splitlines())
        self.assertEqual((row["topic"], row["after"], row["key"]), ("Odd%20name", {"id": 1}, [1]))
        self.assertEqual({tuple(line) for line in rest}, {("resolved",)})
        self.assertGreater(rest[-1]["resolved"], row["updated"])
        self.assert_nothing_is_left()

    def test_a_signal_ends_it_and_releases_the_source(self):
        feed = self.print_feed(self.database.url)
        feed.wait_until(lambda: "resolved" in feed.output, "the scan is out")
        self.database.query('INSERT INTO "Odd name" VALUES (2)')
        feed.wait_until(lambda: '"key":[2]' in feed.output, "the change is out")
        feed.stop()
        self.assert_nothing_is_left()

    def test_a_closed_pipe_ends_it_quietly(self):
        feed = self.print_feed(self.database.url, stdout=subprocess.PIPE)
        self.assertIn(b'"topic"', feed.child.stdout.readline())
        feed.child.stdout.close()
        self.assertNotIn("tidemark:", feed.wait().log)
        self.assert_nothing_is_left()

    def test_a_refused_source_leaves_no_spool(self):
        self.print_feed(self.database.url, "--table", "nothing").wait(1)
        self.assert_nothing_is_left()

    def test_a_reader_that_waits_holds_the_source_and_then_gets_every_row(self):
        rows = 40000
        path = self.folder / "control"
        feed = self.print_feed(f"gen://?rows={rows}&rate=20000", "--with", "spool_size=256KiB", "--control",
                               path,
                               stdout=subprocess.PIPE)
        control = connect(self, feed, path)
        feed.wait_until(lambda: control.source("").get("activity") == "waiting for a reader", "it is held")
        feed.wait_until(lambda: control.feed()["lag_seconds"] > 3, "all rows would have been due")
        self.assertLess(control.feed()["rows"], rows)
        keys = [line["key"][0] for line in map(json.loads, feed.child.stdout) if "key" in line]
        self.assertEqual(keys, list(range(1, rows + 1)))
        feed.wait()

    def test_a_signal_ends_it_although_nobody_reads(self):
        path = self.folder / "control"
        feed = self.print_feed("gen://?rows=1000000&rate=20000", "--control", path, stdout=subprocess.PIPE)
        control = connect(self, feed, path)
        feed.wait_until(lambda: control.feed()["rows"] > 2000, "the pipe is full")
        feed.stop()
        self.assert_nothing_is_left()
