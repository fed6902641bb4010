"""tidemark cat, on real sinks and on hand-made ones."""

import json
import shutil
import signal
import subprocess

from tests.harness.program import FAST, ProgramTest, spread_over
from tests.harness.sink import published_files
from tests.reader.samples import MadeSink, row, snapshot_of

DAY = 86400


def rows_in(root, part=""):
    paths = [path for path in published_files(root) if path.suffix == ".ndjson" and part in path.name]
    return "".join(path.read_text() for path in paths)


class CatTest(ProgramTest):
    def generate(self, recipe, *flags):
        return self.start("run", "--source", f"gen://?{recipe}", "--sink", self.sink, *FAST, *flags)

    def keys(self, text):
        return [json.loads(line)["key"][0] for line in text.splitlines()]

    def test_prints_a_real_sink_in_order_and_leaves_it_alone(self):
        self.generate("rows=20000&tables=3", *spread_over(2), "--with", "file_size=64KiB").wait()
        before = snapshot_of(self.sink)
        self.assertEqual(self.tidemark("cat", self.sink).output, rows_in(self.sink))
        topic = next(self.sink.glob("*/*.ndjson")).name.split("-")[5]
        printed = self.tidemark("cat", f"file://{self.sink}", "--table", topic.upper()).output
        self.assertEqual(printed, rows_in(self.sink, f"-{topic}-"))
        self.assertTrue(0 < printed.count("\n") < 20000)
        self.assertEqual(snapshot_of(self.sink), before)

    def test_follows_a_running_feed_from_before_its_start(self):
        follower = self.start("cat", self.sink, "--follow")
        follower.wait_until(lambda: "waiting for" in follower.log, "it waits")
        self.generate("rows=20000&tables=20&rate=10000", *spread_over(2)).wait()
        expected = rows_in(self.sink)
        self.assertEqual(expected.count("\n"), 20000)
        follower.wait_until(lambda: len(follower.output) >= len(expected), "it has printed all")
        self.assertEqual(follower.stop().output, expected)

    def test_misses_no_file_that_appears_while_it_lists(self):
        made = MadeSink(self.sink, "flat")
        for key in range(3000):
            made.data(row(key, 1))
        follower = self.start("cat", self.sink, "--follow")
        for key in range(3000, 15000):
            made.data(row(key, 1))
        follower.wait_until(lambda: '"key": [14999]' in follower.output[-200:], "the last row is printed")
        self.assertEqual(self.keys(follower.stop().output), list(range(15000)))

    def test_follows_into_new_folders_while_old_ones_are_deleted(self):
        for folders in ("daily", "hourly", "flat"):
            with self.subTest(folders):
                made = MadeSink(self.folder / folders, folders)
                made.data(row(0, 1))
                follower = self.start("cat", made.root, "--follow")
                for key, second in enumerate((10, 4000, 2 * DAY, 400 * DAY), 1):
                    follower.wait_until(lambda: follower.output.count("\n") == key, "it has caught up")
                    for path in made.root.iterdir():
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
                    made.resolve(second)
                    made.data(row(key, second + 1))
                follower.wait_until(lambda: follower.output.count("\n") == 5, "it has caught up")
                self.assertEqual((self.keys(follower.stop().output), follower.log), ([0, 1, 2, 3, 4], ""))

    def start_blocked(self, *flags):
        """A cat that is in the middle of its first file, which is larger than a pipe."""
        made = MadeSink(self.sink)
        made.data(*(row(key, 1) for key in range(20000)))
        self.second_file = made.data(row(20000, 1))
        made.data(row(20001, 1))
        reader = self.start("cat", self.sink, *flags, stdout=subprocess.PIPE, text=True)
        self.addCleanup(reader.child.stdout.close)
        self.assertEqual(self.keys(reader.child.stdout.readline()), [0])
        return reader

    def test_goes_on_past_a_file_that_was_deleted_after_the_listing(self):
        reader = self.start_blocked()
        self.second_file.unlink()
        self.assertEqual(self.keys(reader.child.stdout.read())[-2:], [19999, 20001])
        self.assertIn(f"{self.second_file.name} was deleted", reader.wait().log)

    def test_a_closed_pipe_ends_it_quietly(self):
        reader = self.start_blocked()
        reader.child.stdout.close()
        self.assertEqual(reader.wait().log, "")

    def test_a_closed_pipe_ends_an_idle_follower(self):
        reader = self.start_blocked("--follow")
        while self.keys(reader.child.stdout.readline()) != [20001]:
            pass
        reader.child.stdout.close()
        self.assertEqual(reader.wait().log, "")

    def test_sigint_ends_it_after_a_whole_row(self):
        reader = self.start_blocked("--follow")
        reader.child.send_signal(signal.SIGINT)
        keys = self.keys(reader.child.stdout.read())
        self.assertEqual(keys, list(range(1, len(keys) + 1)))
        self.assertLess(len(keys), 19999)
        self.assertEqual(reader.wait().log, "")

    def test_sigterm_ends_it_though_nobody_reads(self):
        self.assertEqual(self.start_blocked().stop().log, "")

    def test_maps_names_as_sql_writes_them_to_topics(self):
        made = MadeSink(self.sink)
        topics = {"Orders": "orders", '"Orders"': "Orders", ' public . "a.b" ': "a%2Eb", "a.b": "a.b",
                  'sales."say ""hi"" -"': "sales.say%20%22hi%22%20%2D", "größe$": "größe%24"}
        for key, topic in enumerate(topics.values()):
            made.data(row(key, 1), topic=topic)
        for key, name in enumerate(topics):
            self.assertEqual(self.keys(self.tidemark("cat", self.sink, "--table", name).output), [key])
        both = self.tidemark("cat", self.sink, "--table", "a.b", "--table", "orders")
        self.assertEqual(self.keys(both.output), [0, 3])

    def test_a_stray_file_does_not_hide_later_ones(self):
        made = MadeSink(self.sink, "flat")
        made.data(row(0, 1))
        (self.sink / "README").write_text("not a row\n")
        follower = self.start("cat", self.sink, "--follow")
        follower.wait_until(lambda: follower.output, "it prints")
        made.data(row(1, 1))
        follower.wait_until(lambda: follower.output.count("\n") == 2, "it prints more")
        self.assertEqual(self.keys(follower.stop().output), [0, 1])
        self.assertEqual(follower.log.count("README"), 1)

    def test_errors_name_their_cause(self):
        self.assertIn("folder", self.tidemark("cat", status=2).log)
        self.assertIn("No such file", self.tidemark("cat", self.sink, status=1).log)
        self.sink.mkdir()
        self.assertIn("holds no feed", self.tidemark("cat", self.sink, status=1).log)
        made = MadeSink(self.sink)
        made.data(row(1, 1))
        self.assertIn("no table ordres", self.tidemark("cat", self.sink, "--table", "ordres", status=1).log)
        for name in ("a b", '"open', "a.b.c", "", "1a", '""'):
            refusal = self.tidemark("cat", self.sink, "--table", name, status=2)
            self.assertIn("not a table's name", refusal.log)
        with open("/dev/full", "wb") as full:
            self.assertIn("No space left", self.tidemark("cat", self.sink, status=1, stdout=full).log)
        cut = made.data(b'{"after":')
        self.assertIn(f"{cut.name} ends in the middle", self.tidemark("cat", self.sink, status=1).log)
