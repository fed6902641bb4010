"""Reads a sink as a consumer would, and asserts the guarantees. It shares no code with the product."""

import gzip
import json
import operator
import os
import re
import subprocess
from collections import Counter, defaultdict, namedtuple
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path

import psycopg2

NAME = re.compile(r"(?P<time>\d{33})(\.RESOLVED|-[0-9a-f]{16}-(?P<node>[1-9]\d*)-1-[0-9a-f]{8}-"
                  r"(?P<topic>[^-]+)-(?P<schema>[0-9a-f]+)\.ndjson(\.gz|\.zst)?)")
DISPLAY = ("-c TimeZone=UTC -c DateStyle=ISO -c IntervalStyle=postgres -c bytea_output=hex "
           "-c extra_float_digits=3 -c jit=off")
TABLES = """SELECT c.oid, nspname, relname, relkind FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition AND c.oid >= 16384"""
COLUMNS = """SELECT attname, atttypid FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND (attgenerated = '' OR %s)"""
KEY = """SELECT attname FROM pg_index JOIN pg_class c ON c.oid = indrelid
    CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY part(number, place)
    JOIN pg_attribute ON attrelid = indrelid AND attnum = number
    WHERE indrelid = %s AND indimmediate AND place <= indnkeyatts
    AND CASE WHEN relreplident = 'i' THEN indisreplident ELSE indisprimary END ORDER BY place"""

Row = namedtuple("Row", "source topic time fields file")


def refuse(word):
    raise AssertionError(f"{word} is not JSON")


decode = json.JSONDecoder(parse_float=Decimal, parse_int=lambda text: int(text) if len(text) < 40 else
                          Decimal(text), parse_constant=refuse).decode


