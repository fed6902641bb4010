"""format=parquet: other readers find PostgreSQL's values in the files, and `cat` finds what JSON has."""

import json
import math
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

from tests.feed.generated import GeneratedTest, failure_line
from tests.harness import lake
from tests.harness.database import DatabaseTest
from tests.sinks.bucket import BucketMixin
from tests.sinks.etcd import OneMemberTest, delete, put
from tests.sinks.seaweed import Seaweed
from tests.sinks.readers import duckdb

PARQUET = "--with=format=parquet"
FIRST, LAST = datetime.min, datetime.max
UTC = timezone.utc


class StandIn:
    def __init__(self, value=None):
        self.value = value


def interval(months, days, microseconds):
    return {"months": months, "days": days, "microseconds": microseconds}


# For each type: DuckDB's name for it, and what each text must be read as.
TYPES = {
    "bool": ("BOOLEAN", {"t": True, "f": False}),
    "int2": ("INTEGER", {"-32768": -32768}),
    "int4": ("INTEGER", {"-2147483648": -2**31, "2147483647": 2**31 - 1}),
    "int8": ("BIGINT", {"-9223372036854775808": -2**63, "9223372036854775807": 2**63 - 1}),
    "oid": ("BIGINT", {"4294967295": 2**32 - 1}),
    "float4": ("FLOAT", {"1.5": 1.5, "-Infinity": -math.inf, "1.6777216e+07": 2.0**24}),
    "float8": ("DOUBLE", {text: float(text) for text in (
        "0.1", "-0", "5e-324", "9.999999999999999e+22", "1e+15", "0.30000000000000004", "Infinity", "NaN")}),
    "numeric(9,2)": ("DECIMAL(9,2)", {"-9999999.99": Decimal("-9999999.99"), "NaN": StandIn()}),
    "numeric(18,0)": ("DECIMAL(18,0)", {"9" * 18: Decimal("9" * 18)}),
    "numeric(19,4)": ("DECIMAL(19,4)", {"-0.0001": Decimal("-0.0001"),
                                        "9" * 15 + ".9999": Decimal("9" * 15 + ".9999")}),
    "numeric(38,0)": ("DECIMAL(38,0)", {"-" + "9" * 38: Decimal("-" + "9" * 38)}),
    "numeric(3,-2)": ("DECIMAL(5,0)", {"12300": Decimal(12300)}),
    "numeric(2,5)": ("DECIMAL(5,5)", {"0.00099": Decimal("0.00099")}),
    "numeric": ("VARCHAR", {text: text for text in ("1.50", "NaN", "1" + "0" * 50)}),
    "date": ("DATE", {"2024-02-29": date(2024, 2, 29), "0001-01-01": date.min, "infinity": StandIn(date.max),
                      "0044-03-15 BC": StandIn(date.min), "10000-01-01": StandIn(date.max)}),
    "time": ("TIME", {"04:05:06.07": time(4, 5, 6, 70000), "24:00:00": StandIn(time.max)}),
    "timestamp": ("TIMESTAMP", {"1969-12-31 23:59:59.5": datetime(1969, 12, 31, 23, 59, 59, 500000),
                                "-infinity": StandIn(FIRST), "294276-01-01 00:00:00": StandIn(LAST)}),
    "timestamptz": ("TIMESTAMP WITH TIME ZONE", {
        "2021-03-04 05:06:07+00": datetime(2021, 3, 4, 5, 6, 7, tzinfo=UTC),
        "0044-03-15 12:00:00+00 BC": StandIn(FIRST.replace(tzinfo=UTC))}),
    "interval": ("STRUCT(months INTEGER, \"days\" INTEGER, \"microseconds\" BIGINT)", {
        "00:00:00": interval(0, 0, 0),
        "-1 years -2 mons +3 days -100:00:00.5": interval(-14, 3, -360000500000),
        "1 mon -1 days +00:00:01": interval(1, -1, 10**6),
        "178000000 years": interval(2136000000, 0, 0)}),
    "uuid": ("UUID", {str(UUID(int=2**127 + 10)): UUID(int=2**127 + 10)}),
    "bytea": ("BLOB", {"\\x00ff": b"\0\xff", "\\x": b""}),
    "text": ("VARCHAR", {text: text for text in ("", "\\N", "a\tb\n\\é", "é" * 50)}),
    "jsonb": ("VARCHAR", {'{"a": [1]}': '{"a": [1]}'}),
    "int4range": ("VARCHAR", {"[1,3)": "[1,3)"}),
    "price": ("DECIMAL(5,1)", {"1.5": Decimal("1.5")}),
    "int4[]": ("INTEGER[]", {"{}": [], "{1,NULL}": [1, None],
                             "{{1},{2}}": StandIn(), "[0:0]={1}": StandIn()}),
    "text[]": ("VARCHAR[]", {'{"",NULL,"NULL","a\\"{,"}': ["", None, "NULL", 'a"{,']}),
    "date[]": ("DATE[]", {"{infinity}": StandIn([date.max])}),
    "interval[]": (None, {'{"1 day",NULL}': [interval(0, 1, 0), None]}),
    "int2vector": ("INTEGER[]", {"1 2": [1, 2]}),
    "pair": ("VARCHAR", {'(1,"x y")': '{"a":1,"b":"x y"}'}),
    "pair[]": ("VARCHAR[]", {'{"(1,)"}': ['{"a":1,"b":null}']}),
    "hstore": ("VARCHAR", {'"k"=>NULL': '{"k":null}'}),
}
CASES = [(name, text, value) for name, (_, values) in TYPES.items() for text, value in values.items()]


