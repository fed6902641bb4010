"""Feeds from gen://, whose every row is known beforehand."""

import json
import os
import re
from collections import defaultdict

from tests.harness.program import ProgramTest
from tests.harness.sink import Sink, published_files

# TIDEMARK_LONG=1 raises the rounds of faults, and the sizes of the large cases.
LONG = os.environ.get("TIDEMARK_LONG") == "1"
MEMORY_BUDGET = 512 << 20
LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z .*")


def data_files(sink):
    return [path for path in published_files(sink) if path.suffix == ".ndjson"]


def contents(sink):
    """Each published file's bytes, by its path in the sink."""
    return {path.relative_to(sink): path.read_bytes() for path in published_files(sink)}


def failure_line(process):
    """The one line of a failure, after any log lines. A wrong call says what is right; any other failure
    has its remedy after a semicolon."""
    lines = [line for line in process.log.splitlines() if not LOG_LINE.fullmatch(line)]
    form = "tidemark: .+" if process.child.returncode == 2 else "tidemark: .+; .+"
    assert len(lines) == 1 and re.fullmatch(form, lines[0]), process.log
    return lines[0]


def rows_published(process):
    """By its summary."""
    return int(re.search(r"published (\d+) rows", process.log.replace(",", ""))[1])


def timeless(rows):
    """What two runs of one URL have in common."""
    return sorted((row.source or "", row.topic, json.dumps(row.fields["after"], default=str)) for row in rows)


class GeneratedTest(ProgramTest):
    def run_arguments(self, recipe, *flags, sink=None):
        return ["run", "--source", f"gen://?{recipe}", "--sink", sink or self.sink, *flags]

    def generate(self, recipe, *flags, sink=None, status=0):
        return self.tidemark(*self.run_arguments(recipe, *flags, sink=sink), status=status)

    def check_rows(self, counts, sink=None):
        """Asserts that each row came once, under a RESOLVED. `counts` is a number, or one by source."""
        sink = Sink(sink or self.sink)
        ids = defaultdict(list)
        for row in sink.rows:
            ids[row.source].append(row.fields["after"]["id"])
        expected = counts if isinstance(counts, dict) else {None: counts}
        self.assertEqual({source: len(found) for source, found in ids.items()}, expected)
        for source, found in ids.items():
            self.assertTrue(sorted(found) == list(range(1, len(found) + 1)), f"rows of {source} are doubled")
        self.assertLessEqual(max(row.time for row in sink.rows), sink.resolved[-1])
        self.assertEqual(list((sink.root / ".tidemark/staged").iterdir()), [])
        return sink
