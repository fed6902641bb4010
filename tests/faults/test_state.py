"""Damaged, newer and older state: a refusal that names the file and the way on, or a right recovery."""

import ctypes
import shutil
import struct

from tests.feed.generated import GeneratedTest, contents, failure_line
from tests.harness.program import wait_until
from tests.harness.sink import published_files

RECIPE = "rows=1500&rate=1000&tables=2"


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1:]


def damaged_forms(data):
    places = sorted({0, 8, len(data) // 2, len(data) - 1})
    return [*(flipped(data, place) for place in places),
            *(data[:place] + data[place + 1:] for place in places), b""]


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)))


class DamageTest(GeneratedTest):
    def setUp(self):
        super().setUp()
        self.state = self.sink / ".tidemark"
        self.generate(RECIPE, "--until=now")

    def stored_files(self):
        files = [self.state / "checkpoint", *self.state.glob("catalog-*")]
        self.assertEqual(len(files), 2)
        return files

    def check_refused(self, path, forms, remedy="restore the whole sink"):
        """None stands for a missing file. The refusals must change nothing. It puts the file back."""
        whole, published = path.read_bytes(), contents(self.sink)
        for form in forms:
            path.unlink(missing_ok=True)
            if form is not None:
                path.write_bytes(form)
            line = failure_line(self.generate(RECIPE, status=1))
            self.assertIn(str(path), line)
            self.assertIn(remedy, line)
            self.assertEqual(contents(self.sink), published)
        path.write_bytes(whole)

    def finish(self):
        self.generate(RECIPE)
        self.check_rows(1500)

    def commit_without_publishing(self):
        """A file in place of the day's folder stops a run just past its commit point."""
        day = published_files(self.sink)[-1].parent
        aside = day.rename(self.folder / "aside")
        day.touch()
        self.assertIn("cannot publish", failure_line(self.generate(RECIPE, status=1)))
        day.unlink()
        aside.rename(day)
        named = (self.state / "checkpoint").read_bytes()
        return [path for path in (self.state / "staged").iterdir() if path.name.encode() in named]

    def test_a_damaged_or_missing_checkpoint_or_catalog(self):
        for path in self.stored_files():
            self.check_refused(path, [*damaged_forms(path.read_bytes()), None])
        self.finish()

    def test_a_missing_checkpoint_after_a_reader_took_every_file(self):
        shutil.rmtree(published_files(self.sink)[-1].parent)
        self.check_refused(self.state / "checkpoint", [None])

    def test_another_feeds_catalog(self):
        self.generate("rows=1", sink=self.folder / "other")
        other, = (self.folder / "other/.tidemark").glob("catalog-*")
        self.check_refused(self.stored_files()[1], [other.read_bytes()])

    def test_state_from_a_newer_version(self):
        for path in self.stored_files():
            data = path.read_bytes()
            version, = struct.unpack_from("<I", data, 8)
            newer = data[:8] + struct.pack("<I", version + 1) + data[12:-8]
            self.check_refused(path, [newer + struct.pack("<Q", xxh3(newer))], "use the newer tidemark")
        self.finish()

    def test_a_damaged_file_that_is_committed_but_still_staged(self):
        for path in wait_until(self.commit_without_publishing, "a commit has files"):
            self.check_refused(path, damaged_forms(path.read_bytes()))
        self.finish()

    def test_what_no_commit_names_is_cleared_away(self):
        leftovers = [self.state / name for name in ("staged/stray", "checkpoint.new", "catalog-0-999")]
        for path in leftovers:
            path.write_bytes(b"torn" * 5000)
        self.finish()
        self.assertFalse(any(path.exists() for path in leftovers))

    def test_an_empty_staging_folder_may_be_missing(self):
        (self.state / "staged").rmdir()
        self.finish()
