"""tidemark verify on a real sink whose files were touched, and the manual's way to prune one."""

import os
import re
import shutil
import time
from itertools import groupby

from tests.harness.program import FAST, ROOT, ProgramTest, spread_over
from tests.harness.sink import published_files, resolved_times

DAY = 86400


def topic_of(path):
    return path.name.split("-")[5]


def commit_of(path):
    return path.name.split("-")[1]


class SinkTest(ProgramTest):
    def start_feed(self, recipe, *flags):
        return self.start("run", "--source", f"gen://?{recipe}", "--sink", self.sink, *FAST, *flags)

    def data_files(self):
        return [path for path in published_files(self.sink) if path.suffix != ".RESOLVED"]

    def manifests(self):
        return sorted(self.sink.glob(".tidemark/manifests/*"))

    def accepts(self, *flags):
        return self.tidemark("verify", "--sink", self.sink, *flags).output

    def refuses(self, *phrases):
        log = self.tidemark("verify", "--sink", self.sink, status=1).log
        for phrase in phrases:
            self.assertIn(phrase, log)


class TouchedTest(SinkTest):
    def setUp(self):
        super().setUp()
        feed = self.start_feed("rows=100000000&tables=2&rate=3000", "--with", "file_size=4KiB")
        feed.wait_until(lambda: len(self.full_commits()) >= 6, "there are several commits")
        feed.stop()
        self.commits = self.full_commits()
        self.victim = self.commits[3][1]

    def full_commits(self):
        commits = (list(files) for _, files in groupby(self.data_files(), commit_of))
        return [files for files in commits if len(files) >= 3 and len(set(map(topic_of, files))) == 2]

    def drop_manifests(self):
        shutil.rmtree(self.sink / ".tidemark/manifests")

    def test_a_file_that_is_cut_changed_or_swapped(self):
        self.assertRegex(self.accepts(), "; every file is as it was published\n")
        whole = self.victim.read_bytes()
        other = next(path for path in self.commits[2] if topic_of(path) == topic_of(self.victim))
        for contents, phrase in [(whole[:whole.rindex(b"\n", 0, -1) + 1], f"was published with {len(whole)}"),
                                 (whole.replace(b'"after"', b' "after"', 1), "was published with"),
                                 (b"".join(whole.splitlines(True)[::-1]), "not those that were"),
                                 (other.read_bytes(), "published")]:
            self.victim.write_bytes(contents)
            self.refuses(f"{self.victim.name}: it", phrase)

    def test_what_is_no_file(self):
        self.drop_manifests()
        moved = self.victim.rename(self.folder / "moved")
        for make, phrase, status in [(os.mkdir, "a folder", 1), (os.mkfifo, "a special file", 1),
                                     (lambda path: os.symlink("nowhere", path), "a link", 1),
                                     (lambda path: os.symlink(moved, path), "a link", 0)]:
            with self.subTest(phrase):
                make(self.victim)
                self.refuses(f"{self.victim.name}: it is {phrase}", "has 1 violation")
                log = self.tidemark("cat", self.sink, status=status).log
                self.assertEqual(f"{self.victim.name} is {phrase}" in log, status == 1)
                self.victim.rmdir() if self.victim.is_dir() else self.victim.unlink()
        self.victim.touch()
        self.refuses("the file is empty")
        self.assertIn(f"{self.victim.name} is empty", self.tidemark("cat", self.sink).log)

    def test_files_missing_after_older_ones_of_their_table(self):
        for lost in ([self.victim], self.commits[4], self.data_files()[-1:]):
            for path in lost:
                path.rename(self.folder / path.name)
            self.refuses(f"{lost[0].name}: it was published and is missing")
            for path in lost:
                (self.folder / path.name).rename(path)

    def test_what_readers_delete_is_only_counted(self):
        topic = topic_of(self.victim)
        gone = {*(path for path in self.data_files() if path < self.commits[1][0] or topic_of(path) == topic),
                sorted(self.sink.glob("*/*.RESOLVED"))[-2]}
        for path in gone:
            path.unlink()
        self.assertIn(f"clean-up: {len(gone)} published files", self.accepts())
        self.drop_manifests()
        self.assertIn("clean-up: ", self.accepts())

    def test_pruning_leaves_a_ragged_edge_and_no_later_hole(self):
        edge = self.commits[1]
        for path in self.data_files():
            if path < edge[0] or path in edge[1:]:
                path.unlink()
        self.accepts()
        self.commits[5][0].unlink()
        self.refuses("is missing", "has 1 violation")

    def test_lines_that_are_missing_torn_or_repeated(self):
        lines = b"".join(path.read_bytes() for path in self.manifests()).splitlines(True)
        self.drop_manifests()
        (folder := self.sink / ".tidemark/manifests").mkdir()
        (folder / f"{1:016x}").write_bytes(lines[1][:-5] + lines[2] + b"\0" * 5000 + lines[3] + b"x" * 5000)
        (folder / f"{2:016x}").write_bytes(b"".join(lines[5:] + lines[5:8]) + lines[4][:-3])
        (folder / f"{3:016x}").mkdir()
        self.assertRegex(self.accepts(), ": 4 files in no manifest\n")

    def test_what_names_alone_show(self):
        self.drop_manifests()
        self.assertIn("not checked for a cut at a line's end", self.accepts())
        twin = self.victim.with_name(self.victim.name.replace(topic_of(self.victim), "twin"))
        shutil.copy(self.victim, twin)
        self.refuses("the same SESSION and FILEID")
        twin.unlink()
        self.victim.unlink()
        self.refuses(f"{self.commits[3][2].name}: the file before it in its commit is missing")
        shutil.rmtree(self.sink / ".tidemark")
        self.assertIn("clean-up: 1 published file\n", self.accepts())

    def test_state_that_is_older_than_the_files(self):
        backup = shutil.copytree(self.sink / ".tidemark", self.folder / "backup")
        feed = self.start_feed("rows=100000000&tables=2&rate=3000")
        known = len(resolved_times(self.sink))
        feed.wait_until(lambda: len(resolved_times(self.sink)) > known, "it has gone further")
        feed.stop()
        shutil.rmtree(self.sink / ".tidemark")
        backup.rename(self.sink / ".tidemark")
        self.refuses("newer than the sink's checkpoint", "has 1 violation")


