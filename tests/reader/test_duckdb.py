"""The queries in docs/consuming.md give the database's rows."""

import re
import subprocess
import unittest
from collections import Counter

from tests.harness.database import DatabaseTest
from tests.harness.program import EXTRAS, FAST, ROOT, spread_over
from tests.harness.sink import Sink, database_contents, decode, frozen, published_files
from tests.postgres.partitioned import CASES, MINIMAL, PartitionCases
from tests.reader.samples import SCHEMA, churn

DUCKDB = EXTRAS / "bin/duckdb"


@unittest.skipUnless(DUCKDB.exists(), f"no DuckDB: micromamba install -p {EXTRAS} -c conda-forge duckdb-cli")
class DuckdbTest(PartitionCases, DatabaseTest):
    def documented_state(self, topic, has_key=True):
        page = (ROOT / "docs/consuming.md").read_text()
        changes, keyed, keyless = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
        query = (keyed if has_key else keyless).rstrip(";\n")
        sql = changes.replace("-orders-", f"-{topic}-") + f"SELECT to_json(state) FROM ({query}) state;"
        result = subprocess.run([DUCKDB, "-list", "-noheader", "-bail"], input=sql, cwd=self.folder,
                                text=True, capture_output=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        rows = map(decode, result.stdout.splitlines())
        return Counter((found["source"], frozen(found["fields"])) for found in rows)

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

    def test_rows_go_with_their_partitions(self):
        names = ["month", "last_day", "replaced", "bag", "list", "flag", "two_columns"]
        self.create(names)
        self.catch_up(*MINIMAL)
        self.change(names)
        self.catch_up(*MINIMAL)
        for name, rows in database_contents(self.database.url).items():
            with self.subTest(name):
                self.assertEqual(self.documented_state(name, "KEY" in CASES[name].columns),
                                 Counter({(None, fields): count for fields, count in rows.items()}))
