"""A format that is one folder and one line in the table, and the types that sources give it."""

import gzip
from collections import namedtuple

from tests.dashboards.watched import Site
from tests.feed.generated import GeneratedTest, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, ROOT
from tests.sinks.etcd import NUMBERS, OneMemberTest, put

TRIAL = "--with=format=trial"
PLAIN, HEX, BASE64, BRACES, SPACES, PARENTHESES, ARROWS = range(7)
Column = namedtuple("Column", "id is_required type spelling values")
DEFINITIONS = """
    CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('calm');
    CREATE DOMAIN price AS numeric(9,3); CREATE DOMAIN fee AS price; CREATE DOMAIN fees AS numeric(5,1)[];
    CREATE TYPE pair AS (a numeric(4,1), b time(2)[])"""
TYPES = {
    "bool": ("boolean", PLAIN), "int2": ("integer(16)", PLAIN), "int4": ("integer(32)", PLAIN),
    "int8": ("integer(64)", PLAIN), "oid": ("unsigned(32)", PLAIN), "float4": ("float(32)", PLAIN),
    "float8": ("float(64)", PLAIN), "numeric": ("decimal", PLAIN), "numeric(10,2)": ("decimal(10,2)", PLAIN),
    "numeric(3,-2)": ("decimal(3,-2)", PLAIN), "numeric(2,1000)": ("decimal(2,1000)", PLAIN),
    "date": ("date", PLAIN), "time": ("time(6)", PLAIN), "timestamp(0)": ("timestamp", PLAIN),
    "timestamptz(3)": ("timestamptz(3)", PLAIN), "interval": ("interval(6)", PLAIN),
    "interval day to second(1)": ("interval(1)", PLAIN), "interval year": ("interval(6)", PLAIN),
    "uuid": ("uuid", PLAIN), "bytea": ("binary", HEX), "json": ("json", PLAIN), "jsonb": ("json", PLAIN),
    **{name: ("string", PLAIN) for name in ("text", "varchar(9)", "mood", "int4range", "timetz", "point")},
    "fee": ("decimal(9,3)", PLAIN), "fee[]": ("list<element decimal(9,3)>", BRACES),
    "fees": ("list<element decimal(5,1)>", BRACES), "numeric(7,2)[]": ("list<element decimal(7,2)>", BRACES),
    "int2vector": ("list<element integer(16)>", SPACES), "hstore": ("map<key string, value string>", ARROWS),
    "pair": ("struct<a decimal(4,1), b list<element time(2)>>", PARENTHESES),
}