def frozen(value):
    """A hashable form, equal for equal JSON. Booleans are kept apart from 0 and 1."""
    if isinstance(value, dict):
        return frozenset((name, frozen(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(frozen, value))
    return frozenset([value]) if isinstance(value, bool) else value


def parse_time(text):
    assert re.fullmatch(r"\d+\.\d{10}", text), f"{text} is not a timestamp"
    return tuple(map(int, text.split(".")))


def time_of_name(digits):
    moment = datetime.strptime(digits[:14], "%Y%m%d%H%M%S").replace(tzinfo=timezone.utc)
    return int(moment.timestamp()) * 10**9 + int(digits[14:23]), int(digits[23:])


def published_files(root):
    """In the order to read them in."""
    paths = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".tidemark"]
        paths += [Path(folder, name) for name in names]
    return sorted(paths, key=os.fsencode)


def contents_of(path):
    if path.suffix == ".zst":
        return subprocess.run(["zstd", "-dcq", path], stdout=subprocess.PIPE, check=True).stdout
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def wrapped(fields):
    """A row in the wrapped envelope, which it may be in already."""
    if "__crdb__" not in fields:
        return fields
    columns = {name[:-1] if re.fullmatch("__crdb___+", name) else name: value
               for name, value in fields.items() if name != "__crdb__"}
    assert not (columns and "after" in fields["__crdb__"]), f"{fields} has columns, and an `after` too"
    return {"after": columns, **fields["__crdb__"]}


def resolved_times(root):
    return [time_of_name(path.stem) for path in published_files(root) if path.suffix == ".RESOLVED"]


def topic_of(schema, table):
    def escape(name):
        return "".join(c if c.isalnum() or c == "_" or ord(c) > 127 else f"%{ord(c):02X}" for c in name)
    return escape(table) if schema == "public" else f"{escape(schema)}.{escape(table)}"


def comparable(value, kind):
    if kind == "integer":
        return int(value)
    if kind == "text":
        return (json.dumps(value) if isinstance(value, bool) else value).encode()
    if value.endswith("infinity"):
        return (float(value),)
    parts = [Decimal(part) for part in re.findall(r"[\d.]+", value)]
    return (-parts[0] if value.endswith("BC") else parts[0], *parts[1:])


def partition_hash(number):
    def final(one, other, bits):
        return ((one ^ other) - (other << bits | other >> 32 - bits)) % 2**32
    a, b, c = (0xe933553e + (number ^ max(number, ~number) >> 32)) % 2**32, 0xc5da07a8, 0xfdfd95ed
    for first, second, third in [(14, 11, 25), (16, 4, 14)]:
        c = final(c, b, first)
        a = final(a, c, second)
        b = final(b, a, third)
    return ((b << 32 | final(c, b, 24)) + 0x49a0f4dd15e5a8e3) % 2**64


def meets(row, column, type, op, value):
    if op == "hash":
        remainder, modulus = map(int, value.split("/"))
        return (0 if row[column] is None else partition_hash(row[column])) % modulus == remainder
    if value is None:
        return (row[column] is None) == (op == "=")
    compare = {"=": operator.eq, "<": operator.lt, ">": operator.gt, ">=": operator.ge}[op]
    return row[column] is not None and compare(comparable(row[column], type), comparable(value, type))


def is_deleted(row, where):
    (side, boxes), = where.items()
    return any(all(meets(row, **condition) for condition in box) for box in boxes) == (side == "in")


class Table:
    """One source's table, rebuilt from its rows."""

    def __init__(self):
        self.keyed = {}
        self.bag = Counter()
        self.images = {}
        self.deleted = {}

    def apply(self, row):
        fields, key = row.fields, frozen(row.fields["key"])
        if fields.get("truncate"):
            self.__init__()
        elif where := fields.get("delete_where"):
            self.keyed = {key: kept for key, kept in self.keyed.items() if not is_deleted(kept, where)}
            self.bag = Counter({image: count for image, count in self.bag.items()
                                if not is_deleted(self.images[image], where)})
        elif key == ():
            for image, step in ((fields["before"], -1), (fields["after"], 1)):
                if image is not None:
                    self.images[frozen_image := frozen(image)] = image
                    self.bag[frozen_image] += step
        elif fields["after"] is None:
            self.deleted = {(key, row.time): self.keyed.pop(key, {})}
        else:
            old = self.keyed.get(key, {})
            if "moved_from" in fields:
                delete = frozen(fields["moved_from"]), (row.time[0], row.time[1] - 1)
                assert delete in self.deleted, f"no delete comes just before {row}"
                old = self.deleted[delete]
            kept = {name: old[name] for name in fields.get("unchanged", ()) if name in old}
            self.keyed[key] = {**kept, **fields["after"]}

    def check_keys(self, topic, columns):
        assert not (columns and +self.bag), f"{topic} has rows without their key"
        for key, row in self.keyed.items():
            assert key == frozen([row[column] for column in columns]), f"{topic} has {key} for {row}"

    def contents(self):
        contents = Counter(map(frozen, self.keyed.values()))
        contents.update(self.bag)
        return Counter({row: count for row, count in contents.items() if count != 0})


class Sink:
    def __init__(self, root):
        self.root = Path(root)
        self.rows = []
        self.resolved = []
        self.files = published_files(root)
        self.newest = {}
        self.columns = {}
        self.is_bare = False
        for path in self.files:
            self.read(path)

    def read(self, path):
        name = NAME.fullmatch(path.name)
        assert name, f"{path} has no name that the contract allows"
        named_time = time_of_name(name["time"])
        day = "{}-{}-{}".format(path.name[:4], path.name[4:6], path.name[6:8])
        assert str(path.parent.relative_to(self.root)) in (".", day, f"{day}/{path.name[8:10]}"), path
        text = contents_of(path).decode()
        if name["topic"] is None:
            assert parse_time(decode(text)["resolved"]) == named_time and named_time[1] == 0, path
            self.resolved.append(named_time)
            return
        assert text.endswith("\n"), f"{path} is cut short"
        assert not self.resolved or named_time > self.resolved[-1], path
        for line in map(decode, text[:-1].split("\n")):
            self.is_bare |= "__crdb__" in line
            fields = wrapped(line)
            row = Row(fields.get("source"), name["topic"], parse_time(fields["updated"]), fields, path)
            assert row.time >= named_time, f"{row} is older than its file's name"
            self.check_order(row)
            self.check_columns(row, name["schema"])
            self.rows.append(row)

    def check_columns(self, row, schema):
        if row.fields["after"] is not None:
            columns = sorted([*row.fields["after"], *row.fields.get("unchanged", ())])
            assert columns == self.columns.setdefault((row.topic, schema), columns), \
                f"{row} has other columns than earlier rows of its schema"

    def check_order(self, row):
        table = self.newest.setdefault((row.source, row.topic),
                                       {"keys": {}, "any": (0, 0), "emptied": (0, 0)})
        if row.fields.get("truncate") or "delete_where" in row.fields:
            assert row.time > table["any"], f"{row} comes after a row that is not older"
            table["emptied"] = row.time
        else:
            key = frozen(row.fields["key"])
            previous = table["keys"].get(key, (0, 0))
            assert row.time > table["emptied"], f"{row} comes after a truncate that is not older"
            is_scanned_bag = key == () and row.time[1] == 2 and row.fields["before"] is None
            assert row.time > previous or (row.time == previous and is_scanned_bag), \
                f"{row} is doubled or out of order"
            table["keys"][key] = row.time
        table["any"] = max(table["any"], row.time)

    def of(self, topic):
        return [row for row in self.rows if row.topic == topic]

    def states(self):
        """Yields each RESOLVED time with the tables as of then, by (source, topic). They change in place."""
        tables = defaultdict(Table)
        waiting = sorted(self.rows, key=lambda row: row.time, reverse=True)
        for time in self.resolved:
            while waiting and waiting[-1].time <= time:
                row = waiting.pop()
                tables[row.source, row.topic].apply(row)
            yield time, tables

    def tables(self):
        assert self.resolved, "there is no RESOLVED"
        return list(self.states())[-1][1]

    def compare(self, urls, topics=None):
        """Asserts that the last RESOLVED state equals the databases, given by source name."""
        tables = self.tables()
        for source, url in urls.items():
            keys = {}
            expected = database_contents(url, topics, keys)
            for topic in topics or {*expected, *(topic for owner, topic in tables if owner == source)}:
                want, have = expected.get(topic, Counter()), tables[source, topic].contents()
                assert want == have, (f"{topic}: the feed lacks {list(want - have)[:2]!s:.1500} "
                                      f"and has {list(have - want)[:2]!s:.1500}")
                tables[source, topic].check_keys(topic, keys.get(topic))
            self.ask_second_checker(source, url, topics or expected)
        return self

    def ask_second_checker(self, source, url, topics):
        """TIDEMARK_SECOND_CHECKER may name an independent program for wrapped rows, with these flags."""
        if (checker := os.environ.get("TIDEMARK_SECOND_CHECKER")) and topics and not self.is_bare:
            flags = [f"--table={topic}" for topic in topics]
            subprocess.run([checker, self.root, "--source", f"{source}={url}" if source else url, *flags],
                           check=True)


def zulu_rule(cursor, type_oid, rules):
    """A function that puts Z for +00:00 wherever a value of this type holds a timestamptz."""
    if type_oid not in rules:
        cursor.execute("SELECT typname = 'timestamptz', typbasetype, typcategory = 'A', typelem, typrelid "
                       "FROM pg_type WHERE oid = %s", [type_oid])
        is_zoned, base, is_array, element, relation = cursor.fetchone()
        if is_zoned:
            rules[type_oid] = lambda value: value and value.replace("+00:00", "Z")
        elif base:
            rules[type_oid] = zulu_rule(cursor, base, rules)
        elif is_array:
            inner = zulu_rule(cursor, element, rules)

            def each(value):
                return list(map(each, value)) if isinstance(value, list) else inner(value)
            rules[type_oid] = each
        elif relation:
            rules[type_oid] = row_rule(cursor, relation, rules, with_generated=True)
        else:
            rules[type_oid] = lambda value: value
    return rules[type_oid]


def row_rule(cursor, relation, rules, with_generated):
    cursor.execute(COLUMNS, [relation, with_generated])
    fields = {name: zulu_rule(cursor, type_oid, rules) for name, type_oid in cursor.fetchall()}
    return lambda row: row and {name: rule(row[name]) for name, rule in fields.items()}


def database_contents(url, topics=None, keys=None):
    """Each table's rows by topic, from the database's own to_json. Puts its key's columns into `keys`."""
    connection = psycopg2.connect(url, options=DISPLAY, client_encoding="UTF8")
    try:
        cursor = connection.cursor()
        cursor.execute(TABLES)
        contents, rules = {}, {}
        for oid, schema, name, kind in cursor.fetchall():
            if topics is None or topic_of(schema, name) in topics:
                rule = row_rule(cursor, oid, rules, with_generated=False)
                quoted = ".".join(psycopg2.extensions.quote_ident(part, cursor) for part in (schema, name))
                only = "ONLY" if kind == "r" else ""
                cursor.execute(f"SELECT to_json(entire.*)::text FROM {only} {quoted} entire")
                contents[topic_of(schema, name)] = Counter(frozen(rule(decode(text))) for text, in cursor)
                if keys is not None:
                    cursor.execute(KEY, [oid])
                    keys[topic_of(schema, name)] = [column for column, in cursor]
        return contents
    finally:
        connection.close()