def polars_file_rows(path):
    import polars
    return polars.read_parquet(path).to_dicts()


def setUpModule():
    lake.start()


class WithParquet:
    def files(self, topic="*"):
        return sorted(self.sink.glob(f"*/*-{topic}-*.parquet"))

    def lines(self, sink):
        """Numbers keep their digits, and feeds differ in their times."""
        rows = [json.loads(line, parse_float="#{}".format, parse_int="#{}".format)
                for line in self.tidemark("cat", sink).output.splitlines()]
        return sorted(json.dumps(row | {"updated": None}) for row in rows)


class PostgresTest(WithParquet, DatabaseTest):
    def catch_up_twice(self, *flags):
        """Into Parquet, and into JSON beside it."""
        twin = self.folder / "json"
        self.tidemark("run", "--source", self.database.url, "--sink", twin, "--until=now",
                      "--with=schema_change_policy=minimal", *flags)
        self.catch_up(PARQUET, *flags)
        self.assertEqual(self.lines(self.sink), self.lines(twin))

    def verify(self):
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_each_type_and_awkward_value_from_a_scan_and_from_the_log(self):
        columns = ", ".join(f'"{name}" {name}' for name in TYPES)
        self.database.query(f"""CREATE EXTENSION hstore; CREATE DOMAIN price AS numeric(5,1);
            CREATE TYPE pair AS (a int, b text); CREATE TABLE item (id int PRIMARY KEY, {columns})""")
        for first in 0, len(CASES):
            for number, (name, text, _) in enumerate(CASES, first):
                self.database.query(f'INSERT INTO item (id, "{name}") VALUES ({number}, %s)', [text])
            self.catch_up_twice()
        self.verify()
        rows = sorted(lake.parquet_rows(*self.files()), key=lambda row: row["id"])
        self.assertEqual(len(rows), 2 * len(CASES))
        for row, (name, text, value) in zip(rows, 2 * CASES):
            with self.subTest(name=name, text=text):
                fits = not isinstance(value, StandIn)
                expected = value if fits else value.value
                if name == "float8":
                    self.assertEqual(repr(row[name]), repr(expected))
                else:
                    self.assertEqual(row[name], expected)
                self.assertEqual(row["__exact__"], None if fits else {name: text})
        self.check_with_duckdb()

    def check_with_duckdb(self):
        files = f"read_parquet('{self.sink}/*/*.parquet')"
        types = {row["column_name"]: row["column_type"].replace('"', "")
                 for row in duckdb(f"FROM (DESCRIBE FROM {files})")}
        checks = []
        for number, (name, text, value) in enumerate(CASES):
            if TYPES[name][0] is not None:
                self.assertEqual(types[name], TYPES[name][0].replace('"', ""))
            column = f'"{name}"'
            if isinstance(value, StandIn):
                column, value = f"__exact__['{name}']", text
            elif name == "bytea":
                column, value = "lower(hex(bytea))", value.hex()
            elif isinstance(value, (list, dict)):
                column, value = f"to_json({column})::text", json.dumps(value, separators=(",", ":"))
            checks.append(f"(id % {len(CASES)} = {number} AND {column} = $${value}$$)")
        self.assertEqual(duckdb(f"SELECT id FROM {files} WHERE ({' OR '.join(checks)}) IS NOT TRUE"), [])

    def test_every_kind_of_change(self):
        self.database.query("""
            CREATE TABLE item (day date PRIMARY KEY, large text, "__op__" int, "Note" text, note text);
            ALTER TABLE item ALTER large SET STORAGE EXTERNAL;
            INSERT INTO item VALUES ('infinity', repeat('x', 3000000), 1, 'A', 'a'),
                ('9999-12-31', '', 2, '', '');
            CREATE TABLE bag (at time, tags int[]); ALTER TABLE bag REPLICA IDENTITY FULL;
            INSERT INTO bag VALUES ('24:00', '{1,2}'), ('24:00', '{{1}}'), (NULL, NULL);
            CREATE TABLE emptied (id int PRIMARY KEY); INSERT INTO emptied VALUES (1)""")
        self.catch_up_twice()
        self.database.query("""UPDATE item SET note = 'b';
            UPDATE item SET day = '-infinity' WHERE "__op__" = 1;
            DELETE FROM item WHERE "__op__" = 2; UPDATE bag SET at = '1:00' WHERE tags = '{{1}}';
            DELETE FROM bag WHERE tags = '{1,2}'; TRUNCATE emptied""")
        self.catch_up_twice()
        self.verify()
        moved, = [row for row in lake.parquet_rows(*self.files("item")) if row["__moved_from__"]]
        self.assertEqual(moved["__moved_from__"], {"day": date.max, "__exact__": {"day": "infinity"}})
        self.assertEqual([moved[name] for name in ("__op__", "__op___", "Note", "note_", "__unchanged__")],
                         ["upsert", 1, "A", "b", ["large"]])

    def test_diff_and_columns_that_change(self):
        self.database.query("""CREATE TABLE item (id int PRIMARY KEY, a int, b numeric(4,1));
            ALTER TABLE item REPLICA IDENTITY FULL; INSERT INTO item VALUES (1, 1, 'NaN'), (2, 2, 2)""")
        for change in ("UPDATE item SET a = 5",
                       "ALTER TABLE item RENAME a TO c; DELETE FROM item WHERE id = 2",
                       "ALTER TABLE item ALTER c TYPE int8, ADD d text DEFAULT 'x'; UPDATE item SET id = 3"):
            self.catch_up(PARQUET, "--with=diff", "--with=compression=gzip")
            self.database.query(change)
        self.catch_up(PARQUET, "--with=diff", "--with=compression=none")
        self.verify()
        self.assertIn({"id": 1, "a": 1, "b": None, "__exact__": {"b": "NaN"}},
                      [row["__before__"] for row in lake.parquet_rows(*self.files())])

    def test_a_wide_numeric_as_a_decimal_or_a_double(self):
        self.database.query("CREATE TABLE item (id numeric PRIMARY KEY);"
                            "INSERT INTO item VALUES (1.5), (0.1234567890123456789)")
        for choice, values in ("decimal", [Decimal("1.5"), None]), ("double", [1.5, 0.1234567890123456789]):
            self.sink = self.folder / choice
            self.start_feed(PARQUET, "--with=initial_scan=only", f"--with=wide_numeric={choice}").wait()
            self.assertEqual([(row["id"], row["__exact__"]) for row in lake.parquet_rows(*self.files())],
                             list(zip(values, [None, {"id": "0.1234567890123456789"}])))
            self.verify()

    def test_deltas_of_any_width_and_a_dictionary_that_is_given_up(self):
        self.database.query("""CREATE TABLE item AS SELECT n AS id,
            CASE WHEN n < 17000 THEN n ELSE hashint8extended(n, 0) >> n / 128 % 64 END AS long,
            CASE WHEN n < 17000 THEN n ELSE nullif(hashint4(n) >> n / 128 % 32, 0) END AS short,
            CASE WHEN n < 17000 THEN 'few' ELSE md5(n::text) END AS note FROM generate_series(1, 26000) n;
            ALTER TABLE item ADD PRIMARY KEY (id)""")
        self.start_feed(PARQUET, "--with=initial_scan=only").wait()
        query = "SELECT id, long, short, note FROM {} ORDER BY id"
        expected = [tuple(row) for row in self.database.query(query.format("item"))]
        path, = self.files()
        for rows in (lake.parquet_rows(path), lake.call(polars_file_rows, path),
                     duckdb(query.format(f"'{path}'"))):
            self.assertTrue([tuple(row.values())[:4] for row in rows] == expected)

    def test_sources_share_files(self):
        other = self.new_database()
        sources = f"--source=a={self.database.url}", f"--source=b={other.url}"
        for sql in "CREATE TABLE item (id int PRIMARY KEY)", "INSERT INTO item VALUES (1)":
            self.database.query(sql)
            other.query(sql)
            self.tidemark("run", *sources, "--sink", self.sink, "--until=now", "--cores=1", PARQUET)
        self.tidemark("verify", "--sink", self.sink, *sources)
        self.assertCountEqual([row["__source__"] for row in lake.parquet_rows(*self.files())], "ab")


