"""tidemark verify --source, against real databases."""

import json
import re
import shutil

from tests.harness.database import DatabaseTest, newest_programs
from tests.harness.program import BUILD, FAST, spread_over
from tests.harness.sink import Sink, published_files, resolved_times
from tests.reader.samples import SCHEMA, churn

VALUES = r"""
    CREATE DOMAIN moment AS timestamptz;
    CREATE DOMAIN moments AS moment[];
    CREATE TYPE visit AS (note text, at moment, raw json, others timestamptz[]);
    CREATE TABLE odd (at timestamptz, n int, whole text, raw json, big numeric, f float8, visits visit[],
        nested moments[], during tstzrange, twice int GENERATED ALWAYS AS (n * 2) STORED,
        PRIMARY KEY (n, at));
    CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE parent (id int PRIMARY KEY, code int NOT NULL, UNIQUE (code) INCLUDE (id));
    ALTER TABLE parent REPLICA IDENTITY USING INDEX parent_code_id_key;
    CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
    CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
    ALTER TABLE deferred REPLICA IDENTITY FULL;
    CREATE PROCEDURE fill(n int) LANGUAGE sql AS $$
        INSERT INTO odd VALUES ('0044-03-15 12:00+00 BC', n, '2020-01-01T00:00:00+00:00',
            E'{"a": 1,\n "a": "\\u0000 2020-01-01T00:00:00+00:00", "e": 1E+400}',
            repeat('12345', 900)::numeric, 'NaN',
            ARRAY[[('2020-01-01T00:00:00+00:00', now(), '["2020-01-01T00:00:00+00:00"]',
            ARRAY[now(), 'infinity', NULL])::visit]], ARRAY[ARRAY[now()::moment]::moments],
            tstzrange(now(), NULL));
        INSERT INTO parts VALUES (n); INSERT INTO parent VALUES (n, -n); INSERT INTO child VALUES (n, n);
        INSERT INTO deferred VALUES (n) $$;
    CALL fill(1);
"""


class VerifyTest(DatabaseTest):
    def verify(self, *flags, status=0):
        return self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, *flags,
                             status=status)

    def feed(self, first, second, *flags):
        for script in (first, second):
            self.database.script(script)
            self.catch_up(*FAST, *flags)

    def rewrite(self, old, new):
        paths = [path for path in published_files(self.sink) if old in path.read_text()]
        self.assertTrue(paths, old)
        paths[-1].write_text(paths[-1].read_text().replace(old, new))


class ValuesTest(VerifyTest):
    def test_values_and_kinds_of_table(self):
        self.feed(VALUES, "CALL fill(2)")
        self.assertIn("10 rows of 5 tables equal the database", self.verify().output)
        self.rewrite('12345,"f"', '12346,"f"')
        self.rewrite('"a": 1,', '"a": 2,')
        self.rewrite('"whole":"2020-01-01T00:00:00+00:00"', '"whole":"2020-01-01T00:00:00Z"')
        self.assertIn('table odd, key [2,"0044-03-15T12:00:00Z BC"]: differs in whole, raw, big\n',
                      self.verify(status=1).log)


class NewestValuesTest(ValuesTest):
    programs = staticmethod(newest_programs)


