"""Holds Iceberg tables, as other programs read them, to a database. It shares no code with the product."""

import re
import struct
from collections import Counter, namedtuple
from datetime import date, datetime, time
from decimal import Decimal
from urllib.parse import unquote
from uuid import UUID

import psycopg2
from psycopg2.extensions import quote_ident

from tests.harness import lake
from tests.harness.sink import DISPLAY, TABLES, decode, frozen, zulu_rule

ICEBERG = ("--with", "format=iceberg")
COLUMNS = """SELECT attname, atttypid, atttypmod FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum"""
INTERVAL = re.compile(r"(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([-+]?)(\d+):(\d+):(\S+))?")

# `name` is the base type's, or "list" with an `element`, or "document" for what is stored as JSON.
Kind = namedtuple("Kind", "name is_decimal element")


def kind_of(cursor, oid, modifier, is_element=False):
    cursor.execute("SELECT typname, typbasetype, typtypmod, typcategory, typelem FROM pg_type "
                   "WHERE oid = %s", [oid])
    name, base, own_modifier, category, element = cursor.fetchone()
    if base:
        return kind_of(cursor, base, own_modifier, is_element)
    if category == "A" and not is_element:
        return Kind("list", False, kind_of(cursor, element, modifier, True))
    if category in "AC" or name in ("json", "jsonb", "hstore"):
        return Kind("document", False, None)
    return Kind(name, name == "numeric" and 0 < (modifier - 4) >> 16 <= 38, None)


def interval_of(text):
    if not (match := INTERVAL.fullmatch(text)):
        raise ValueError(text)
    years, months, days, sign, hours, minutes, seconds = (part or "0" for part in match.groups())
    size = (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * 10**6
    return {"months": 12 * int(years) + int(months), "days": int(days),
            "microseconds": int(-size if sign == "-" else size)}


TYPED = {
    "oid": int, "float8": float, "float4": lambda text: struct.unpack("f", struct.pack("f", float(text)))[0],
    "date": date.fromisoformat, "time": time.fromisoformat, "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat, "interval": interval_of, "uuid": UUID,
    "bytea": lambda text: bytes.fromhex(text[2:]), "numeric": Decimal,
}


def typed(value, kind):
    """From the database's JSON. A ValueError says that the Iceberg type cannot hold it."""
    if value is None:
        return None
    if kind.name == "list":
        return [typed(item, kind.element) for item in value]
    if kind.is_decimal and isinstance(value, str):
        raise ValueError(value)
    return TYPED.get(kind.name, lambda same: same)(value)


def expected_cell(value, text, kind):
    try:
        if kind.name == "list" and text.startswith(("{{", "[")):
            raise ValueError(text)
        return typed(value, kind)
    except ValueError:
        return ["exact", text]


def stored_cell(value, kind):
    if value is None:
        return None
    if kind.name == "list":
        return [stored_cell(item, kind.element) for item in value]
    if kind.name == "numeric":
        assert isinstance(value, Decimal if kind.is_decimal else str), value
        return Decimal(value)
    return decode(value) if kind.name == "document" else value


def comparable(value):
    """NaN equals itself."""
    if isinstance(value, list):
        return tuple(map(comparable, value))
    return "not a number" if isinstance(value, (float, Decimal)) and value != value else frozen(value)


def expected_rows(cursor, oid, from_sql, rules):
    cursor.execute(COLUMNS, [oid])
    columns = [(name, kind_of(cursor, type_oid, modifier), zulu_rule(cursor, type_oid, rules))
               for name, type_oid, modifier in cursor.fetchall()]
    quoted = [quote_ident(name, cursor) for name, _, _ in columns]
    cursor.execute("SELECT to_json(entire.*)::text, ARRAY[{}]::text[] FROM {} entire".format(
        ", ".join(f"format('%s', entire.{name})" for name in quoted), from_sql))
    rows = Counter()
    for whole, texts in cursor:
        values = decode(whole)
        rows[tuple(comparable(expected_cell(rule(values[name]), text, kind))
                   for (name, kind, rule), text in zip(columns, texts))] += 1
    return [(name, kind) for name, kind, _ in columns], rows


def stored_rows(rows, columns):
    found = Counter()
    for row in rows:
        exact = row.pop("__exact__") or {}
        cells = []
        for name, kind in columns:
            fields = [field for field in row if re.fullmatch(re.escape(name) + "_*", field)]
            value = row.pop(min(fields, key=len))
            cells.append(["exact", exact.pop(name)] if name in exact else stored_cell(value, kind))
        assert not row and not exact, f"the database has no such columns: {row} {exact}"
        found[comparable(cells)] += 1
    return found


def table_folders(sink):
    """By schema and name."""
    return {tuple(unquote(part.replace("~", "%")) for part in hint.parts[-4:-2]): hint.parents[1]
            for hint in sink.glob("*/*/metadata/version-hint.text")}


def check_tables(test, sink, url, readers=("pyiceberg",)):
    """Each reader, and `verify --source`, finds the database's rows. Returns how many those are."""
    folders, rules, count = table_folders(sink), {}, 0
    connection = psycopg2.connect(url, options=DISPLAY, client_encoding="UTF8")
    test.addCleanup(connection.close)
    connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute(TABLES)
    for oid, schema, name, relkind in cursor.fetchall():
        from_sql = f"{'ONLY' * (relkind == 'r')} {quote_ident(schema, cursor)}.{quote_ident(name, cursor)}"
        columns, want = expected_rows(cursor, oid, from_sql, rules)
        folder = folders.pop((schema, name), None)
        count += want.total()
        for reader in readers:
            with test.subTest(table=f"{schema}.{name}", reader=reader):
                test.assertIsNotNone(folder, "it has no Iceberg table")
                have = stored_rows(lake.table_rows(folder, reader), columns)
                test.assertTrue(want == have, f"it lacks {list(want - have)[:2]!s:.1000} "
                                              f"and has {list(have - want)[:2]!s:.1000}")
    for name, folder in folders.items():
        test.assertEqual(lake.table_rows(folder), [], f"{name} is not in the database")
    test.assertIn(f"; {count} rows of", test.tidemark("verify", "--sink", sink, "--source", url).output)
    return count
