"""gen:// as a source, and the options that shape a sink."""

import random
import re
import time
from collections import Counter

from tests.feed.generated import GeneratedTest, contents, data_files, failure_line, timeless
from tests.harness.program import FAST, spread_over
from tests.harness.sink import resolved_times


class RowsTest(GeneratedTest):
    def test_exact_counts_around_a_transactions_end(self):
        for count in (1, 999, 1000, 1001):
            with self.subTest(count):
                feed = self.generate(f"rows={count}", sink=self.folder / str(count))
                self.check_rows(count, self.folder / str(count))
                self.assertIn(f"published {count:,} rows", feed.log)

    def test_rows_are_like_orders(self):
        self.generate("rows=5000")
        rows = self.check_rows(5000).rows
        size = sum(path.stat().st_size for path in data_files(self.sink))
        self.assertAlmostEqual(size / 5000, 260, delta=20)
        for column in ("customer_id", "amount", "address", "note", "placed_at"):
            self.assertGreater(len({row.fields["after"][column] for row in rows}), 500, column)
        escaped = sum(bool(re.search(r'["\\\n\t]', row.fields["after"]["note"])) for row in rows)
        self.assertTrue(0 < escaped < 1000, escaped)

    def test_a_seed_gives_the_same_rows_on_any_number_of_cores(self):
        runs = []
        for number, (seed, cores) in enumerate([(7, 1), (7, 3), (8, 1)]):
            sink = self.folder / str(number)
            self.generate(f"rows=4000&tables=3&seed={seed}", *spread_over(cores), sink=sink)
            runs.append(timeless(self.check_rows(4000, sink).rows))
        self.assertTrue(runs[0] == runs[1])
        self.assertFalse(set(runs[0]) & set(runs[2]))

    def test_tables_share_the_rows_by_their_skew(self):
        for skew in (0, 2):
            sink = self.folder / str(skew)
            self.generate(f"rows=10000&tables=4&skew={skew}", sink=sink)
            counts = Counter(row.topic for row in self.check_rows(10000, sink).rows)
            weights = [rank ** -skew for rank in (1, 2, 3, 4)]
            for table, weight in enumerate(weights):
                self.assertAlmostEqual(counts[f"orders_{table}"] / 10000, weight / sum(weights), delta=0.02)

    def test_a_rate_spaces_the_rows_and_none_comes_early(self):
        self.generate("rows=1000&rate=1000")
        ended = time.time_ns()
        walls = [row.time[0] for row in self.check_rows(1000).rows]
        self.assertAlmostEqual((max(walls) - min(walls)) / 1e9, 0.99, places=3)
        self.assertLess(max(walls), ended)

    def test_several_named_sources(self):
        counts = {"eu": 3000, 'u"s': 10, "süd": 7000}
        sources = [f"--source={name}=gen://?rows={count}&tables=2" for name, count in counts.items()]
        self.tidemark("run", *sources, "--sink", self.sink, "--cores", "2")
        self.check_rows(counts)
        refused = self.tidemark("run", *sources[:2], "--sink", self.sink, status=1)
        self.assertIn("süd", failure_line(refused))


class ResumingTest(GeneratedTest):
    def test_after_sigkill_it_gives_the_rows_of_an_undisturbed_run(self):
        recipe = "rows=20000&tables=3&rate=4000"
        moments = random.Random(1)
        for cores in (1, 3, 2, 1):
            before = len(data_files(self.sink))
            flags = *FAST, *spread_over(cores), "--with=file_size=20KB"
            feed = self.start(*self.run_arguments(recipe, *flags))
            feed.wait_until(lambda: len(data_files(self.sink)) > before or feed.child.poll() == 0, "it runs")
            time.sleep(moments.uniform(0, 0.1))
            feed.discard()
        self.generate(recipe)
        self.generate("rows=20000&tables=3", sink=self.folder / "undisturbed")
        self.assertTrue(timeless(self.check_rows(20000).rows) ==
                        timeless(self.check_rows(20000, self.folder / "undisturbed").rows))

    def test_a_finished_feed_adds_no_row_even_if_its_files_were_deleted(self):
        self.generate("rows=100")
        for path in data_files(self.sink):
            path.unlink()
        self.generate("rows=100")
        self.assertEqual(data_files(self.sink), [])

    def test_what_a_feed_cannot_change_is_refused(self):
        self.generate("rows=100")
        before = contents(self.sink)
        for recipe, flags, cause in [("rows=100&seed=1", [], "another source"),
                                     ("rows=100", ["--with=partition_format=flat"], "partition_format=daily"),
                                     ("rows=100", ["--with=cursor=2020-01-01"], "cursor")]:
            self.assertIn(cause, failure_line(self.generate(recipe, *flags, status=1)))
        self.assertEqual(contents(self.sink), before)

    def test_until_now_returns_with_all_that_came_before(self):
        for _ in range(2):
            began = time.time_ns()
            self.generate("rows=1000000&rate=100", "--until", "now")
            self.assertGreaterEqual(resolved_times(self.sink)[-1][0], began - 10**7)


class LayoutTest(GeneratedTest):
    def test_files_are_sealed_at_file_size(self):
        for flush in ("on", "off"):
            sink = self.folder / flush
            self.generate("rows=15000", "--cores=1", "--with=file_size=1100KB", f"--with=async_flush={flush}",
                          "--with=min_checkpoint_frequency=1h", sink=sink)
            self.check_rows(15000, sink)
            *full, _ = [path.read_bytes() for path in data_files(sink)]
            self.assertEqual(len(full), 3)
            for text in full:
                self.assertTrue(text.rindex(b"\n", 0, -1) + 1 < 1100000 <= len(text), len(text))

    def test_partition_formats(self):
        for name, folders in (("daily", 1), ("hourly", 2), ("flat", 0)):
            sink = self.folder / name
            self.generate("rows=10", f"--with=partition_format={name}", sink=f"file://{sink}")
            depths = {len(path.relative_to(sink).parts) - 1 for path in self.check_rows(10, sink).files}
            self.assertEqual(depths, {folders})

    def test_resolved_files_keep_their_interval_but_for_the_last(self):
        feed = self.start(*self.run_arguments("rows=1000000&rate=100", "--with=resolved=300ms",
                                              "--with=min_checkpoint_frequency=20ms"))
        feed.wait_until(lambda: len(resolved_times(self.sink)) >= 5, "5 RESOLVED files exist")
        feed.stop()
        walls = [wall for wall, _ in resolved_times(self.sink)[:-1]]
        self.assertGreaterEqual(min(later - earlier for earlier, later in zip(walls, walls[1:])), 3 * 10**8)
