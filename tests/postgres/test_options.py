"""The options that decide which rows a feed takes."""

import re

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, resolved_times, database_contents, topic_of
from tests.postgres.cases import LARGE_SQL, TRUNCATE, without_time


class OptionsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old')")

    def keys(self, topic="t"):
        return [row.fields["key"] for row in Sink(self.sink).of(topic)]

    def insert(self, key):
        self.database.query("INSERT INTO t VALUES (%s)", [key])

    def published(self):
        return [name for name,
                in self.database.query("SELECT tablename FROM pg_publication_tables ORDER BY 1")]

    def test_no_initial_scan(self):
        self.catch_up("--with", "initial_scan=no")
        self.insert(2)
        self.catch_up("--with", "initial_scan=no")
        self.assertEqual(self.keys(), [[2]])

    def test_export(self):
        export = ("--with", "initial_scan=only")
        self.start_feed(*export).wait()
        files = self.check().files
        self.assertEqual(files[-1].suffix, ".RESOLVED")
        self.assertEqual(self.database.holdings(), [])
        self.insert(2)
        self.start_feed(*export).wait()
        self.assertEqual((self.keys(), self.database.holdings()), ([[1]], []))

    def test_cursor_in_the_past_is_refused(self):
        log = self.catch_up("--with", f"cursor={self.database.now_ns()}.0000000000", status=1).log
        self.assertIn("too old", log)
        self.assertEqual(self.database.holdings(), [])

    def test_cursor_leaves_out_earlier_changes(self):
        for lead_s in (2, 10, 60):  # until the feed starts in time
            self.sink = self.folder / str(lead_s)
            cursor = self.database.now_ns() + lead_s * 10**9
            feed = self.start_feed(*FAST, "--with", f"cursor={cursor}.0000000000")
            feed.wait_until(lambda: feed.child.poll() is not None or self.database.query(
                "SELECT FROM pg_stat_replication WHERE state = 'streaming'"), "it streams")
            self.insert(-lead_s)
            if self.database.now_ns() < cursor:
                break
            feed.discard()
        feed.wait_until(lambda: self.database.now_ns() > cursor, "the cursor has passed")
        self.insert(2)
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(self.keys(), [[2]])
        self.assertGreaterEqual(Sink(self.sink).resolved[0], (cursor, 0))

    def test_a_source_can_join_a_feed_that_is_past_its_cursor(self):
        def run(*names):
            sources = [f"--source={name}={self.database.url}" for name in names]
            return self.start("run", *sources, "--sink", self.sink, *FAST,
                              f"--with=cursor={cursor}.0000000000")

        for lead_s in (1, 10, 60):  # until the feed starts in time
            self.sink = self.folder / str(lead_s)
            cursor = self.database.now_ns() + lead_s * 10**9
            feed = run("first")
            if feed.wait_until(lambda: feed.child.poll() is not None or resolved_times(self.sink),
                               "the cursor has passed") is not True:
                break
        feed.stop()
        feed = run("first", "second")
        self.wait_for_feed(feed)
        self.insert(2)
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(sorted((row.source, *row.fields["key"]) for row in Sink(self.sink).rows),
                         [("first", 2), ("second", 2)])

    def test_end_time_and_until(self):
        self.catch_up()
        for key, flag in ((2, "--with=end_time="), (4, "--until=")):
            self.insert(key)
            end = self.database.now_ns()
            self.insert(key + 1)
            self.start_feed(f"{flag}{end}.0000000000").wait()
            self.assertEqual(self.keys(), [[n] for n in range(1, key + 1)])
            self.assertEqual(Sink(self.sink).resolved[-1], (end, 0))
        end = self.database.now_ns() + 10**9
        self.start_feed("--until", f"{end}.0000000000").wait()
        self.assertEqual(self.check().resolved[-1], (end, 0))

    def test_diff(self):
        self.database.query(f"{LARGE_SQL}; ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET v = large('x')")
        large = self.database.value("SELECT v FROM t")
        self.catch_up("--with", "diff")
        self.database.query("UPDATE t SET id = 2; UPDATE t SET v = NULL; DELETE FROM t; TRUNCATE t")
        self.catch_up("--with", "diff")
        first, moved, emptied = {"id": 1, "v": large}, {"id": 2, "v": large}, {"id": 2, "v": None}
        self.assertEqual(list(map(without_time, self.check().rows)), [
            {"before": None, "after": first, "key": [1]}, {"before": first, "after": None, "key": [1]},
            {"before": first, "after": moved, "key": [2], "moved_from": [1]},
            {"before": moved, "after": emptied, "key": [2]}, {"before": emptied, "after": None, "key": [2]},
            TRUNCATE])

    def test_diff_scans_where_the_log_lacks_an_old_row(self):
        self.database.query("""CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
            ALTER TABLE p REPLICA IDENTITY FULL; ALTER TABLE t REPLICA IDENTITY FULL""")
        for number, sql in enumerate([
                "ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t; ALTER TABLE t REPLICA IDENTITY FULL",
                "CREATE TABLE leaf PARTITION OF p DEFAULT; INSERT INTO p VALUES (1, 'not null'); "
                "DELETE FROM p; "
                "ALTER TABLE leaf REPLICA IDENTITY FULL"]):
            self.sink = self.folder / str(number)
            self.catch_up("--with", "diff")
            self.database.script(sql)
            self.assertIn("scanning table", self.catch_up("--with", "diff").log)
            self.assertFalse([row for row in self.check().rows
                              if row.fields["key"] and not row.fields["after"]])

    def test_max_row_size(self):
        for key in (41, 42):  # in a scan, and then in the log
            self.database.query("INSERT INTO t VALUES (%s, repeat(E'x\\n', 1000000))", [key])
            log = self.catch_up("--with", "max_row_size=1MiB", status=1).log
            self.assertIn(f"a row of t with key [{key}]", log)
            self.catch_up("--with", "max_row_size=2MiB")
            self.check()

    def test_nobackfill(self):
        policy = ("--with", "schema_change_policy=nobackfill")
        self.catch_up(*policy)
        self.database.script("ALTER TABLE t ADD x int DEFAULT 5; INSERT INTO t VALUES (2)")
        self.assertIn("public.t changed with nothing in the log", self.catch_up(*policy).log)
        self.catch_up()
        self.assertEqual([row.fields["after"] for row in Sink(self.sink).rows],
                         [{"id": 1, "v": "old"}, {"id": 2, "v": None, "x": 5}])

    def test_stop(self):
        policy = ("--with", "schema_change_policy=stop")
        self.catch_up(*policy)
        self.database.script("TRUNCATE t; VACUUM FULL t; CREATE TABLE later (id int PRIMARY KEY)")
        self.catch_up(*policy)
        for key, sql in ((2, "ALTER TABLE t ADD x int"),
                         (3, "ALTER TABLE t DROP x; INSERT INTO t VALUES (9)")):
            self.insert(key)
            self.database.script(sql)
            for _ in range(2):
                self.assertRegex(self.catch_up(*policy, status=1).log, "public.t changed.*policy=backfill")
                self.assertEqual(self.keys()[-1], [key])
            self.catch_up()
            self.check()

    def test_other_tables_at_a_restart(self):
        self.database.query('CREATE SCHEMA s; CREATE TABLE s."U" (id int PRIMARY KEY); '
                            'INSERT INTO s."U" VALUES (7)')
        self.catch_up("--table", "T")
        self.assertEqual((self.published(), self.keys("s.U")), (["t"], []))
        self.insert(2)
        self.catch_up("--table", 's."U"')
        self.assertEqual((self.published(), self.keys(), self.keys("s.U")), (["U"], [[1]], [[7]]))
        self.database.query("DELETE FROM t WHERE id = 1")
        self.catch_up()
        self.check()
        self.assertEqual((self.keys(), self.keys("s.U")), ([[1], None, [2]], [[7]]))
        self.catch_up("--exclude", "t")
        self.assertEqual(self.published(), ["U"])

    def test_a_named_table_is_dropped_and_made_again(self):
        self.catch_up("--table", "t")
        self.database.query("ALTER TABLE t RENAME TO away")
        self.catch_up("--table", "t")
        self.assertEqual((self.keys(), self.published()), ([[1], None], []))
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (5)")
        self.catch_up("--table", "t")
        self.assertEqual((self.keys(), self.keys("away")), ([[1], None, [5]], []))

    def test_long_names_are_cut(self):
        schema, tables = "." * 63, ["é" + "-" * 60 + last for last in "ab"]
        self.database.query(f'CREATE SCHEMA "{schema}";' + "".join(
            f'CREATE TABLE "{schema}"."{table}" (id text PRIMARY KEY); INSERT INTO "{schema}"."{table}" '
            f"VALUES ('{table[-1]}');" for table in tables) + "DROP TABLE t")
        self.catch_up()
        sink = Sink(self.sink)
        self.assertCountEqual([table.contents() for table in sink.tables().values()],
                              database_contents(self.database.url).values())
        for row in sink.rows:
            self.assertIn(len(row.file.name.encode()), range(250, 256))
            self.assertTrue(topic_of(schema,
                                     tables[0]).startswith(re.fullmatch("(.*)~[0-9a-f]{16}", row.topic)[1]))