class BucketTest(BucketMixin, WithParquet, DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = Seaweed()
        cls.addClassCleanup(cls.server.remove)
        cls.server.start()

    def test_files_reach_the_bucket(self):
        self.database.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1), (2)")
        self.feed(self.database.url, PARQUET, "--until=now").wait()
        self.sink = self.download()
        self.assertEqual([row["id"] for row in lake.parquet_rows(*self.files())], [1, 2])


class EtcdKeysTest(WithParquet, OneMemberTest):
    def test_binary_keys_and_values(self):
        self.etcd.write(put("a", b"\xff"), put(b"\xfe", "1"))
        self.catch_up(PARQUET)
        self.etcd.write(delete(b"\xfe"))
        self.catch_up(PARQUET)
        self.assertCountEqual([(row["__op__"], row.get("key_base64"), row.get("value_base64"))
                               for row in lake.parquet_rows(*self.files()) if row["__op__"] == "upsert"],
                              [("upsert", None, b"\xff"), ("upsert", b"\xfe", None)])
        self.assertIn('{"after":null,"key":[{"base64":"/g=="}]', self.tidemark("cat", self.sink).output)


class GeneratedRowsTest(WithParquet, GeneratedTest):
    def test_files_of_several_blocks_in_each_codec(self):
        self.generate("rows=10000", sink=self.folder / "json")
        expected = self.lines(self.folder / "json")
        for codec, flags in {"ZSTD": (), "GZIP": ("--with=compression=gzip",),
                             "UNCOMPRESSED": ("--with=compression=none",)}.items():
            self.sink = self.folder / codec
            files = f"'{self.sink}/*/*.parquet'"
            self.generate("rows=10000", PARQUET, *flags)
            self.assertTrue(self.lines(self.sink) == expected)
            self.assertEqual(duckdb(f"SELECT DISTINCT compression FROM parquet_metadata({files})"),
                             [{"compression": codec}])
            self.assertEqual(duckdb(f"SELECT sum(id)::int8 = 50005000 AS whole FROM {files}"),
                             [{"whole": True}])

    def test_a_damaged_file_is_an_error(self):
        self.generate("rows=3000", PARQUET, "--with=compression=none")
        path = self.files()[0]
        whole = path.read_bytes()
        for damaged in whole[:-1], whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]:
            path.write_bytes(damaged)
            self.assertIn(f"{path.name}: it is damaged", self.tidemark("cat", self.sink, status=1).log)

    def test_messages_are_refused(self):
        for sink, flags in ("-", ()), ("kafka://127.0.0.1:1", ("--state", self.folder / "state")):
            refused = self.generate("rows=1", PARQUET, *flags, sink=sink, status=2)
            self.assertIn("format=parquet is for files", failure_line(refused))
