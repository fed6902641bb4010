"""format=csv"""

import csv
import io
from collections import Counter

from tests.feed.generated import GeneratedTest, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, FAST
from tests.harness.sink import contents_of, resolved_times
from tests.sinks.readers import duckdb, files_of

EXPORT = ("--with=initial_scan=only", "--with=format=csv")
HEADER = "--with=csv_header"
TEXTS = ["\ufeffmark", None, "", " ", " padded ", "\\.", "\\N", "NULL", "#1", '"', '""', "a,b", "a\nb",
         "a\r\nb", "\r", "\n", "a\n\\.\nb", "tab\t", "back\\slash", "é😀", "'", "x" * 15 + ",",
         "x" * 16 + '"', "y" * 32, 'long "' * 30000]
TYPES = """
    CREATE TYPE pair AS (a text, b timestamptz);
    CREATE TABLE typed (id int PRIMARY KEY, n numeric, f float8, yes bool, at timestamptz, raw bytea,
                        doc json, list text[], pair pair, span interval,
                        twice int GENERATED ALWAYS AS (2 * id) STORED);
    INSERT INTO typed VALUES
        (1, 1e-30, 0.1, true, '2021-03-04 05:06:07.8+02', '\\x00ff', E'{"a":\\n"b"}', '{"a,b",NULL,""}',
         ('x "y"', 'infinity'), '1 year -3 days'),
        (2, 'NaN', '-Infinity', false, '0044-03-15 BC', '', 'null', '{}', (NULL, NULL), '0');
    INSERT INTO typed VALUES (3);
    CREATE TABLE nothing (); ALTER TABLE nothing REPLICA IDENTITY FULL;
    INSERT INTO nothing SELECT FROM generate_series(1, 2)"""
# As docs/formats.md has them.
DUCKDB_DIALECT = "delim = ',', quote = '\"', escape = '\"', allow_quoted_nulls = false"


def records(data):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True))


class CsvTest(DatabaseTest):
    def make_texts(self):
        self.database.query("CREATE TABLE lone (body text); ALTER TABLE lone REPLICA IDENTITY FULL;"
                            "INSERT INTO lone SELECT unnest(%s);"
                            'CREATE TABLE texts (body text, "an, ""id""" serial PRIMARY KEY, again text);'
                            "INSERT INTO texts (body, again) SELECT body, body FROM lone", [TEXTS + [None]])

    def assert_copy_restores(self, table, pieces, options=""):
        connection = self.database.connect()
        self.addCleanup(connection.close)
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMP TABLE restored (LIKE {table} INCLUDING GENERATED)")
        for piece in pieces:
            cursor.copy_expert(f"COPY restored FROM STDIN (FORMAT csv{options})", io.BytesIO(piece))
        found = []
        for name in (table, "restored"):
            cursor.execute(f"SELECT entire::text FROM {name} entire")
            found.append(Counter(cursor))
        self.assertTrue(found[0] and found[0] == found[1], f"{table} lacks {found[0] - found[1]!s:.300}")

    def test_copy_restores_every_table(self):
        self.make_texts()
        self.database.query(TYPES)
        self.start_feed(*EXPORT).wait()
        self.assertEqual({path.suffix for path in files_of(self.sink)}, {".csv"})
        for table in ("lone", "texts", "typed", "nothing"):
            self.assert_copy_restores(table, map(contents_of, files_of(self.sink, table)))
        self.assertTrue(contents_of(files_of(self.sink, "lone")[0])
                        .startswith('"\ufeffmark"\r\n\r\n""\r\n \r\n padded \r\n"\\."\r\n'.encode()))
        self.assertTrue(resolved_times(self.sink))
        self.assertEqual(self.database.holdings(), [])
        self.assertIn(f"ok: {2 * len(TEXTS) + 7} rows", self.tidemark("verify", "--sink", self.sink).output)

    def test_duckdb_tells_null_from_the_empty_string(self):
        self.make_texts()
        self.start_feed(*EXPORT, HEADER, "--with=compression=zstd").wait()
        for table in ("lone", "texts"):
            files = f"{self.sink}/*/*-{table}-*.csv*"
            rows = duckdb(f"FROM read_csv('{files}', header = true, {DUCKDB_DIALECT})")
            self.assertTrue(Counter(row["body"] for row in rows) == Counter(TEXTS + [None]), table)
        self.assertEqual(list(rows[0]), ["body", 'an, "id"', "again"])

    def test_each_file_has_the_header_and_cat_prints_it_once(self):
        self.make_texts()
        self.start_feed(*EXPORT, HEADER, "--with=file_size=20", "--with=compression=gzip").wait()
        files = files_of(self.sink, "texts")
        self.assertGreater(len(files), 10)
        self.assert_copy_restores("texts", map(contents_of, files), ", HEADER match")
        printed = self.tidemark("cat", self.sink, "--table", "texts").output_path.read_bytes()
        self.assert_copy_restores("texts", [printed], ", HEADER match")
        self.assertIn(f"ok: {2 * len(TEXTS) + 2} rows", self.tidemark("verify", "--sink", self.sink).output)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, status=2)

    def test_text_that_is_not_utf8_is_mended_as_in_json(self):
        self.database = self.new_database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, body text);"
                            r"INSERT INTO t VALUES (1, E'a\xe9')")
        self.start_feed(*EXPORT).wait()
        self.assertEqual(records(contents_of(files_of(self.sink)[0])), [["1", "aé"]])

    def test_an_export_that_lost_its_snapshot_is_refused(self):
        self.database.query("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2);"
                            "CREATE TABLE b (id int PRIMARY KEY);"
                            "INSERT INTO b SELECT generate_series(1, 50000)")
        flags = (*EXPORT, *FAST, "--with=scan_connections=1")
        # The second table's file passes the limit, after the scan has begun.
        self.spawn("prlimit", "--fsize=100000", BUILD / "tidemark", "run", "--source", self.database.url,
                   "--sink", self.sink, *flags).wait(1)
        self.database.query("DELETE FROM a WHERE id = 1")
        self.assertRegex(failure_line(self.start_feed(*flags).wait(1)), "lost its snapshot.*tidemark drop")
        self.assertEqual(resolved_times(self.sink), [])
        self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)
        self.assertEqual(self.database.holdings(), [])

    def test_sources_that_wait_for_their_turn_are_each_scanned_once(self):
        databases = {"eu": self.database, "us": self.new_database()}
        for database in databases.values():
            database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        self.tidemark("run", "--sink", self.sink, *EXPORT, "--with=concurrent_catch_ups=1",
                      *(f"--source={name}={database.url}" for name, database in databases.items()))
        self.assertEqual(sorted(map(contents_of, files_of(self.sink))), [b"1,eu\r\n", b"1,us\r\n"])

    def test_a_whole_export_stays_as_it_is(self):
        self.make_texts()
        self.start_feed(*EXPORT).wait()
        files = files_of(self.sink)
        self.start_feed(*EXPORT).wait()
        self.start_feed(*EXPORT, "--rescan").wait(1)
        self.assertIn("format=csv", failure_line(self.start_feed(EXPORT[0]).wait(1)))
        self.assertIn("csv_header=off", failure_line(self.start_feed(*EXPORT, HEADER).wait(1)))
        self.assertEqual(files_of(self.sink), files)


