"""Scripts in two parts, one run before a feed begins and one after. Each has a schema of its own, so that
many share one database and one pair of runs."""

from collections import namedtuple

from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink

Case = namedtuple("Case", "name before after expect alone")
# Too large to stay in its row, however it is compressed.
LARGE_SQL = """CREATE FUNCTION public.large(seed text) RETURNS text LANGUAGE sql IMMUTABLE AS
    $$ SELECT string_agg(md5(seed || n), '' ORDER BY n) FROM generate_series(1, 400) n $$"""
TRUNCATE = {"after": None, "key": None, "truncate": True}
AFTER_GAP = {**TRUNCATE, "gap": True}


class Cases(list):
    def add(self, name, before, after, expect=None, alone=False):
        """With `alone` the table t also gets a feed to itself, which divides it between two aggregators."""
        self.append(Case(name, before, after, expect, alone))

    def __call__(self, before, after, alone=False):
        """Decorates the function that asserts a case's values."""
        return lambda expect: self.add(expect.__name__, before, after, expect, alone)


def without_time(row):
    return {name: value for name, value in row.fields.items() if name != "updated"}


class Outcome:
    """What a sink holds of one case."""

    def __init__(self, sink, tables, schema, begun_at):
        self.sink, self.tables, self.schema, self.begun_at = sink, tables, schema, begun_at

    def later_rows(self, table="t"):
        """Those of the second part, in timestamp order."""
        rows = [row for row in self.sink.of(f"{self.schema}.{table}") if row.time[0] > self.begun_at]
        return sorted(rows, key=lambda row: row.time)

    def later(self, table="t"):
        return list(map(without_time, self.later_rows(table)))

    def column(self, name, table="t"):
        """Its final values, in key order."""
        return [row[name] for _, row in sorted(self.tables[None, f"{self.schema}.{table}"].keyed.items())]


class CaseRunner:
    """For a DatabaseTest that has `cases`."""

    may_rescan = False
    prelude = ""

    def run_part(self, cases, part):
        self.database.script("SET client_min_messages = error;" + "".join(
            f"CREATE SCHEMA IF NOT EXISTS {case.name}; SET search_path = {case.name}, public;\n"
            f"{getattr(case, part)};\n" for case in cases))

    def set_up_cases(self, cases):
        self.database.script(f"{LARGE_SQL}; {self.prelude}")
        self.run_part(cases, "before")

    def judge(self, cases, begun_at, log, topics=None):
        sink = Sink(self.sink)
        tables = sink.tables()
        for case in cases:
            with self.subTest(case.name):
                if case.expect is not None:
                    case.expect(self, Outcome(sink, tables, case.name, begun_at))
        self.check(topics)
        self.assertNotIn("left out", log)
        if not self.may_rescan:
            self.assertNotIn("scanning table", log, "a scan would hide what the log got wrong")

    def run_between_runs(self, *flags):
        self.set_up_cases(self.cases)
        self.catch_up(*flags)
        self.check()
        begun_at = self.database.now_ns()
        self.run_part(self.cases, "after")
        self.judge(self.cases, begun_at, self.catch_up(*flags).log)

    def test_one_aggregator(self):
        self.run_between_runs("--cores", "1")

    def test_two_aggregators(self):
        self.run_between_runs(*spread_over(2))

    def run_beside_a_feed(self):
        self.set_up_cases(self.cases)
        feed = self.start_feed(*FAST, *spread_over(2))
        self.wait_for_feed(feed)
        self.run_part(self.cases, "after")
        feed.stop()
        self.catch_up()
        self.check()

    def run_each_alone(self):
        cases = [case for case in self.cases if case.alone]
        self.set_up_cases(cases)
        for case in cases:
            self.sink = self.folder / case.name
            flags = (*spread_over(2), "--table", f"{case.name}.t")
            self.catch_up(*flags)
            begun_at = self.database.now_ns()
            self.run_part([case], "after")
            self.judge([case], begun_at, self.catch_up(*flags).log, [f"{case.name}.t"])
