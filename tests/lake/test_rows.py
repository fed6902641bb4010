"""An Iceberg table has its source's rows, whatever is done to them."""

import json

from tests.feed.generated import failure_line
from tests.harness import lake
from tests.harness.program import ProgramTest, spread_over
from tests.lake.tables import (ICEBERG, OFTEN, TablesTest, files_in, metadata_of, operations_of, rows_in,
                               snapshots_of, wall_of)
from tests.sinks.etcd import OneMemberTest, delete, put

DOCUMENTS = """CREATE TABLE t (id int PRIMARY KEY, hits int, body text, notes text);
    INSERT INTO t SELECT n, 0, large(n::text), large('notes' || n) FROM generate_series(1, 60) n"""
MIXED_CHANGES = """UPDATE t SET hits = hits + 1 WHERE id % 3 = 0; DELETE FROM t WHERE id % 7 = 0;
    UPDATE t SET body = large('new' || id) WHERE id % 4 = 0; UPDATE t SET hits = hits + 1 WHERE id % 2 = 0;
    INSERT INTO t SELECT n, 0, large(n::text), large('x') FROM generate_series(100, 120) n;
    UPDATE t SET id = id + 1000 WHERE id % 5 = 0;
    INSERT INTO t SELECT n, -1, 'again' FROM generate_series(5, 60, 5) n ON CONFLICT DO NOTHING;
    UPDATE t SET id = id + 1000 WHERE id > 1000 AND id % 10 = 0 AND id < 2000"""


