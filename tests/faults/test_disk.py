"""A disk that is full or fails, and a process that is short of descriptors or may not use io_uring."""

import errno
import re

from tests.faults.counting import CountingTest
from tests.faults.disks import ImageDisk, MemoryDisk
from tests.faults.system_calls import without_io_uring
from tests.feed.generated import GeneratedTest, contents, failure_line
from tests.harness.program import BUILD, FAST, spread_over
from tests.harness.sink import Sink


class UnderLoadTest(CountingTest):
    def test_a_disk_that_fills_up(self):
        disk = MemoryDisk(self, self.folder / "disk", 32)
        self.sink = disk.path / "lake"
        for leaving in (0, 20000):
            feed = self.start_feed(*FAST)
            self.await_progress(feed, 3)
            disk.fill(leaving)
            self.assertRegex(failure_line(feed.wait(1)), f"{self.sink}.*No space left on device; make room")
            self.assertIn("make room", failure_line(self.start_feed(*FAST).wait(1)))
            disk.make_room()
        self.check_counts()

    def test_a_device_that_fails_its_writes(self):
        """The file system has room, but the sparse image under it cannot grow, so syncs fail."""
        under = MemoryDisk(self, self.folder / "under", 64)
        disk = ImageDisk(self, self.folder / "disk", 64, under.path / "image")
        self.sink = disk.path / "lake"
        feed = self.start_feed(*FAST)
        self.await_progress(feed, 3)
        under.fill()
        self.assertIn(str(self.sink), failure_line(feed.wait(1)))
        disk.unmount()
        under.make_room()
        disk.mount()
        self.check_counts()


class FullDiskTest(GeneratedTest):
    def test_direct_writes_go_on_once_there_is_room(self):
        disk = ImageDisk(self, self.folder / "disk", 64)
        self.sink = disk.path / "lake"
        for leaving in (0, 3 << 20, 5 << 20):
            disk.fill(leaving)
            feed = self.generate("rows=60000", "--with=file_size=2MB", status=1)
            self.assertIn("make room", failure_line(feed))
            Sink(self.sink)
            disk.make_room()
        self.generate("rows=60000")
        self.check_rows(60000)


class SystemCallTest(GeneratedTest):
    def test_without_io_uring_it_warns_once_and_works(self):
        feed = self.tidemark(*self.run_arguments("rows=30000", *spread_over(2)),
                             preexec_fn=without_io_uring())
        self.assertEqual(feed.log.count("warning: io_uring is not available"), 1)
        self.check_rows(30000)

    def test_nothing_is_published_past_a_failed_call(self):
        recipe = "rows=3000&rate=1000"
        self.generate(recipe, "--until=now")
        before = contents(self.sink)
        for call in ("pwrite64", "fdatasync", "fsync", "rename"):
            feed = self.tidemark(*self.run_arguments(recipe), status=1,
                                 preexec_fn=without_io_uring(**{call: errno.EIO}))
            self.assertRegex(failure_line(feed), f"{self.sink}.*Input/output error; check the disk")
            self.assertEqual(contents(self.sink), before)
        self.generate(recipe)
        self.check_rows(3000)


class LimitsTest(GeneratedTest):
    def start_under(self, limit, recipe, *flags):
        return self.spawn("prlimit", limit, BUILD / "tidemark", *self.run_arguments(recipe, *flags))

    def test_more_tables_than_descriptors(self):
        self.start_under("--nofile=48", "rows=40000&tables=500&skew=1.5", *spread_over(2)).wait()
        self.check_rows(40000)

    def test_too_few_descriptors_are_named_as_the_cause(self):
        for count in range(6, 48):
            feed = self.start_under(f"--nofile={count}", "rows=2000&tables=20", "--cores=1")
            feed.wait_until(lambda: feed.child.poll() is not None, "it ends")
            if feed.child.returncode == 0:
                break
            with self.subTest(count):
                self.assertTrue(re.search("^tidemark: .*ulimit -n", feed.wait(1).log, re.MULTILINE), feed.log)
        self.assertGreater(count, 6)
        self.check_rows(2000)

    def test_a_limit_on_the_size_of_files(self):
        feed = self.start_under("--fsize=1500000", "rows=20000").wait(1)
        self.assertIn("ulimit -f", failure_line(feed))
        self.start_under("--fsize=1500000", "rows=20000", "--with=file_size=1200KB").wait()
        self.check_rows(20000)
