"""A partition that goes takes its rows out of the Iceberg table, and the others are not sent again."""

import re

from tests.harness import lake
from tests.harness.database import DatabaseTest
from tests.postgres.partitioned import CASES, PartitionCases

ICEBERG = ("--with", "format=iceberg")


def read_ids(tables):
    """Only these columns, as Python has no year 12030."""
    return [open_table(table).scan(selected_fields=("id", "old")).to_arrow().to_pylist()  # noqa: F821
            for table in tables]


class PartitionsTest(PartitionCases, DatabaseTest):
    def setUp(self):
        lake.start()
        super().setUp()
        self.create()

    def check_tables(self, log):
        self.assertEqual(re.findall(r"scanning table public\.(\w+) again", log), ["collated", "new_values"])
        tables = [str(self.sink / "public" / name) for name in CASES]
        for name, rows in zip(CASES, lake.call(read_ids, tables)):
            with self.subTest(name):
                self.assertCountEqual([(row["id"], row["old"]) for row in rows],
                                      self.database.query(f"SELECT id, old FROM {name}"))

    def test_rows_of_earlier_snapshots(self):
        self.catch_up(*ICEBERG)
        self.change()
        self.check_tables(self.catch_up(*ICEBERG).log)

    def test_changes_that_are_in_no_snapshot_yet(self):
        self.catch_up(*ICEBERG)
        self.run_on_own_tables((name, "UPDATE t SET old = true") for name in CASES)
        self.change()
        self.check_tables(self.catch_up(*ICEBERG).log)
