"""cat and verify on Iceberg tables in a folder."""

import json
import shutil
from collections import Counter

from tests.harness.database import DatabaseTest
from tests.harness.sink import database_contents
from tests.lake.oracle import ICEBERG
from tests.postgres import test_migrations as migrations
from tests.postgres.cases import LARGE_SQL
from tests.reader.samples import SCHEMA, churn, current_rows, snapshot_of
from tests.sinks.etcd import OneMemberTest, delete, put


class TablesTest(DatabaseTest):
    def assert_current(self, *flags, contents=None):
        for topic, rows in (contents or database_contents(self.database.url)).items():
            self.assertEqual(current_rows(self, self.sink, topic, *flags), rows, topic)

    def refusal(self, *flags, status=1):
        return self.tidemark("cat", self.sink, "--current", "--table", "orders", *flags, status=status).log

    def verify(self, *flags, status=0):
        return self.tidemark("verify", "--sink", self.sink, *flags, status=status)

    def fill(self, *flags):
        for step in (SCHEMA, churn(1, 20)):
            self.database.script(step)
            self.catch_up(*ICEBERG, *flags)

    def test_now_and_at_each_snapshot(self):
        too_early, states = self.database.now_ns(), {}
        for step in (SCHEMA, churn(1, 100), "ALTER TABLE orders DROP extra, ADD x jsonb DEFAULT '[1]'",
                     "TRUNCATE orders, events;" + churn(2, 60).replace("body", "note"), ""):
            self.database.script(step)
            self.catch_up(*ICEBERG)
            states[self.database.now_ns()] = database_contents(self.database.url)
        before = snapshot_of(self.sink)
        self.assert_current()
        for time, contents in list(states.items())[:-1]:
            self.assert_current("--as-of", time, contents=contents)
        self.assertIn("before the end of the table's first scan", self.refusal("--as-of", too_early))
        self.assertIn("not known to be complete", self.refusal("--as-of", "2200-01-01T00:00:00Z"))
        self.assertIn("has no table", self.tidemark("cat", self.sink, "--current", "--table=x", status=1).log)
        self.assertIn("print one with --current", self.tidemark("cat", self.sink, status=2).log)
        self.assertIn("has no option", self.refusal("--with", "format=iceberg", status=2))
        self.assertRegex(self.verify().output,
                         r"^ok: \d+ rows? in \d+ files?, 2 Iceberg tables up to \S+Z\n$")
        self.assertEqual(snapshot_of(self.sink), before)

    def test_a_table_that_has_left_the_feed(self):
        self.fill()
        self.catch_up(*ICEBERG, "--exclude=orders")
        self.assertEqual(self.refusal(status=0).count("no longer takes"), 1)
        self.assertEqual(self.tidemark("cat", self.sink, "--current", "--table=events").log, "")

    def test_a_copy_without_the_state(self):
        self.database.script('CREATE SCHEMA "a/b"; CREATE TABLE "a/b"."c d" AS SELECT 1 AS id;'
                             'ALTER TABLE "a/b"."c d" ADD PRIMARY KEY (id)')
        self.fill()
        original, self.sink = self.sink, self.folder / "copy"
        shutil.copytree(original, self.sink, ignore=shutil.ignore_patterns(".tidemark"))
        shutil.rmtree(original)
        self.assert_current()
        self.assertEqual(self.tidemark("cat", self.sink, "--current", '--table="c d"').output, '{"id":1}\n')
        self.assertIn("of 3 tables equal the database", self.verify("--source", self.database.url).output)

    def test_columns_that_changed_with_no_scan(self):
        self.database.script(f"{LARGE_SQL};" + "".join(
            migrations.on_own_table(name, migrations.TABLE.format("")) for name in migrations.FREE))
        self.catch_up(*ICEBERG, *migrations.MINIMAL)
        self.database.script("".join(migrations.on_own_table(name, sql)
                                     for name, sql in migrations.FREE.items()))
        self.catch_up(*ICEBERG, *migrations.MINIMAL)
        self.assert_current()

    def test_shards_keep_their_own_rows_and_columns(self):
        databases = {"eu": self.database, "us": self.new_database()}
        sources = [f"--source={name}={database.url}" for name, database in databases.items()]
        for steps in ((SCHEMA, SCHEMA), (churn(3, 60) + "ALTER TABLE orders ADD x int", "TRUNCATE events")):
            for database, step in zip(databases.values(), steps):
                database.script(step)
            self.tidemark("run", "--sink", self.sink, "--until", "now", *ICEBERG, *sources)
        for topic in ("orders", "events"):
            expected = Counter({fields | {("__source__", name)}: count for name, database in databases.items()
                                for fields, count in database_contents(database.url)[topic].items()})
            self.assertEqual(current_rows(self, self.sink, topic), expected)
        self.assertIn("of 4 tables equal the database", self.verify(*sources).output)

    def test_verify_names_what_differs_from_the_database(self):
        self.fill()
        first, last = self.database.query("SELECT min(id), max(id) FROM orders")[0]
        self.database.script(f"""UPDATE orders SET extra = '1' WHERE id = {first};
            DELETE FROM orders WHERE id = {last}; INSERT INTO events VALUES ('late', 1);
            CREATE TABLE fresh (id int PRIMARY KEY)""")
        log = self.verify("--source", self.database.url, status=1).log
        for words in (f"key [{first}]: differs in extra\n", f"key [{last}]: not in the database",
                      "the feed has 0 of it, the database 1", "differ in 3 rows"):
            self.assertIn(words, log)
        self.assertIn("fresh is in the database, but has no Iceberg table",
                      self.verify("--source", self.database.url, "--table=fresh", status=1).log)

    def test_damage_is_found(self):
        self.fill()
        whole, older = self.sink, self.folder / "older"
        shutil.copytree(whole / "public/orders", older)
        self.database.script("UPDATE orders SET total = 1 WHERE id = (SELECT min(id) FROM orders)")
        self.catch_up(*ICEBERG)

        def each_file(pattern, harm):
            return lambda table: [harm(path) for path in table.glob(pattern)]

        def flip(path):
            contents = bytearray(path.read_bytes())
            contents[40] ^= 1
            path.write_bytes(contents)

        for number, (harm, words) in enumerate((
                (each_file("data/**/*.parquet", lambda path: path.unlink()), "missing|No such file"),
                (each_file("data/**/*.parquet", lambda path: path.write_bytes(b"")), "size|damaged|short"),
                (each_file("data/**/*.parquet", flip), "damaged"),
                (each_file("metadata/*.avro", lambda path: path.write_bytes(b"")), "avro"),
                (shutil.rmtree, "cut.json, but it is gone"),
                (lambda table: (shutil.rmtree(table), shutil.copytree(older, table)), "it was restored"))):
            with self.subTest(words):
                self.sink = self.folder / str(number)
                shutil.copytree(whole, self.sink)
                harm(self.sink / "public/orders")
                self.assertRegex(self.verify(status=1).log, words)
                self.verify("--exclude", "orders")
                self.refusal()

    def edit_metadata(self, edit):
        """`edit` takes the snapshots of orders, oldest first."""
        folder = self.sink / "public/orders/metadata"
        path = folder / f"v{(folder / 'version-hint.text').read_text()}.metadata.json"
        metadata = json.loads(path.read_text())
        edit(metadata["snapshots"])
        path.write_text(json.dumps(metadata))

    def test_a_snapshot_whose_description_has_expired(self):
        self.fill()
        time, contents = self.database.now_ns(), database_contents(self.database.url, ["orders"])
        self.database.script("ALTER TABLE orders RENAME note TO words; ALTER TABLE orders ADD x int")
        self.catch_up(*ICEBERG)
        self.edit_metadata(lambda snapshots: snapshots.pop(0))
        self.assert_current("--as-of", time, contents=contents)

    def test_a_doubled_key_and_a_foreign_snapshot(self):
        def key_by_note(snapshots):
            groups = json.loads(snapshots[0]["summary"]["tidemark.columns"])
            groups[0]["key"] = [groups[0]["columns"][1]["id"]]
            snapshots[0]["summary"]["tidemark.columns"] = json.dumps(groups)

        self.fill()
        self.edit_metadata(key_by_note)
        self.assertRegex(self.verify(status=1).log, r'key \["first"\] at \S+ appears twice')
        self.edit_metadata(lambda snapshots: snapshots[-1]["summary"].pop("tidemark.resolved"))
        for log in (self.verify(status=1).log, self.refusal()):
            self.assertIn("another program has written to table orders", log)

    def test_deletion_vectors(self):
        self.fill("--with", "deletes=vectors")
        self.assertTrue(list(self.sink.rglob("*.puffin")))
        self.assert_current()

    def test_a_source_that_is_no_database(self):
        self.tidemark("run", "--source", "gen://?rows=1000", "--sink", self.sink, *ICEBERG)
        printed = self.tidemark("cat", self.sink, "--current", "--table", "orders").output.splitlines()
        self.assertEqual(sorted(json.loads(line)["id"] for line in printed), list(range(1, 1001)))


class EtcdTest(OneMemberTest):
    def test_keys_and_values_that_are_not_text(self):
        sinks = {name: self.folder / name for name in ("json", "parquet", "iceberg")}
        for changes in ((put("a", "1"), put(b"\xff", "2"), put(b"\xfe", "3"), put("gone", "4")),
                        (put("a", b"\xfe"), delete("gone"))):
            self.etcd.write(*changes)
            for name, self.sink in sinks.items():
                self.catch_up("--with", f"format={name}")
        for sink in sinks.values():
            printed = self.tidemark("cat", sink, "--current", "--table", "kv")
            rows = [[(name, value) for name, value in json.loads(line).items() if isinstance(value, str)]
                    for line in printed.output.splitlines()]
            self.assertCountEqual(map(dict, rows), [
                {"key": "a", "value_base64": "/g=="}, {"key_base64": "/w==", "value": "2"},
                {"key_base64": "/g==", "value": "3"}])
            self.assertEqual(printed.log, "")
            self.tidemark("verify", "--sink", sink)
