"""The queries in docs/consuming.md give the database's rows."""

import json
import re
import subprocess
import unittest
from collections import Counter

from tests.harness.database import DatabaseTest
from tests.harness.program import EXTRAS, FAST, ROOT, ProgramTest, spread_over
from tests.harness.sink import Sink, database_contents, decode, frozen, published_files
from tests.postgres.partitioned import CASES, MINIMAL, PartitionCases
from tests.reader.samples import SCHEMA, START, MadeSink, churn, current_rows

DUCKDB = EXTRAS / "bin/duckdb"
NEEDS_DUCKDB = unittest.skipUnless(DUCKDB.exists(),
                                   f"no DuckDB: micromamba install -p {EXTRAS} -c conda-forge duckdb-cli")
PAGE = (ROOT / "docs/consuming.md").read_text()
LOAD, PARTS, KEYED, KEYLESS, PARTITIONS, LOAD_PARQUET, KEYED_PARQUET = re.findall(
    r"```sql\n(.*?);\n```", PAGE, re.DOTALL)


def run_duckdb(folder, *statements):
    result = subprocess.run([DUCKDB, "-list", "-noheader", "-bail"], input=";\n".join(statements) + ";",
                            cwd=folder, text=True, capture_output=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout.splitlines()


@NEEDS_DUCKDB
class DuckdbTest(PartitionCases, DatabaseTest):
    def documented_state(self, topic, has_key=True, *steps):
        lines = run_duckdb(self.folder, LOAD.replace("-orders-", f"-{topic}-"), *steps, PARTS,
                           f"SELECT to_json(state) FROM ({KEYED if has_key else KEYLESS}) state")
        return Counter((found["source"], frozen(found["fields"])) for found in map(decode, lines))

    def assert_state(self, contents):
        for topic in ("orders", "events"):
            expected = Counter({(source, fields): count for source, tables in contents.items()
                                for fields, count in tables[topic].items()})
            self.assertGreater(len(expected), 3)
            self.assertEqual(self.documented_state(topic, topic == "orders"), expected)

    def test_one_source_up_to_the_last_resolved(self):
        self.database.script(SCHEMA)
        self.catch_up(*FAST)
        self.database.script(churn(1))
        self.catch_up(*FAST, *spread_over(2))
        rows = [row.fields for row in Sink(self.sink).of("orders")]
        self.assertGreater(sum("moved_from" in fields and "unchanged" in fields for fields in rows), 10)
        contents = {None: database_contents(self.database.url)}
        self.assert_state(contents)

        earlier = set(published_files(self.sink))
        self.database.script(churn(2, 50) + "TRUNCATE orders, events;")
        self.catch_up(*FAST)
        self.assertEqual(self.documented_state("orders"), Counter())
        for path in set(published_files(self.sink)) - earlier:
            if path.suffix == ".RESOLVED":
                path.unlink()
        self.assert_state(contents)

    def test_a_truncate_empties_only_its_own_source(self):
        databases = {"eu": self.database, "us": self.new_database()}
        run = ("run", "--sink", self.sink, "--until", "now", *FAST, "--with", "partition_format=flat",
               *(f"--source={name}={database.url}" for name, database in databases.items()))
        for database in databases.values():
            database.script(SCHEMA)
        self.tidemark(*run)
        databases["eu"].script(churn(3))
        databases["us"].script(churn(4, 50) + "TRUNCATE orders, events;" + churn(5))
        self.tidemark(*run)
        self.assert_state({name: database_contents(database.url) for name, database in databases.items()})

    def test_parquet_files_of_two_sources(self):
        databases = {"eu": self.database, "us": self.new_database()}
        run = ("run", "--sink", self.sink, "--until", "now", "--with", "format=parquet",
               *(f"--source={name}={database.url}" for name, database in databases.items()))
        added = "ALTER TABLE orders ADD source int DEFAULT 1;"
        for steps in ((SCHEMA, SCHEMA), (added, added), (churn(3), "TRUNCATE orders, events;" + churn(5))):
            for database, step in zip(databases.values(), steps):
                database.script(step)
            self.tidemark(*run)
        orders = run_duckdb(self.folder, LOAD_PARQUET, PARTS,
                            f"SELECT __source__, id, note, body, extra, source FROM ({KEYED_PARQUET})")
        load = re.sub(r"json_array\(id\) .* AS moved_from", "NULL AS key, NULL AS moved_from", LOAD_PARQUET)
        load = load.replace("NULL AS before", "__before__ AS before").replace("-orders-", "-events-")
        events = run_duckdb(self.folder, load, f"SELECT source, fields.kind, fields.amount FROM ({KEYLESS})")
        for lines, sql in ((orders, "SELECT id, note, body, extra::text, source FROM orders"),
                           (events, "SELECT kind, amount FROM events")):
            rows = [(name, *row) for name, database in databases.items() for row in database.query(sql)]
            self.assertCountEqual(lines, ["|".join(map(str, row)).replace("None", "NULL") for row in rows])

    def test_a_partition_that_goes_is_not_overlooked_in_parquet(self):
        for step in (self.create, self.change):
            step(["month"])
            self.catch_up(*MINIMAL, "--with", "format=parquet")
        with self.assertRaisesRegex(AssertionError, "use tidemark cat --current"):
            run_duckdb(self.folder, LOAD_PARQUET.replace("-orders-", "-month-"))
        self.assertEqual(current_rows(self, self.sink, "month"),
                         database_contents(self.database.url)["month"])

    def test_rows_go_with_their_partitions(self):
        names = ["month", "last_day", "replaced", "bag", "list", "flag", "two_columns", "hash"]
        self.create(names)
        self.catch_up(*MINIMAL)
        self.change(names)
        self.catch_up(*MINIMAL)
        for name, rows in database_contents(self.database.url).items():
            with self.subTest(name):
                self.assertEqual(self.documented_state(name, "KEY" in CASES[name].columns, PARTITIONS),
                                 Counter({(None, fields): count for fields, count in rows.items()}))


def rows_handled(operator):
    return operator.get("operator_cardinality", 0) + sum(map(rows_handled, operator["children"]))


@NEEDS_DUCKDB
class MillionTest(ProgramTest):
    """A scan, updates that leave a value alone, and one row that moves from key to key."""

    SCANNED, UPDATES, MOVES = 1_000_000, 50_000, 10_000
    LINES = (
        (SCANNED, '{"after":{"id":%d,"n":-1,"body":%d},"key":[%d],"updated":"%d.0000000002"}',
         f"n, n, n, {START}"),
        (UPDATES, '{"after":{"id":%d,"n":%d},"unchanged":["body"],"key":[%d],"updated":"%d.0000000002"}',
         f"1 + n % 1000, n, 1 + n % 1000, {START} + 1 + n"),
        (MOVES, '{"after":null,"key":[%d],"updated":"%d.0000000001"}', f"-n, {START + 10**9} + n"),
        (MOVES, '{"after":{"id":%d,"n":%d},"unchanged":["body"],"key":[%d],"moved_from":[%d],'
         '"updated":"%d.0000000002"}', f"-n - 1, n, -n - 1, -n, {START + 10**9} + n"))

    def test_the_work_follows_the_rows(self):
        made = MadeSink(self.sink)
        path = made.data()
        made.resolve(3)
        lines = " UNION ALL ".join(f"SELECT printf('{line}', {values}) FROM range({count}) t(n)"
                                   for count, line, values in self.LINES)
        run_duckdb(self.folder,
                   f"COPY ({lines}) TO '{path}' (HEADER false, QUOTE '', DELIMITER '|', FORMAT csv)")

        profile = self.folder / "profile.json"
        counts = run_duckdb(
            self.folder, "SET threads = 1", LOAD, PARTS, "SET enable_profiling = json",
            f"SET profiling_output = '{profile}'",
            f"""SELECT count(*), sum(r.id), sum(r.n), count_if(r.body = greatest(r.id, 0)) FROM (
                SELECT from_json(fields, '{{"id":"INT","n":"INT","body":"INT"}}') AS r FROM ({KEYED}))""")
        expected = (self.SCANNED, sum(range(self.SCANNED)) - self.MOVES,
                    sum(range(self.UPDATES - 1000, self.UPDATES)) + self.MOVES - 1 - (self.SCANNED - 1001),
                    self.SCANNED)
        self.assertEqual(counts, ["|".join(map(str, expected))])
        # One step along the chain in each round would hand on 200 million rows.
        self.assertTrue(self.SCANNED < rows_handled(json.loads(profile.read_text())) < 40 * self.SCANNED)
        printed = self.tidemark("cat", self.sink, "--current", "--table", "orders").output
        self.assertEqual(printed.count("\n"), self.SCANNED)
        self.assertTrue(printed.endswith(f'{{"id":{-self.MOVES},"n":{self.MOVES - 1},"body":0}}\n'))
