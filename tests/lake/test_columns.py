"""Columns change in place, by field id."""

from decimal import Decimal

from tests.harness import lake
from tests.lake.tables import ICEBERG, OFTEN, TablesTest, fields_of

TABLE = """CREATE TABLE t (id int PRIMARY KEY, n int, note text);
    INSERT INTO t SELECT n, n, large(n::text) FROM generate_series(1, 30) n"""


class ColumnsTest(TablesTest):
    def data_files(self):
        return {file["file_path"] for file in lake.table_files(self.table()) if file["content"] == 0}

    def test_added_renamed_and_dropped_with_no_scan_and_no_row(self):
        self.step(TABLE)
        before, files = fields_of(self.table()), self.data_files()
        for sql in ("ADD extra text", "RENAME note TO remark", "DROP n"):
            self.assertNotIn("scanning", self.step(f"ALTER TABLE t {sql}").log)
        after = fields_of(self.table())
        self.assertEqual(list(after), ["id", "remark", "extra"])
        self.assertEqual(after["remark"], before["note"])
        self.assertEqual(self.data_files(), files)
        self.step("ALTER TABLE t ADD n int")
        self.assertGreater(fields_of(self.table())["n"][0], after["extra"][0])

    def test_rows_between_the_steps_of_a_migration(self):
        self.step(TABLE)
        feed = self.step("""UPDATE t SET n = -1 WHERE id < 9; ALTER TABLE t ADD extra int;
            UPDATE t SET extra = id WHERE id % 2 = 0; ALTER TABLE t RENAME note TO remark;
            UPDATE t SET n = 0 WHERE id % 3 = 0""")
        self.assertNotIn("scanning", feed.log)
        self.step("""ALTER TABLE t RENAME id TO k; DELETE FROM t WHERE k = 4; ALTER TABLE t RENAME k TO code;
            DELETE FROM t WHERE code = 5""")

    def test_no_snapshot_lies_between_a_default_and_its_backfill(self):
        self.step(TABLE)
        feed = self.start_feed(*OFTEN)
        self.await_snapshot(feed, "UPDATE t SET n = 0 WHERE id = 1")
        self.await_snapshot(feed, """ALTER TABLE t ADD flag bool DEFAULT true;
            UPDATE t SET n = 77 WHERE id = 2""")
        feed.stop()
        self.check_table()
        for rows in self.each_snapshot():
            has_update = any(row["n"] == 77 for row in rows)
            self.assertEqual({row.get("flag") for row in rows}, {True if has_update else None})

    def test_widened_or_retyped(self):
        self.step(TABLE)
        before = fields_of(self.table())
        self.step("ALTER TABLE t ALTER n TYPE int8, ALTER id TYPE int8; UPDATE t SET n = 1e12 WHERE id = 1")
        self.assertEqual(fields_of(self.table())["n"], (before["n"][0], "long"))
        self.step("UPDATE t SET n = 5 WHERE id = 2; ALTER TABLE t ALTER n TYPE text")
        self.assertNotEqual(fields_of(self.table())["n"][0], before["n"][0])

    def test_a_decimal_grows_with_no_rewrite(self):
        def step(sql):
            self.database.script(sql)
            self.catch_up()
            first, second = (sorted((row["id"], row["price"]) for row in lake.table_rows(self.table(), each))
                             for each in lake.TABLE_READERS)
            self.assertEqual(first, second)
            return first
        step("""CREATE TABLE t (id numeric(4) PRIMARY KEY, price numeric(5, 2));
            INSERT INTO t VALUES (1, 1.5), (2, 2), (3, 3)""")
        field = fields_of(self.table())["price"][0]
        self.assertEqual(step("""DELETE FROM t WHERE id = 3; ALTER TABLE t ALTER price TYPE numeric(30, 2),
            ALTER id TYPE numeric(20); UPDATE t SET price = 1e20 WHERE id = 2"""),
                         [(1, Decimal("1.5")), (2, Decimal(10**20))])
        self.assertEqual(fields_of(self.table())["price"], (field, "decimal(30, 2)"))
        self.assertEqual(step("ALTER TABLE t ALTER price TYPE numeric"), [(1, "1.50"), (2, f"{10**20}.00")])
        self.assertEqual(step("DELETE FROM t WHERE id = 2; ALTER TABLE t ALTER id TYPE numeric"),
                         [("1", "1.50")])

    def test_another_primary_key(self):
        self.step(TABLE)
        self.step("""UPDATE t SET n = -n WHERE id < 5;
            ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n); UPDATE t SET id = 1""")
        self.step("DELETE FROM t WHERE n < 0; UPDATE t SET id = 2 WHERE n = 9")


