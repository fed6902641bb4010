"""Feeds with format=iceberg, whose tables have only whole numbers, booleans, text and arrays of those."""

import json
from collections import Counter

from tests.harness import lake
from tests.harness.database import DatabaseTest
from tests.postgres.cases import LARGE_SQL

ICEBERG = ("--with", "format=iceberg")
OFTEN = ("--with", "snapshot_interval=100ms")


def metadata_of(table):
    """None before its first snapshot."""
    try:
        version = (table / "metadata/version-hint.text").read_text()
        return json.loads((table / f"metadata/v{version}.metadata.json").read_text())
    except FileNotFoundError:
        return None


def snapshots_of(table):
    return sorted((metadata_of(table) or {}).get("snapshots", ()), key=lambda each: each["sequence-number"])


def wall_of(snapshot):
    return int(snapshot["summary"]["tidemark.resolved"].partition(".")[0])


def operations_of(table):
    return [snapshot["summary"]["operation"] for snapshot in snapshots_of(table)]


def fields_of(table):
    """The ids and types of its columns, by name."""
    metadata = metadata_of(table)
    schema, = (each for each in metadata["schemas"] if each["schema-id"] == metadata["current-schema-id"])
    return {field["name"]: (field["id"], field["type"])
            for field in schema["fields"] if not field["name"].startswith("__")}


def files_in(folder):
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def counted(rows):
    return Counter(json.dumps({name: value for name, value in row.items() if not name.startswith("__")},
                              sort_keys=True) for row in rows)


def rows_in(database, table):
    return [row for row, in database.query(f"SELECT to_json(entire) FROM {table} entire")]


class TablesTest(DatabaseTest):
    flags = ()

    def setUp(self):
        lake.start()
        super().setUp()
        self.database.script(LARGE_SQL)

    def start_feed(self, *flags, **more):
        return super().start_feed(*ICEBERG, *self.flags, *flags, **more)

    def table(self, name="t"):
        return self.sink / "public" / name

    def step(self, sql, *flags, table="t"):
        """Returns the feed that has caught up with it."""
        self.database.script(sql)
        feed = self.catch_up(*flags)
        self.check_table(table)
        return feed

    def check_rows(self, found, wanted):
        found, wanted = counted(found), counted(wanted)
        self.assertTrue(found == wanted, f"it lacks {list(wanted - found)[:2]!s:.500} "
                                         f"and has {list(found - wanted)[:2]!s:.500}")

    def check_table(self, name="t", reader="pyiceberg"):
        self.check_rows(lake.table_rows(self.table(name), reader), rows_in(self.database, name))

    def await_snapshot(self, feed, sql, name="t"):
        """Runs a statement, and waits for a snapshot that has it."""
        before = self.database.value(f"{sql}; SELECT (extract(epoch FROM clock_timestamp()) * 1e9)::int8")
        feed.wait_until(lambda: any(wall_of(each) > before for each in snapshots_of(self.table(name))),
                        "the table has a new snapshot")

    def each_snapshot(self, name="t"):
        table = self.table(name)
        return [lake.table_rows(table, snapshot=each["snapshot-id"]) for each in snapshots_of(table)]

    def cut(self):
        return json.loads((self.sink / "cut.json").read_text())