class GeneratedCsvTest(GeneratedTest):
    def export(self, *sources, status=0):
        return self.tidemark("run", "--sink", self.sink, *EXPORT, HEADER,
                             *(f"--source={name}=gen://?rows=3" for name in sources), status=status)

    def test_several_sources_add_a_column(self):
        self.export("eu", "us")
        header, *rows = records(self.tidemark("cat", self.sink).output_path.read_bytes())
        self.assertEqual((header[0], header[-1]), ("id", "__source__"))
        self.assertEqual(sorted((row[-1], row[0]) for row in rows),
                         [(name, id) for name in ("eu", "us") for id in "123"])

    def test_one_source_adds_none_and_so_stays_alone(self):
        self.export("eu")
        self.assertNotIn(b"eu\r\n", contents_of(files_of(self.sink)[0]))
        self.assertIn("one source", failure_line(self.export("eu", "us", status=1)))

    def test_verify_finds_a_broken_record(self):
        self.export("eu")
        path, = files_of(self.sink)
        data = path.read_bytes()
        for ending, fault in ((b"1,2\r\n", "number of fields"), (b'"open\r\n', "ends in the middle"),
                              (b'a"b,,,,,,\r\n', "quote"), (b",,,,,,\n", "carriage return")):
            path.write_bytes(data + ending)
            log = self.tidemark("verify", "--sink", self.sink, status=1).log
            self.assertRegex(log, f"record 5 .*{fault}")

    def test_options_that_do_not_go_together(self):
        for flags, sink, hint in ((EXPORT[1:], None, "initial_scan=only"), ((HEADER,), None, "format=csv"),
                                  ((*EXPORT, "--with=envelope=bare"), None, "envelope"),
                                  ((*EXPORT, "--with=diff"), None, "diff"), (EXPORT, "-", "tidemark cat")):
            self.assertIn(hint, failure_line(self.generate("rows=1", *flags, sink=sink, status=2)))