class ShardsTest(TablesTest):
    def setUp(self):
        super().setUp()
        self.shards = {"eu": self.database, "us": self.new_database()}

    def migrate(self, **scripts):
        """Returns each shard's one row."""
        for name, sql in scripts.items():
            self.shards[name].script(sql)
        self.tidemark("run", "--sink", self.sink, "--until", "now", *ICEBERG,
                      *(f"--source={name}={shard.url}" for name, shard in self.shards.items()))
        self.check_rows(lake.table_rows(self.table(), "polars"), lake.table_rows(self.table()))
        return {row.pop("__source__"): {name: value for name, value in row.items() if name != "__exact__"}
                for row in lake.table_rows(self.table())}

    def rename_in_one(self):
        table = "CREATE TABLE t (id int PRIMARY KEY, a text, n int); INSERT INTO t VALUES (1, '{}', 0)"
        self.migrate(eu=table.format("e"), us=table.format("u"))
        self.migrate(eu="ALTER TABLE t RENAME a TO z")

    def test_a_rename_waits_for_a_shard_that_changes_otherwise(self):
        self.rename_in_one()
        self.assertEqual(self.migrate(us="ALTER TABLE t ADD z int; UPDATE t SET z = 7"),
                         {"eu": {"id": 1, "a": "e", "n": 0, "z": None},
                          "us": {"id": 1, "a": "u", "n": 0, "z": 7}})

    def test_a_new_column_does_not_get_the_values_of_a_dropped_one(self):
        self.rename_in_one()
        self.assertEqual(self.migrate(us="ALTER TABLE t DROP a, ADD z text"),
                         {"eu": {"id": 1, "z": "e", "n": 0, "z_": None},
                          "us": {"id": 1, "z": None, "n": 0, "z_": None}})

    def test_columns_that_swap_names_stay_together(self):
        table = "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3)"
        swap = "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b"
        old, new = {"id": 1, "a": 2, "b": 3}, {"id": 1, "a": 3, "b": 2}
        self.migrate(eu=table, us=table)
        self.assertEqual(self.migrate(eu=swap), {"eu": new, "us": old})
        self.assertEqual(self.migrate(us=swap), {"eu": new, "us": new})

    def test_they_migrate_one_after_another(self):
        step = self.migrate
        self.assertEqual(
            step(eu="CREATE TABLE t (id int PRIMARY KEY, a text, b int); INSERT INTO t VALUES (1, 'e', 2)",
                 us="CREATE TABLE t (b int8, a text, id int8 PRIMARY KEY); INSERT INTO t VALUES (3, 'u', 1)"),
            {"eu": {"id": 1, "a": "e", "b": 2}, "us": {"id": 1, "a": "u", "b": 3}})
        self.assertEqual(step(eu="ALTER TABLE t RENAME a TO z; UPDATE t SET z = 'f'",
                              us="ALTER TABLE t DROP b"),
                         {"eu": {"id": 1, "a": "f", "b": 2}, "us": {"id": 1, "a": "u", "b": None}})
        self.assertEqual(step(us="ALTER TABLE t RENAME a TO z; ALTER TABLE t ADD b text;"
                                 "UPDATE t SET b = 'x'"),
                         {"eu": {"id": 1, "z": "f", "b": 2, "b_": None},
                          "us": {"id": 1, "z": "u", "b": None, "b_": "x"}})
        self.assertEqual(step(eu="ALTER TABLE t ALTER b TYPE text"),
                         {"eu": {"id": 1, "z": "f", "b": "2"}, "us": {"id": 1, "z": "u", "b": "x"}})
