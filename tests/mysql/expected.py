"""What a feed must hold of a MySQL table, worked out from the server's own text. It shares no code with the
driver: the server converts the character sets and prints the values."""

import re
import struct
from collections import Counter, namedtuple
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

from tests.harness import lake
from tests.harness.sink import Sink, decode, frozen
from tests.mysql.servers import run

Column = namedtuple("Column", "name type decimals")

NUMBERS = {"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "bit", "year"}
BYTES = re.compile("binary|blob|geom|point|linestring|polygon")
COLUMNS = """SELECT COLUMN_NAME, DATA_TYPE, DATETIME_PRECISION FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION"""


def columns_of(connection, table):
    definition = run(connection, f"SHOW CREATE TABLE `{table}`")[0][1]
    return [Column(name, "json" if f"json_valid(`{name}`)" in definition else kind, decimals)
            for name, kind, decimals in run(connection, COLUMNS, [table])]


def single(number):
    """The nearest 32-bit float, as the fewest digits that give it again."""
    bits = struct.pack("<f", number)
    exact, = struct.unpack("<f", bits)
    for digits in range(9):
        text = f"{exact:.{digits}e}"
        if abs(float(text)) < 3.4028235677e38 and struct.pack("<f", float(text)) == bits:
            return Decimal(text)


def iso(text, kind):
    text = re.sub(r"\.0*$|(\.\d*?[1-9])0*$", r"\1", text.removesuffix("+00"))
    return text if "-00" in text[:10] else text.replace(" ", "T") + "Z" * (kind == "timestamp")


def selected(column):
    name = f"`{column.name}`"
    if column.type == "vector" or BYTES.search(column.type):
        return f"HEX({name})"
    if column.type in ("float", "double"):
        return f"CAST({name} AS DOUBLE)"  # as CHAR it would be cut to 22 characters
    return f"CAST({name}{' + 0' * (column.type in ('bit', 'year'))} AS CHAR)"


def from_text(text, column):
    if text is None:
        return None
    if column.type in NUMBERS or column.type == "double":
        return Decimal(str(text))
    if column.type == "vector":
        return [single(element) for element, in struct.iter_unpack("<f", bytes.fromhex(text))]
    if BYTES.search(column.type):
        return "\\x" + text.lower()
    if column.type in ("datetime", "timestamp"):
        return iso(text, column.type)
    return single(float(text)) if column.type == "float" else decode(text) if column.type == "json" else text


def clock(interval, decimals):
    assert interval["months"] == interval["days"] == 0, interval
    seconds, fraction = divmod(abs(interval["microseconds"]), 10**6)
    assert fraction % 10**(6 - decimals) == 0, interval
    return (f"{'-' * (interval['microseconds'] < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:"
            f"{seconds % 60:02}" + f".{fraction:06}"[:decimals + 1] * (decimals > 0))


def from_lake(row, column):
    """A typed value as JSON would have it."""
    value, exact = row[column.name], (row["__exact__"] or {}).get(column.name)
    if exact is not None:
        assert value is None and column.type in ("date", "datetime", "timestamp"), (value, exact)
        return from_text(exact, column)
    if isinstance(value, datetime):
        assert (value.tzinfo is not None) == (column.type == "timestamp"), value
        return iso(value.replace(tzinfo=None).isoformat(" "), column.type)
    if isinstance(value, (date, UUID)):
        return str(value)
    if isinstance(value, float):
        return single(value) if column.type == "float" else Decimal(repr(value))
    if isinstance(value, str):
        return from_text(value, column) if column.type in ("json", "decimal") else value
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list):
        return list(map(single, value))
    return clock(value, column.decimals) if isinstance(value, dict) else value


class Expected:
    def __init__(self, database, table):
        self.database, self.table = database, table
        with database.connect() as connection:
            self.columns = columns_of(connection, table)
            self.texts = run(connection, "SET time_zone = '+00:00'; "
                                         f"SELECT {', '.join(map(selected, self.columns))} FROM `{table}`")
        self.rows = [{column.name: from_text(text, column) for text, column in zip(row, self.columns)}
                     for row in self.texts]

    def compare(self, rows, what):
        want, have = Counter(map(frozen, self.rows)), Counter(map(frozen, rows))
        if want == have:
            return
        lacking, extra = list(want - have), list(have - want)
        if lacking and extra:
            nearest = min(extra, key=lambda row: len(row ^ lacking[0]))
            lacking, extra = [lacking[0] - nearest], [nearest - lacking[0]]
        raise AssertionError(f"{self.table}, of {len(self.rows)} rows: {what} has {len(rows)}, lacks "
                             f"{[dict(row) for row in lacking[:1]]!r:.1500} and has "
                             f"{[dict(row) for row in extra[:1]]!r:.1500}")

    def compare_json(self, tables):
        """`tables` is from json_tables."""
        contents = tables[None, self.table].contents()
        assert not -contents, f"{self.table}: JSON deletes rows that it never had"
        self.compare(list(contents.elements()), "JSON")

    def compare_typed(self, rows, what):
        self.compare([{column.name: from_lake(row, column) for column in self.columns} for row in rows], what)

    def compare_iceberg(self, sink, reader="pyiceberg"):
        rows = lake.table_rows(sink / self.database.name / self.table, reader)
        for row in rows[:1]:
            assert set(row) == {"__exact__", *(column.name for column in self.columns)}, list(row)
        self.compare_typed(rows, "Iceberg")
        return rows


def json_tables(sink):
    return Sink(sink).tables()
