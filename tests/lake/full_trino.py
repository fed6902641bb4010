"""Trino agrees with the library on deletes, bounds and names, and with PostgreSQL on each type."""

import base64
import struct
import unittest

from tests.harness.database import DatabaseTest
from tests.lake.library import LibraryTest, Tool, fields, long
from tests.lake.test_library import AWKWARD_NAMES
from tests.lake.trino import Trino


def setUpModule():
    global trino
    trino = Trino(unittest.addModuleCleanup)


class LibraryInTrinoTest(LibraryTest):
    def setUp(self):
        super().setUp()
        self.tool = Tool(self, self.sink)

    def ids(self, table, rest=""):
        return sorted(number for number, in trino.query(f"SELECT id FROM {table} {rest}"))

    def test_deletes_partitions_merged_manifests_and_expiry(self):
        self.tool.create()
        for step in range(12):
            path = self.tool.write(range(10 * step, 10 * step + 3), ["eu", "us/é 1", None][step % 3])
            kept = self.tool.commit(delete={path: [0]})
            self.tool.commit(delete={path: [0, 1]})
        self.tool.commit(remove=[path])
        self.tool.expire(keep=kept)
        table = trino.register(self.tool.state["uri"])
        self.assertEqual(self.ids(table), [*range(2, 110, 10)])
        self.assertEqual(self.ids(table, f"FOR VERSION AS OF {kept}"), [*range(2, 110, 10), 111, 112])
        self.assertEqual(self.ids(table, "WHERE __source__ = 'us/é 1' AND id > 12"), [42, 72, 102])
        self.assertEqual(self.ids(table, "WHERE __source__ IS NULL"), [22, 52, 82])
        self.assertEqual(trino.query(f"SELECT count(*) FROM {table}"), [[11]])

    def test_bounds_of_widened_columns(self):
        self.tool.create(fields=fields(id="int", price="decimal(9, 2)"), partition=None)
        self.tool.write_values([[struct.pack("<i", -5), struct.pack("<i", -129)]])
        self.tool.commit()
        wide = fields(id="long", cost="decimal(18, 2)")
        self.tool.write_values([[long(2**40), long(10**15)]], fields=wide)
        self.tool.commit(fields=wide)
        table = trino.register(self.tool.state["uri"])
        self.assertEqual(self.ids(table, "WHERE id = -5 AND cost = -1.29"), [-5])
        self.assertEqual(self.ids(table, "WHERE cost > 0"), [2**40])

    def test_names(self):
        for number, name in enumerate(AWKWARD_NAMES):
            with self.subTest(name):
                self.tool.create(name, name).commit(delete={self.tool.write([number, -1]): [1]})
                self.assertEqual(self.ids(trino.register(self.tool.state["uri"])), [number])


def utc(text):
    return f"{text} UTC"


# By type: PostgreSQL's text, and what Trino makes of it. A third item marks a value that got a stand-in.
VALUES = {
    "bool": [("true", True)],
    "int2": [("-32768", -32768)],
    "int4": [("2147483647", 2147483647)],
    "int8": [("-9223372036854775808", -2**63)],
    "oid": [("4294967295", 2**32 - 1)],
    "float4": [("1.5", 1.5), ("NaN", "NaN"), ("-Infinity", "-Infinity")],
    "float8": [("1e-300", 1e-300), ("NaN", "NaN"), ("Infinity", "Infinity")],
    "numeric(9,2)": [("-1234567.89", "-1234567.89"), ("NaN", None, True)],
    "numeric(18,0)": [("9" * 18, "9" * 18)],
    "numeric(38,10)": [("-" + "9" * 28 + "." + "9" * 10,) * 2],
    "numeric": [("1" * 50 + ".5",) * 2, ("NaN", "NaN")],
    "date": [("2024-02-29",) * 2, ("0001-01-01",) * 2, ("infinity", "9999-12-31", True),
             ("0044-03-15 BC", "0001-01-01", True)],
    "time": [("12:34:56.789012",) * 2, ("24:00:00", "23:59:59.999999", True)],
    "timestamp": [("1969-12-31 23:59:59.999999",) * 2, ("infinity", "9999-12-31 23:59:59.999999", True),
                  ("-infinity", "0001-01-01 00:00:00.000000", True)],
    "timestamptz": [("2024-01-01 05:30:00.5+05:30", utc("2024-01-01 00:00:00.500000")),
                    ("infinity", utc("9999-12-31 23:59:59.999999"), True)],
    "interval": [("1 year -2 days 00:00:03", [12, -2, 3000000])],
    "uuid": [("f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",) * 2],
    "bytea": [("\\x00ff", base64.b64encode(b"\0\xff").decode()), ("\\x", "")],
    "text": [("", ""), ("é😀\n\t\\\"" * 40,) * 2],
    "jsonb": [('{"a": [1, null]}',) * 2],
    "int4range": [("[1,5)",) * 2],
    "int4[]": [("{1,NULL,3}", [1, None, 3]), ("{}", []), ("{{1},{2}}", None, True)],
    "text[]": [('{"a,b",""}', ["a,b", ""])],
}


class TypesInTrinoTest(DatabaseTest):
    def insert(self, first):
        """A row for each value, with nulls in its other columns."""
        cases = [(column, *case) for column, cases in enumerate(VALUES.values()) for case in cases]
        for number, (column, text, *_) in enumerate(cases, first):
            self.database.script(f"INSERT INTO t (id, c{column}) VALUES ({number}, $${text}$$)")
        return dict(enumerate(cases, first))

    def test_each_type_from_a_scan_and_from_the_log(self):
        columns = [f"c{column}" for column in range(len(VALUES))]
        self.database.script(
            f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(map(' '.join, zip(columns, VALUES)))})")
        cases = self.insert(0)
        self.database.script("INSERT INTO t (id) VALUES (-1)")
        self.catch_up("--with", "format=iceberg")
        cases |= self.insert(1000)
        self.database.script("DELETE FROM t WHERE id = -1")
        self.catch_up("--with", "format=iceberg")
        table = trino.register(f"file://{self.sink}/public/t")
        rows = trino.query(f"SELECT id, __exact__, {', '.join(columns)} FROM {table}")
        self.assertCountEqual([row[0] for row in rows], cases)
        for number, exact, *values in rows:
            column, text, value, *is_stand_in = cases[number]
            with self.subTest(text, id=number):
                self.assertEqual(values, [value if at == column else None for at in range(len(VALUES))])
                self.assertEqual(exact, {f"c{column}": text} if is_stand_in else None)
