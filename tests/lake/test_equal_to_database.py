"""The SQL cases and random workloads of tests/postgres, into Iceberg tables. TIDEMARK_SEEDS=FIRST-LAST tries
other seeds."""

import os
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

from tests.harness import lake
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.lake.oracle import ICEBERG, check_tables
from tests.postgres import test_changes, test_schema, test_values
from tests.postgres.cases import CaseRunner
from tests.postgres.random_database import RandomDatabase

LAST = datetime(9999, 12, 31, 23, 59, 59, 999999)
# The type in PostgreSQL and in Iceberg, a value's text, what readers get, and whether that is a stand-in.
TYPES = [
    ("bool", "boolean", "t", True, False), ("int2", "int", "-32768", -32768, False),
    ("int4", "int", "2147483647", 2**31 - 1, False), ("int8", "long", "-9223372036854775808", -2**63, False),
    ("oid", "long", "4294967295", 2**32 - 1, False), ("float4", "float", "-Infinity", float("-inf"), False),
    ("float8", "double", "5e-324", 5e-324, False), ("uuid", "uuid", str(UUID(int=1)), UUID(int=1), False),
    ("bytea", "binary", "\\x00ff", b"\0\xff", False), ("numeric", "string", "1.50", "1.50", False),
    ("numeric(9,2)", "decimal(9, 2)", "-9999999.99", Decimal("-9999999.99"), False),
    ("numeric(18,0)", "decimal(18, 0)", "9" * 18, Decimal("9" * 18), False),
    ("numeric(38,38)", "decimal(38, 38)", "-0." + "9" * 38, Decimal("-0." + "9" * 38), False),
    ("numeric(39,0)", "string", "9" * 39, "9" * 39, False),
    ("numeric(2,-3)", "decimal(5, 0)", "99000", Decimal(99000), False),
    ("numeric(2,4)", "decimal(4, 4)", "0.0099", Decimal("0.0099"), False),
    ("numeric(5,1)", "decimal(5, 1)", "NaN", None, True),
    ("date", "date", "0001-01-01", date.min, False), ("date", "date", "0001-12-31 BC", date.min, True),
    ("date", "date", "infinity", date.max, True), ("time", "time", "24:00:00", time.max, True),
    ("timestamp", "timestamp", "9999-12-31 23:59:59.999999", LAST, False),
    ("timestamp", "timestamp", "10000-01-01 00:00:00", LAST, True),
    ("timestamptz", "timestamptz", "-infinity", datetime.min.replace(tzinfo=timezone.utc), True),
    ("interval", "struct", "-1 mons +2 days -00:00:03",
     {"months": -1, "days": 2, "microseconds": -3000000}, False),
    ("int4[]", "list", "{1,NULL}", [1, None], False), ("int4[]", "list", "{}", [], False),
    ("int4[]", "list", "{{1},{2}}", None, True), ("int4[]", "list", "[0:0]={1}", None, True),
]


def setUpModule():
    lake.start()


class CasesTest(DatabaseTest):
    prelude = ""
    settings = test_changes.ChangesTest.settings
    run_part, set_up_cases = CaseRunner.run_part, CaseRunner.set_up_cases

    def run_cases(self, source, *readers):
        self.prelude = source.prelude
        cases = source.cases
        self.set_up_cases(cases)
        self.catch_up(*ICEBERG, *spread_over(2))
        self.run_part(cases, "after")
        self.catch_up(*ICEBERG, *spread_over(2))
        self.assertGreater(check_tables(self, self.sink, self.database.url, readers), len(cases))

    def test_every_kind_of_value(self):
        self.run_cases(test_values.ValuesTest, *lake.TABLE_READERS)

    def test_changes(self):
        self.run_cases(test_changes.ChangesTest, "pyiceberg")

    def test_schema_changes(self):
        self.run_cases(test_schema.SchemaTest, "pyiceberg")

    def test_types_and_stand_ins(self):
        columns = ", ".join(f"c{place} {kind[0]}" for place, kind in enumerate(TYPES))
        insert = f"INSERT INTO t VALUES ({', '.join(['%s'] * (1 + len(TYPES)))})"
        self.database.query(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
        for key in (1, 2):
            self.database.query(insert, [key, *(kind[2] for kind in TYPES)])
            self.catch_up(*ICEBERG)
        folder = self.sink / "public/t"
        fields = lake.table_metadata(folder)["schemas"][-1]["fields"][1:1 + len(TYPES)]
        self.assertEqual([field["type"] if isinstance(field["type"], str) else field["type"]["type"]
                          for field in fields], [kind[1] for kind in TYPES])
        expected = {**{f"c{place}": kind[3] for place, kind in enumerate(TYPES)},
                    "__exact__": {f"c{place}": kind[2] for place, kind in enumerate(TYPES) if kind[4]}}
        for reader in lake.TABLE_READERS:
            self.assertEqual(sorted(lake.table_rows(folder, reader), key=lambda row: row["id"]),
                             [{"id": 1, **expected}, {"id": 2, **expected}], reader)
        check_tables(self, self.sink, self.database.url)


class RandomTest(DatabaseTest):
    def try_seed(self, seed):
        connection = self.database.connect()
        self.addCleanup(connection.close)
        workload = RandomDatabase(connection, seed)
        flags = (*ICEBERG, *spread_over(1 + seed % 3),
                 "--with", f"schema_change_policy={'minimal' if seed % 2 == 0 else 'backfill'}")
        for ddl_share in (0, 0.1):
            workload.run_transactions(80, ddl_share)
            self.catch_up(*flags)
        check_tables(self, self.sink, self.database.url)
        feed = self.start_feed(*FAST, *flags, "--with", "snapshot_interval=100ms")
        workload.run_transactions(200, 0.1)
        feed.kill()
        self.catch_up(*flags)
        self.assertGreater(check_tables(self, self.sink, self.database.url), 20)
        kinds = "insert", "update", "move", "delete", "ddl"
        self.assertGreater(min(workload.done[kind] for kind in kinds), 10)

    def test_seeds(self):
        first, last = map(int, os.environ.get("TIDEMARK_SEEDS", "1-1").split("-"))
        for seed in range(first, last + 1):
            with self.subTest(seed=seed):
                self.database, self.sink = self.new_database(), self.folder / str(seed)
                self.try_seed(seed)
            self.database.drop_slots()