class RowsTest(TablesTest):
    def change_documents(self, *flags):
        self.step(DOCUMENTS, *flags)
        self.assertNotIn("scanning", self.step(MIXED_CHANGES, *flags).log)
        self.step("UPDATE t SET id = -id WHERE hits = 1; UPDATE t SET hits = 9 WHERE id < 0", *flags)
        self.step("DELETE FROM t WHERE id = 101", *flags)
        self.check_table(reader="polars")
        return lake.table_files(self.table())

    def test_large_values_are_filled_in_and_deletes_are_by_position(self):
        files = self.change_documents(*spread_over(2))
        self.assertEqual({file["content"] for file in files}, {0, 1})
        self.assertEqual(metadata_of(self.table())["format-version"], 2)

    def test_deletion_vectors(self):
        files = self.change_documents("--with", "deletes=vectors")
        self.assertEqual({file["file_format"] for file in files if file["content"] == 1}, {"PUFFIN"})

    def test_a_batch_for_each_change(self):
        self.change_documents("--cores", "1", "--with", "table_memory=1KiB")

    def test_a_key_that_no_type_can_hold_and_an_array_that_stays_exact(self):
        self.database.script("""CREATE TABLE t (day date PRIMARY KEY, hits int, grid text[]);
            INSERT INTO t VALUES ('infinity', 0, ARRAY[[large('a')], [large('b')]]), ('9999-12-31', 0, NULL),
                ('10000-01-01', 0, NULL)""")
        self.catch_up()
        self.database.script("""UPDATE t SET hits = 1 WHERE day = 'infinity';
            DELETE FROM t WHERE day = '10000-01-01'; ALTER TABLE t RENAME grid TO cells""")
        self.catch_up()
        self.database.script("ALTER TABLE t RENAME cells TO squares")
        self.catch_up()
        grid = self.database.value("SELECT squares::text FROM t WHERE hits = 1")
        self.assertEqual({row["hits"]: row["__exact__"] for row in lake.table_rows(self.table())},
                         {0: None, 1: {"day": "infinity", "squares": grid}})

    def test_a_table_without_a_key(self):
        self.step("""CREATE TABLE t (a int, b text); ALTER TABLE t REPLICA IDENTITY FULL;
            INSERT INTO t SELECT n % 5, CASE n % 3 WHEN 0 THEN large('x') WHEN 1 THEN '' END
            FROM generate_series(1, 300) n""")
        some = "ctid IN (SELECT ctid FROM t WHERE a = {} LIMIT 7)"
        for memory in ("256MiB", "8KiB"):
            self.step(f"""DELETE FROM t WHERE {some.format(1)}; UPDATE t SET a = 3 WHERE {some.format(2)};
                INSERT INTO t VALUES (9), (9), (9);
                DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t WHERE a = 9)""",
                      "--with", f"table_memory={memory}")

    def test_truncates(self):
        self.step(DOCUMENTS)
        self.step("""UPDATE t SET hits = 1; TRUNCATE t; INSERT INTO t VALUES (1), (2);
            DELETE FROM t WHERE id = 2""")
        self.step("TRUNCATE t")
        self.assertEqual(lake.table_files(self.table()), [])

    def test_tables_that_are_empty_dropped_or_renamed(self):
        self.step('''CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE gone (id int PRIMARY KEY);
            INSERT INTO gone VALUES (1); CREATE TABLE old (id int PRIMARY KEY); INSERT INTO old VALUES (2)''')
        self.step("DROP TABLE gone; ALTER TABLE old RENAME TO young; CREATE TABLE late (a text PRIMARY KEY)",
                  table="young")
        for name in ("t", "gone", "old", "late"):
            self.assertEqual(lake.table_rows(self.table(name)), [])
        self.assertEqual([table["table"] for table in self.cut()["tables"]], ["late", "t", "young"])
        self.step("CREATE TABLE gone (name text PRIMARY KEY); INSERT INTO gone VALUES ('back')", table="gone")

    def test_a_schema_with_the_name_of_the_cut(self):
        self.database.script('''CREATE SCHEMA "cut.json"; CREATE TABLE "cut.json".t (id int PRIMARY KEY);
            INSERT INTO "cut.json".t VALUES (1)''')
        self.catch_up()
        self.check_rows(lake.table_rows(self.sink / "cut~2Ejson/t"), [{"id": 1}])
        self.assertEqual([table["schema"] for table in self.cut()["tables"]], ["cut.json"])

    def test_a_rescan_never_shows_half_a_table(self):
        self.step("""CREATE TABLE t (id int PRIMARY KEY, note text);
            INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 6000) n""")
        small_chunks = (*OFTEN, "--with", "file_size=16KiB", "--with", "spool_size=128KiB")
        self.step("UPDATE t SET note = 'x' WHERE id = 1", *small_chunks, "--rescan-table", "t")
        self.step("ALTER TABLE t ADD flag bool DEFAULT true", *small_chunks)
        for rows in self.each_snapshot():
            self.assertEqual(len(rows), 6000)
            self.assertEqual(len({row.get("flag") for row in rows}), 1)

    def test_a_scan_and_a_transaction_of_many_spools(self):
        fill = "INSERT INTO t SELECT n, md5(n::text) || md5((-n)::text) FROM generate_series({}, {}) n"
        flags = ("--with", "spool_size=64KiB", "--with", "file_size=64KiB", "--with", "table_memory=1MiB")
        self.step(f"CREATE TABLE t (id int PRIMARY KEY, note text); {fill.format(1, 25000)}", *flags)
        self.assertGreater(sum(path.stat().st_size for path in self.table().glob("data/*")), 10 * 64 << 10)
        self.step(f"BEGIN; {fill.format(25001, 50000)}; DELETE FROM t WHERE id % 9 = 0; COMMIT", *flags)
        self.assertEqual(len([each for each in operations_of(self.table()) if each != "replace"]), 2)
        self.assertEqual(sorted(path.name for path in (self.sink / ".tidemark/tables").iterdir()),
                         ["columns", "journal"])

    def test_an_idle_table_writes_nothing(self):
        self.step(f"{DOCUMENTS}; CREATE TABLE busy (id int PRIMARY KEY)")
        before = files_in(self.table())
        feed = self.start_feed(*OFTEN)
        for number in range(3):
            self.await_snapshot(feed, f"INSERT INTO busy VALUES ({number})", "busy")
        feed.stop()
        self.assertEqual(files_in(self.table()), before)
        cut = (self.sink / "cut.json").stat().st_mtime_ns
        self.catch_up()
        self.assertEqual((self.sink / "cut.json").stat().st_mtime_ns, cut)

    def test_until_a_time_stops_between_transactions(self):
        self.step("CREATE TABLE t (id int PRIMARY KEY)")
        self.database.query("INSERT INTO t VALUES (1), (2)")
        end = self.database.now_ns()
        self.database.query("INSERT INTO t VALUES (3)")
        self.start_feed("--until", f"{end}.0000000000").wait()
        self.check_rows(lake.table_rows(self.table()), [{"id": 1}, {"id": 2}])
        self.assertLessEqual(wall_of(snapshots_of(self.table())[-1]), end)

    def test_an_export(self):
        self.database.script(DOCUMENTS)
        self.start_feed("--with", "initial_scan=only").wait()
        self.check_table()
        self.assertEqual(self.database.holdings(), [])

    def test_shards_share_a_table(self):
        shards = {"eu": self.database, "us": self.new_database()}
        command = ["run", "--sink", self.sink, "--until", "now", *ICEBERG,
                   *(f"--source={name}={shard.url}" for name, shard in shards.items())]

        def step(**scripts):
            for name, sql in scripts.items():
                shards[name].script(sql)
            self.tidemark(*command)
            for reader in lake.TABLE_READERS:
                rows = lake.table_rows(self.table(), reader)
                for name, shard in shards.items():
                    self.check_rows([row for row in rows if row["__source__"] == name], rows_in(shard, "t"))
        table = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 20), 0"
        step(eu=table, us=table)
        step(eu="UPDATE t SET n = 1 WHERE id < 9", us="DELETE FROM t WHERE id % 2 = 0")
        step(us="TRUNCATE t; INSERT INTO t VALUES (3, 3)")
        spec, = metadata_of(self.table())["partition-specs"]
        self.assertEqual([field["transform"] for field in spec["fields"]], ["identity"])