class CompareTest(VerifyTest):
    def test_unchanged_values_through_key_changes(self):
        self.feed(SCHEMA, churn(1, 600), *spread_over(2))
        rows = [row.fields for row in self.check().of("orders")]
        self.assertGreater(sum("moved_from" in fields and "unchanged" in fields for fields in rows), 30)
        self.assertIn("of 2 tables equal the database", self.verify().output)

    def test_a_wrong_value_is_traced_through_key_changes(self):
        self.feed(SCHEMA, """
            UPDATE orders SET id = 101 WHERE id = 1; UPDATE orders SET note = '' WHERE id = 101;
            UPDATE orders SET id = 1 WHERE id = 2; UPDATE orders SET id = 102 WHERE id = 101""")
        self.verify()
        self.rewrite('"body":"' + self.database.value("SELECT md5('1')"), '"body":"')
        log = self.verify(status=1).log
        self.assertIn("table orders, key [102]: differs in body\n", log)
        self.assertIn("differ in 1 row\n", log)

    def test_each_kind_of_difference_is_named(self):
        self.feed(SCHEMA, "")
        self.database.script("""DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (77);
            UPDATE orders SET note = NULL, total = total + 1e-30 WHERE id = 2;
            INSERT INTO events VALUES ('scanned', 0)""")
        log = self.verify(status=1).log
        for phrase in ("table orders, key [1]: not in the database\n", "key [77]: missing from the feed\n",
                       "key [2]: differs in note, total\n", "table orders: 3 rows differ\n",
                       'events, row {"kind":"scanned","amount":0}: the feed has 4 of it, the database 5',
                       "differ in 4 rows", "any write since then shows as a difference"):
            self.assertIn(phrase, log)
        self.assertNotIn("has changed since", log)
        self.assertNotIn("orders", self.verify("--exclude", "orders", status=1).log)
        self.assertNotIn("events", self.verify("--table", "orders", status=1).log)

    def test_rows_above_the_last_resolved_are_not_replayed_but_explain(self):
        self.feed(SCHEMA, "")
        earlier = set(published_files(self.sink))
        self.database.script("UPDATE orders SET note = 'late' WHERE id = 3; TRUNCATE events")
        self.catch_up()
        self.verify()
        for path in set(published_files(self.sink)) - earlier:
            if path.suffix == ".RESOLVED":
                path.unlink()
        log = self.verify(status=1).log
        self.assertIn("key [3]: differs in note; it changed after the last RESOLVED", log)
        self.assertIn("has changed since the last RESOLVED: later rows in the sink touch 4 ", log)
        for path in self.sink.rglob("*.RESOLVED"):
            path.unlink()
        self.assertIn("no RESOLVED file", self.verify(status=1).log)

    def test_compares_the_tables_that_the_feed_takes(self):
        self.feed(SCHEMA + "CREATE TABLE secret (id int PRIMARY KEY); INSERT INTO secret VALUES (1)", "",
                  "--exclude", "secret")
        self.assertIn("does not take them: secret\n", self.verify().log)
        self.assertIn("table secret, key [1]: missing", self.verify("--table", "secret", status=1).log)
        self.catch_up("--table", "orders")
        self.database.script("DROP TABLE events")
        self.assertIn("40 rows of 1 tables", self.verify().output)
        shutil.rmtree(self.sink / ".tidemark")
        log = self.verify(status=1).log
        self.assertIn("table secret: 1 row differs", log)
        self.assertIn("table events: 3 rows differ; the database has no such table", log)

    def test_a_dropped_table_must_be_emptied(self):
        self.feed(SCHEMA, "DROP TABLE events; ALTER TABLE orders ADD flag bool DEFAULT true")
        self.assertIn("40 rows of 1 tables", self.verify().output)
        Sink(self.sink).of("events")[-1].file.unlink()
        self.assertIn("the database has no such table", self.verify(status=1).log)

    def test_several_sources(self):
        other = self.new_database()
        sources = (f"--source=eu={self.database.url}", f"--source=us={other.url}")
        for scripts in ((SCHEMA, SCHEMA), (churn(1, 50), "TRUNCATE orders;" + churn(2, 100))):
            self.database.script(scripts[0])
            other.script(scripts[1])
            self.tidemark("run", "--sink", self.sink, *sources, "--until", "now", *FAST)
        verify = ("verify", "--sink", self.sink)
        self.assertIn("of 4 tables equal", self.tidemark(*verify, *sources).output)
        self.assertIn('source "us"', self.tidemark(*verify, sources[0]).log)
        self.assertIn("table orders of source us", self.tidemark(*verify, f"--source=us={self.database.url}",
                                                                 status=1).log)
        self.assertIn("--source eu=URL --source us=URL", self.verify(status=2).log)

    def test_long_and_odd_names(self):
        schema, table = '"' + "-" * 63 + '"', '"' + "%s'" * 21 + 'cut off"'
        quiet = "SET client_min_messages = warning;"
        self.feed(f'{quiet} CREATE SCHEMA {schema}; CREATE TABLE {schema}.{table} ("a""b" int PRIMARY KEY)',
                  f"{quiet} INSERT INTO {schema}.{table} VALUES (5)")
        self.assertTrue(any(re.search("~[0-9a-f]{16}-", path.name) for path in published_files(self.sink)))
        for name in (f"{schema}.{table}", table):
            self.assertEqual(json.loads(self.tidemark("cat", self.sink, "--table", name).output)["key"], [5])
            self.assertIn("1 rows of 1 tables", self.verify("--table", name).output)

    def test_bytes_that_are_not_utf8(self):
        self.database = self.new_database("ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
        self.feed(r"CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES (E'a\xff\xc3\xa9\xc3')",
                  r"INSERT INTO t VALUES (E'\xe9b')")
        self.assertIn("2 rows of 1 tables", self.verify().output)

    def test_beside_the_feed_as_a_role_that_can_only_select(self):
        self.database.script(SCHEMA + "CREATE ROLE auditor LOGIN; GRANT SELECT ON orders TO auditor")
        feed = self.start_feed(*FAST)
        feed.wait_until(lambda: resolved_times(self.sink), "the scan is whole")
        url = self.database.url + ("&" if "?" in self.database.url else "?") + "user=auditor"
        verify = ("verify", "--sink", self.sink, "--source", url)
        self.assertIn("40 rows of 1 tables", self.tidemark(*verify, "--exclude", "events").output)
        self.assertRegex(self.tidemark(*verify, status=1).log, "cannot read events.*permission denied")
        feed.stop()

    def peak_of(self, *arguments):
        """The greatest resident size in bytes, and the output."""
        process = self.spawn("/usr/bin/time", "--format=%M", BUILD / "tidemark", *arguments).wait()
        return int(process.log.split()[-1]) * 1024, process.output

    def test_memory_does_not_grow_with_the_sink(self):
        if b"__asan_init" in (BUILD / "tidemark").read_bytes():
            self.skipTest("the sanitizer's heap keeps what is freed")
        fill = "INSERT INTO wide SELECT n, md5(n::text), repeat('x', 100) FROM generate_series({}, {}) n;"
        self.feed("CREATE TABLE wide (id int PRIMARY KEY, a text, b text);" + fill.format(1, 100), "")
        verify = ("verify", "--sink", self.sink, "--source", self.database.url, "--memory", "2MiB")
        small, _ = self.peak_of(*verify)
        self.database.script(fill.format(101, 500000))
        self.catch_up()
        large, output = self.peak_of(*verify)
        self.assertIn("500000 rows of 1 tables equal", output)
        self.assertGreater(sum(path.stat().st_size for path in published_files(self.sink)), 100e6)
        self.assertLess(large - small, 12e6)
        large, output = self.peak_of("cat", self.sink, "--current", "--table", "wide", "--memory", "2MiB")
        self.assertEqual(output.count("\n"), 500000)
        self.assertLess(large - small, 12e6)
