"""No feed's folder may lie in another's."""

from tests.harness.program import ProgramTest
from tests.harness.sink import Sink


class NestingTest(ProgramTest):
    def feed(self, sink, status=0, **popen):
        return self.tidemark("run", "--source", "gen://?rows=10", "--sink", sink, "--cores", "1",
                             status=status, **popen).log

    def test_a_new_sink_inside_or_around_another_is_refused(self):
        outer = self.folder / "outer"
        sink = outer / "deep/lake"
        self.feed(sink)
        (self.folder / "link").symlink_to(sink)
        (self.folder / "elsewhere").mkdir()
        (sink / "exit").symlink_to(self.folder / "elsewhere")
        (self.folder / "index").mkdir()
        (self.folder / "index/lake").symlink_to(sink)
        before = sorted(self.folder.glob("*/**/.tidemark")), sorted(sink.iterdir())
        for inside in (sink / "a/b", self.folder / "link/a", sink / "exit/a", f"file://{sink}/a",
                       f"{outer}/absent/../deep/lake/a"):
            self.assertIn(f"is inside {sink}, which belongs to another feed", self.feed(inside, 1))
        self.assertIn(f"is inside {sink},", self.feed("a", 1, cwd=sink))
        self.assertIn(f"contains {sink},", self.feed(outer, 1))
        self.assertIn(f"contains {self.folder}/index/lake,", self.feed(self.folder / "index", 1))
        self.assertEqual((sorted(self.folder.glob("*/**/.tidemark")), sorted(sink.iterdir())), before)
        self.feed(f"{sink}2")
        self.feed(f"{sink}/../beside")
        self.feed(self.folder / "link")

    def test_feeds_that_are_nested_already_go_on(self):
        self.feed(self.sink)
        self.feed(self.folder / "inner")
        inner = (self.folder / "inner").rename(self.sink / "inner")
        self.feed(self.sink)
        self.feed(inner)
        self.assertEqual(len(Sink(inner).rows), 10)