class EtcdTest(OneMemberTest):
    def test_keys_and_values_that_are_text_or_not(self):
        def rows():
            self.catch_up(*ICEBERG)
            return sorted((row["key_base64"] or row["key"].encode(),
                           row["value_base64"] or row["value"].encode())
                          for row in lake.table_rows(next(self.sink.glob("public/*"))))
        self.assertEqual(rows(), [])
        lookalike = json.dumps({"base64": "/w=="}, separators=(",", ":")).encode()
        self.etcd.write(put("a", "1"), put(b"\xff", "2"), put(lookalike, "3"), put("gone", "4"))
        self.assertEqual(len(rows()), 4)
        self.etcd.write(put("a", b"\xfe"), put(b"\xff", b"\xfd"), delete("gone"))
        self.assertEqual(rows(), [(b"a", b"\xfe"), (lookalike, b"3"), (b"\xff", b"\xfd")])


class GeneratedTest(ProgramTest):
    def generate(self, *flags, status=0, sink=None):
        return self.tidemark("run", "--source", "gen://?rows=5000", "--sink", sink or self.sink, *flags,
                             status=status)

    def test_each_row_once(self):
        for _ in range(2):
            self.generate(*ICEBERG)
            rows = lake.table_rows(self.sink / "public/orders")
            self.assertTrue(sorted(row["id"] for row in rows) == list(range(1, 5001)))
        self.assertEqual(sorted(path.name for path in self.sink.iterdir()),
                         [".tidemark", "cut.json", "public"])

    def test_what_could_not_give_a_right_table_is_refused(self):
        for flags, words in [((*ICEBERG, "--with", "initial_scan=no"), "needs all its rows"),
                             ((*ICEBERG, "--with", "cursor=2030-01-01T00:00:00Z"), "needs all its rows"),
                             ((*ICEBERG, "--with", "schema_change_policy=nobackfill"), "wrong rows"),
                             (("--with", "snapshot_interval=1s"), "needs format=iceberg")]:
            self.assertIn(words, failure_line(self.generate(*flags, status=2)))
        self.generate(*ICEBERG, sink="-", status=2)
        self.assertFalse(self.sink.exists())

    def test_a_sink_keeps_its_format(self):
        self.generate(*ICEBERG)
        self.assertIn("format=iceberg", failure_line(self.generate(status=1)))
        self.generate(sink=self.folder / "lines")
        refused = self.generate(*ICEBERG, sink=self.folder / "lines", status=1)
        self.assertIn("another form", failure_line(refused))