class WholeTest(SinkTest):
    def test_files_of_several_blocks_and_compressed_ones(self):
        for compression in ("none", "gzip", "zstd"):
            with self.subTest(compression):
                self.sink = self.folder / compression
                flags = ("--with", f"compression={compression}") if compression != "none" else ()
                self.tidemark("run", "--source", "gen://?rows=30000&tables=1", "--sink", self.sink, *flags)
                self.assertIn("every file is as it was published", self.accepts())

    def test_files_that_are_committed_and_not_yet_published(self):
        """A plain file in place of the day's folder stops the feed between the two."""
        recipe = "rows=100000000&tables=1&rate=3000"
        feed = self.start_feed(recipe)
        feed.wait_until(self.data_files, "it has published")
        feed.stop()
        known = self.accepts()
        days = [self.sink / time.strftime("%F", time.gmtime(time.time() + DAY * n)) for n in (-1, 0, 1)]
        for day in days:
            if day.exists():
                day.rename(self.folder / day.name)
            day.touch()
        self.start_feed(recipe).wait(1)
        for day in days:
            day.unlink()
            if (self.folder / day.name).exists():
                (self.folder / day.name).rename(day)
        self.assertEqual(self.accepts(), known)
        data = self.data_files()[-1]
        coming = str(data.relative_to(self.sink)).replace(commit_of(data), "f" * 16)
        with self.manifests()[-1].open("a") as manifest:
            manifest.write(f"{coming}\t1\t{0:016x}\n")
        self.assertEqual(self.accepts(), known)

    def test_the_manuals_way_to_prune(self):
        command = re.search(r"```sh\n(find lake.*?)```", (ROOT / "docs/consuming.md").read_text(), re.S)[1]

        def prune_all():
            then = time.time() - 31 * DAY
            for path in self.sink.rglob("*"):
                os.utime(path, (then, then))
            self.spawn("sh", "-c", command, cwd=self.folder).wait()

        def state():
            return {path for path in self.sink.glob(".tidemark/**/*") if path.parent.name != "manifests"}

        def run_and_prune():
            feed = self.start_feed("rows=100000000&tables=2&rate=3000", *spread_over(2))
            feed.wait_until(lambda: len(resolved_times(self.sink)) >= 3, "it has published")
            then = time.time() - 31 * DAY
            old = published_files(self.sink)
            for path in (*old, *self.manifests(), *self.sink.glob(".tidemark/catalog-*")):
                os.utime(path, (then, then))
            self.spawn("sh", "-c", command, cwd=self.folder).wait()
            self.assertFalse(any(path.exists() for path in old))
            feed.wait_until(lambda: len(resolved_times(self.sink)) >= 3, "it goes on")
            self.assertNotIn("warning", feed.stop().log)
            self.accepts()
        run_and_prune()
        before = state()
        prune_all()
        self.assertEqual((published_files(self.sink), self.manifests()), ([], []))
        prune_all()
        self.assertEqual((state(), os.listdir(self.sink)), (before, [".tidemark"]))
        run_and_prune()