def columns_of(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    magic, *lines = [line.split("\t") for line in data.decode().splitlines()]
    assert magic == ["TRIAL"] and len(lines) % 2 == 0
    return {name: Column(int(number), required == "1", kind, int(spelling), values)
            for values, (name, number, required, kind, spelling) in zip(lines, lines[len(lines) // 2:])}


def schema_of(path):
    return path.name.rsplit("-", 1)[1].split(".")[0]


class WithTrial:
    def start(self, *arguments, **popen):
        return self.spawn(BUILD / "tests/formats/tidemark-trial-format", *arguments, **popen)

    def files(self, topic="*", suffix=".trial"):
        return sorted(self.sink.glob(f"*/*-{topic}-*{suffix}"))


class GeneratedTrialTest(WithTrial, GeneratedTest):
    def test_the_table_has_one_more_line(self):
        lines = (BUILD / "tests/formats/table.c").read_text().splitlines()
        lines.remove("    ENTRY(trial_format) \\")
        self.assertEqual(lines, (ROOT / "dataplane/format/table.c").read_text().splitlines())

    def test_files_of_several_blocks_hold_every_row_and_end_in_a_footer(self):
        for compression, suffix in ("none", ".trial"), ("gzip", ".trial.gz"):
            self.sink = self.folder / compression
            self.generate("rows=40000", TRIAL, "--with=file_size=3MiB", f"--with=compression={compression}")
            files = [columns_of(path) for path in self.files(suffix=suffix)]
            self.assertGreater(len(files), 1)
            ids = sorted(int(value) for file in files for value in file["id"].values)
            self.assertTrue(ids == list(range(1, 40001)))
            self.assertEqual(files[0]["id"][:3], (1, True, "integer(64)"))
            self.assertEqual(files[0]["placed_at"].type, "timestamptz(6)")

    def test_what_it_counts_is_a_metric(self):
        site = Site()
        feed, _ = site.run(self, "--source", "gen://?rows=100000&rate=100", TRIAL)
        feed.wait_until(self.files, "a file is published")
        self.assertGreaterEqual(site.total("core_format_events_total", event="trial_values"), 7)

    def test_the_reading_commands_refuse_it_by_name_and_know_its_suffix(self):
        self.generate("rows=1", TRIAL)
        for command in ("cat",), ("verify", "--sink"):
            refused = self.tidemark(*command, self.sink, status=1)
            self.assertIn(f"`tidemark {command[0]}` cannot read format=trial", failure_line(refused))
            self.assertEqual(refused.output, "")
        path, = self.files()
        path.rename(path.with_suffix(".other"))
        self.assertIn("SCHEMA.ndjson, or .trial, or .csv, or .parquet, with",
                      self.tidemark("cat", self.sink).log)

    def test_its_options_are_listed_checked_and_stored(self):
        self.assertIn("format=json|trial|csv", self.tidemark("run", "--help").output)
        star = "--with=trial_null=star"
        for flags, words in (((star,), "trial_null needs format=trial"),
                             ((TRIAL, "--with=trial_null=x"), "dash|star"),
                             ((TRIAL, "--with=envelope=bare"), "envelope needs format=json")):
            self.assertIn(words, failure_line(self.generate("rows=1", *flags, status=2)))
        self.generate("rows=1", TRIAL, star)
        self.assertIn("trial_null=star", failure_line(self.generate("rows=1", TRIAL, status=1)))
        without_it = self.spawn(BUILD / "tidemark", *self.run_arguments("rows=1"))
        self.assertIn("newer tidemark", failure_line(without_it.wait(1)))


class EtcdTypesTest(WithTrial, OneMemberTest):
    def test_a_scan_and_the_watch_give_each_column_its_own_id_and_type(self):
        pairs = [put("a", "1"), put("b", b"\xff"), put(b"\xfe", "1"), put(b"\xff", b"\xff")]
        # The column without a name holds a binary key as the object that stands in a row's `key`.
        keys = ({"key": (1, True, "string", PLAIN)},
                {"key_base64": (2, True, "binary", BASE64), "": (5, False, "json", PLAIN)})
        values = {"value": (3, False, "string", PLAIN)}, {"value_base64": (4, False, "binary", BASE64)}
        numbers = {name: (number, False, "integer(64)", PLAIN) for number, name in enumerate(NUMBERS, 6)}
        for _ in "scan", "watch":
            before = self.files()
            self.etcd.write(*pairs)
            self.catch_up(TRIAL)
            self.assertCountEqual([{name: column[:4] for name, column in columns_of(path).items()}
                                   for path in self.files() if path not in before],
                                  [key | value | numbers for key in keys for value in values])


class PostgresTypesTest(WithTrial, DatabaseTest):
    def test_a_scan_and_the_log_give_the_same_types(self):
        columns = ", ".join(f'"{name}" {name}' for name in TYPES)
        self.database.query(f"""{DEFINITIONS};
            CREATE TABLE item (id int PRIMARY KEY, gone int, needed int NOT NULL DEFAULT 0, {columns});
            ALTER TABLE item DROP gone; INSERT INTO item VALUES (1)""")
        self.catch_up(TRIAL)
        self.database.query("INSERT INTO item VALUES (2)")
        self.catch_up(TRIAL)
        expected = {"id": (1, True, "integer(32)", PLAIN), "needed": (3, True, "integer(32)", PLAIN),
                    **{name: (number, False, *TYPES[name]) for number, name in enumerate(TYPES, 4)}}
        files = [columns_of(path) for path in self.files()]
        self.assertEqual([file["id"].values for file in files], [["1"], ["2"]])
        for file in files:
            self.assertEqual({name: column[:4] for name, column in file.items()}, expected)
        self.assertEqual(len({schema_of(path) for path in self.files()}), 1)

    def test_only_a_typed_name_changes_with_precision_a_domain_or_the_key(self):
        plain = "a numeric(10,2) PRIMARY KEY, b short"
        tables = {"plain": plain, "same": plain, "wider": plain.replace("10,2", "11,2"),
                  "finer": plain.replace("10,2", "10,3"), "based": plain.replace("short", "long"),
                  "keyed": "a numeric(10,2), b short PRIMARY KEY"}
        self.database.query("CREATE DOMAIN short AS int4; CREATE DOMAIN long AS int8;" + "".join(
            f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES (1, 1);"
            for name, columns in tables.items()))
        for flags, suffix, count in ((), ".ndjson", 1), ((TRIAL,), ".trial", len(tables) - 1):
            self.sink = self.folder / suffix[1:]
            self.start_feed("--with=initial_scan=only", *flags).wait()
            schemas = {name: schema_of(self.files(name, suffix)[0]) for name in tables}
            self.assertEqual((len(set(schemas.values())), schemas["same"]), (count, schemas["plain"]))

    def test_a_table_that_was_dropped_while_the_feed_was_down_ends_with_a_truncate(self):
        self.database.query("CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE item (id int PRIMARY KEY);"
                            "INSERT INTO item VALUES (1)")
        self.catch_up(TRIAL)
        self.database.query("DROP TABLE item")
        self.catch_up(TRIAL)
        self.assertEqual([columns_of(path)["id"].values for path in self.files("item")], [["1"], ["-"]])
