"""Keys and names that differ in the database, and would be equal in the feed."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink

LATIN1, UTF8 = r"E'caf\xe9'", r"E'caf\xc3\xa9'"
# The encoding, the key's type, two keys, and what the feed shows for either.
PAIRS = [
    ("SQL_ASCII", "text", LATIN1, UTF8, "café"),
    ("SQL_ASCII", "text", UTF8, LATIN1, "café"),
    ("SQL_ASCII", "text", r"E'\xe9\xc3\xa8'", r"E'\xc3\xa9\xe8'", "éè"),
    ("SQL_ASCII", "text[]", f"ARRAY[{LATIN1}]", f"ARRAY[{UTF8}]", ["café"]),
    ("SQL_ASCII", "pair", f"ROW({UTF8}, '{{}}')", f"ROW({LATIN1}, '{{}}')", {"word": "café", "list": []}),
    ("UTF8", "int[]", "'{1}'", "'[0:0]={1}'", [1]),
    ("UTF8", "int[]", "'[-1:-1][2:3]={{1,2}}'", "'{{1,2}}'", [[1, 2]]),
    ("UTF8", "pair", "ROW('a', '{1,2}')", "ROW('a', '[0:1]={1,2}')", {"word": "a", "list": [1, 2]}),
    ("EUC_JP", "text", r"E'\xa2\xe2'", r"E'\xad\xf0'", "≒"),
    ("EUC_JP", "text", r"E'\xad\xf0'", r"E'\xa2\xe2'", "≒"),
]


class LookalikesTest(DatabaseTest):
    # Only a transaction that asks for it waits for this standby, which never comes.
    settings = {"synchronous_standby_names": "absent", "synchronous_commit": "local"}

    def use(self, encoding):
        self.database = self.new_database(f"ENCODING '{encoding}' TEMPLATE template0")
        self.sink = self.folder / self.database.name
        self.database.query("CREATE TYPE pair AS (word text, list int[])")

    def make(self, table, key_type, *keys):
        self.database.query(f"CREATE TABLE {table} (x int, key {key_type}, n int, PRIMARY KEY (x, key))")
        for n, key in enumerate(keys):
            self.database.query(f"INSERT INTO {table} VALUES (0, {key}, {n})")

    def rows(self, table="t"):
        return [(row["key"], row["n"]) for row in Sink(self.sink).tables()[None, table].keyed.values()]

    def test_a_key_is_replaced_by_its_like(self):
        for encoding in dict.fromkeys(pair[0] for pair in PAIRS):
            self.use(encoding)
            pairs = {f"t{number}": pair[1:] for number, pair in enumerate(PAIRS) if pair[0] == encoding}
            for table, (key_type, first, _, _) in pairs.items():
                self.make(table, key_type, first)
            self.catch_up()
            for table, (_, _, second, _) in pairs.items():
                self.database.script(f"INSERT INTO {table} VALUES (0, {second}, 1);"
                                     f"DELETE FROM {table} WHERE n = 0")
            self.catch_up()
            for table, pair in pairs.items():
                with self.subTest(pair):
                    self.assertEqual(self.rows(table), [(pair[-1], 1)])

    def test_a_pair_in_a_scan_is_set_aside_until_it_is_mended(self):
        long_code = ("EUC_TW", "text", r"E'\xc4\xa1'", r"E'\x8e\xa1\xc4\xa1'", "一")
        for encoding, key_type, first, second, shown in [*PAIRS[0:9:2], long_code]:
            with self.subTest(encoding=encoding, second=second):
                self.use(encoding)
                self.make("t", key_type, first, second)
                self.assertRegex(self.catch_up().log, "ends without.*\n.*t has two keys.*--exclude")
                self.database.query("DELETE FROM t WHERE n = 0")
                self.catch_up()
                self.assertEqual(self.rows(), [(shown, 1)])

    def test_a_pair_in_the_log_sets_the_table_aside_before_a_resolved(self):
        for encoding, key_type, first, second, shown in [PAIRS[0], PAIRS[1], PAIRS[5], PAIRS[8]]:
            with self.subTest(encoding=encoding, second=second):
                self.use(encoding)
                self.make("t", key_type)
                feed = self.start_feed(*FAST)
                self.wait_for_feed(feed)
                self.database.query(f"INSERT INTO t VALUES (0, {first}, 0)")
                self.wait_for_feed(feed)
                self.database.query(f"INSERT INTO t VALUES (0, {second}, 1)")
                feed.wait_until(lambda: "public.t has two keys" in feed.log, "it is set aside")
                self.wait_for_feed(feed)
                feed.stop()
                self.database.query("DELETE FROM t WHERE n = 1")
                self.catch_up()
                self.assertEqual(self.rows(), [(shown, 0)])
                for _, tables in Sink(self.sink).states():
                    self.assertFalse(any(row["n"] for t in tables.values() for row in t.keyed.values()))

    def test_a_pair_that_is_in_the_log_before_queries_see_it(self):
        encoding, key_type, first, second, _ = PAIRS[8]
        self.use(encoding)
        self.make("t", key_type, first)
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        writer = self.spawn(self.cluster.programs / "psql", "-X", self.database.url, "-c",
                            f"SET synchronous_commit = on; INSERT INTO t VALUES (0, {second}, 1)")
        feed.wait_until(lambda: self.database.query("SELECT FROM pg_stat_activity WHERE query ~ 'pg_sleep' "
                                                    "AND application_name = 'tidemark'"), "the feed waits")
        writer.wait_until(lambda: self.database.query("SELECT pg_cancel_backend(pid) FROM pg_stat_activity "
                                                      "WHERE wait_event = 'SyncRep'") or
                          writer.child.poll() is not None, "the commit ends")
        feed.wait_until(lambda: "public.t has two keys" in feed.log, "it is set aside")

    def test_keys_whose_pair_the_log_cannot_show_are_warned_of(self):
        self.use("EUC_TW")
        self.make("t", "text", r"E'\xc4\xa1'")
        self.catch_up()
        self.database.query("INSERT INTO t VALUES (0, 'plain', 1)")
        self.assertNotIn("two codes", self.catch_up().log)
        self.database.query(r"INSERT INTO t VALUES (0, E'\x8e\xa1\xc4\xa1', 2), (1, E'\xc4\xa1', 3)")
        self.assertEqual(self.catch_up().log.count("two codes in EUC_TW a key of table public.t"), 1)
        verdict = self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, status=1)
        self.assertIn("the feed and the database differ", verdict.log)

    def test_mixed_keys_without_a_pair_are_not_scanned_again(self):
        self.use("SQL_ASCII")
        self.make("t", "text", LATIN1, r"E'th\xc3\xa9'")
        self.catch_up()
        self.database.script(rf"""INSERT INTO t VALUES (1, {UTF8}, 2); UPDATE t SET n = n + 10;
            INSERT INTO t SELECT 2, n || {LATIN1}, 0 FROM generate_series(1, 200) n;
            DELETE FROM t WHERE x = 2""")
        self.assertNotIn("scanning", self.catch_up().log)
        self.assertCountEqual(self.rows(), [("café", 10), ("thé", 11), ("café", 12)])

    def test_a_bag_counts_both(self):
        self.use("SQL_ASCII")
        self.database.query("CREATE TABLE t (v text); ALTER TABLE t REPLICA IDENTITY FULL;"
                            f"INSERT INTO t VALUES ({LATIN1}), ({UTF8})")
        self.catch_up()
        self.database.query(f"INSERT INTO t VALUES ({UTF8}); DELETE FROM t WHERE v = {LATIN1}")
        self.catch_up()
        self.assertEqual([row.fields["after"] for row in Sink(self.sink).rows], [{"v": "café"}] * 3 + [None])
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_names(self):
        for encoding, statement, finding in [
                ("SQL_ASCII", r"t (id int PRIMARY KEY, caf\xe9 int, caf\xc3\xa9 int)", "two columns"),
                ("SQL_ASCII", r"caf\xe9 (id int PRIMARY KEY); CREATE TABLE caf\xc3\xa9 (id int PRIMARY KEY)",
                 "another table's"),
                ("EUC_JP", r"t (id int PRIMARY KEY, \xad\xf0 int)", "the second code")]:
            with self.subTest(statement):
                self.use(encoding)
                self.database.query(f"DO $$ BEGIN EXECUTE E'CREATE TABLE {statement}'; END $$")
                self.assertRegex(self.catch_up().log, f"it ends without .*\n.*{finding}.*rename")
                self.assertEqual(self.database.query("TABLE pg_publication_rel") != [], "another" in finding)
