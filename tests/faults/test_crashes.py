"""SIGKILL and power cuts at random moments, under load."""

import random
import time

from tests.faults.counting import CountingTest
from tests.faults.disks import ImageDisk
from tests.feed.generated import LONG, GeneratedTest, contents, data_files
from tests.harness.program import FAST, spread_over


class DatabaseCrashTest(CountingTest):
    def crash_again_and_again(self, rounds, after_kill):
        """The first rounds are short, to fall in the set-up and the scan."""
        moments = random.Random(rounds)
        for number in range(rounds):
            feed = self.start_feed(*FAST, *spread_over(moments.choice([1, 2, 3])), "--with=file_size=16KiB")
            if number >= 3 and number % 4 != 0:
                self.await_progress(feed)
            time.sleep(moments.uniform(0, 0.4))
            feed.kill()
            after_kill()
        print(f"\n{rounds} rounds, {self.check_counts()} transactions", flush=True)

    def test_sigkill(self):
        self.crash_again_and_again(200 if LONG else 8, lambda: None)

    def test_power_cuts(self):
        disk = ImageDisk(self, self.folder / "disk", 256)
        self.sink = disk.path / "lake"
        seen = {}

        def cut_power():
            seen.update(contents(self.sink))
            disk.cut_power()
        self.crash_again_and_again(50 if LONG else 8, cut_power)
        self.assertTrue(seen.items() <= contents(self.sink).items(), "a file that had appeared has changed")


class DirectWritesTest(GeneratedTest):
    def test_power_cuts_among_large_files(self):
        disk = ImageDisk(self, self.folder / "disk", 256)
        self.sink = disk.path / "lake"
        recipe, size = "rows=100000&rate=25000", "--with=file_size=1500KB"
        seen = {}
        for _ in range(3):
            before = len(data_files(self.sink))
            feed = self.start(*self.run_arguments(recipe, size))
            feed.wait_until(lambda: len(data_files(self.sink)) > before or feed.child.poll() == 0, "it runs")
            feed.discard()
            seen.update(contents(self.sink))
            disk.cut_power()
        self.generate(recipe, size)
        seen.update(contents(self.sink))
        disk.cut_power()
        self.assertTrue(seen == contents(self.sink), "what a finished run had published is not all there")
        self.check_rows(100000)
