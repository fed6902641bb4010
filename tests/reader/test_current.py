"""tidemark cat --current on change files: real sinks against their databases, and hand-made ones."""

import json
import shutil
from collections import Counter

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, ProgramTest, spread_over
from tests.harness.sink import database_contents, published_files, resolved_times
from tests.postgres import test_migrations as migrations
from tests.postgres.cases import LARGE_SQL
from tests.postgres.random_database import RandomDatabase
from tests.postgres.valve import Valve
from tests.reader.samples import SCHEMA, MadeSink, churn, current_rows, row, stamp, truncate

FORMS = {
    "wrapped": (),
    "bare": ("--with", "envelope=bare", "--with", "compression=zstd", "--with", "partition_format=flat"),
    "gzip": ("--with", "compression=gzip", "--with", "partition_format=hourly"),
    "parquet": ("--with", "format=parquet"),
}


class RealSinkTest(DatabaseTest):
    def assert_current(self, *flags, contents=None):
        for topic, rows in (contents or database_contents(self.database.url)).items():
            self.assertEqual(current_rows(self, self.sink, topic, *flags), rows, topic)

    def refusal(self, table, *flags):
        refused = self.tidemark("cat", self.sink, "--current", "--table", table, *flags, status=1)
        self.assertEqual(refused.output, "")
        return refused.log

    def test_each_form_through_key_changes_truncates_and_rescans(self):
        self.database.script(SCHEMA + 'ALTER TABLE orders ADD __crdb__ int DEFAULT 1, ADD "a""\\\\b" text')
        for step, flags in ((churn(1, 10), ()), (churn(1), ()),
                            (churn(2, 40) + "TRUNCATE orders, events;" + churn(3), ()),
                            ("ALTER TABLE orders ADD x int DEFAULT 5;" + churn(4, 40), ()),
                            (churn(5, 40), ("--rescan",))):
            self.database.script(step)
            contents = database_contents(self.database.url)
            for name, form in FORMS.items():
                self.sink = self.folder / name
                self.catch_up(*FAST, *spread_over(2), *form, *flags)
                self.assert_current("--memory", "512KiB", contents=contents)

    def test_a_random_workload(self):
        connection = self.database.connect()
        self.addCleanup(connection.close)
        workload = RandomDatabase(connection, 3)
        for ddl_share in (0, 0.1, 0.1):
            workload.run_transactions(80, ddl_share)
            self.catch_up(*FAST, "--with", "schema_change_policy=minimal")
            self.assert_current()

    def test_shards_keep_their_own_keys_truncates_and_columns(self):
        databases = {"eu": self.database, "us": self.new_database()}
        run = ("run", "--sink", self.sink, "--until", "now", *FAST,
               *(f"--source={name}={database.url}" for name, database in databases.items()))
        for database in databases.values():
            database.script(SCHEMA)
        self.tidemark(*run)
        databases["eu"].script(churn(3) + "ALTER TABLE orders ADD x int")
        databases["us"].script(churn(4, 50) + "TRUNCATE orders, events;" + churn(5))
        self.tidemark(*run)
        for topic in ("orders", "events"):
            expected = Counter({fields | {("__source__", name)}: count for name, database in databases.items()
                                for fields, count in database_contents(database.url)[topic].items()})
            self.assertEqual(current_rows(self, self.sink, topic), expected)

    def test_columns_that_changed_with_no_scan(self):
        steps = {**migrations.FREE, "swap": migrations.SCANNED["swap"]}
        self.database.script(f"{LARGE_SQL};" + "".join(
            migrations.on_own_table(name, migrations.TABLE.format("")) for name in steps))
        self.catch_up(*migrations.MINIMAL)
        self.database.script("".join(migrations.on_own_table(name, f"{sql}; {migrations.WRITE}")
                                     for name, sql in steps.items()))
        self.catch_up(*migrations.MINIMAL)
        self.assert_current()

        self.database.script("UPDATE m_several SET id = id WHERE id = 2")
        earlier, time = database_contents(self.database.url), self.database.now_ns()
        self.database.script("ALTER TABLE m_rename RENAME words TO z;"
                             "ALTER TABLE m_several DROP words, DROP x")
        self.catch_up(*migrations.MINIMAL)
        self.assert_current()
        self.assert_current("--as-of", time, contents=earlier)
        first = self.tidemark("cat", self.sink, "--current", "--table", "m_rename").output.splitlines()[-1]
        self.assertEqual(list(json.loads(first)), ["id", "n", "name", "z", "last"])

    def test_partitions_that_went_with_no_scan(self):
        leaves = "CREATE TABLE {0}_{1} PARTITION OF {0} FOR VALUES FROM ({1}) TO ({1} + 10);"
        self.database.script(f"{LARGE_SQL};" + "".join(
            f"CREATE TABLE {name} (id int {key}, body text) PARTITION BY RANGE (id);" +
            "".join(leaves.format(name, start) for start in (0, 10)) +
            f"INSERT INTO {name} SELECT n, large('a') FROM generate_series(0, 19) n;"
            for name, key in (("keyed", "PRIMARY KEY"), ("bag", ""))) + "".join(
            f"ALTER TABLE {name} REPLICA IDENTITY FULL;" for name in ("bag", "bag_0", "bag_10")))
        self.catch_up(*migrations.MINIMAL)
        for step in ("DELETE FROM {0} WHERE id IN (1, 11); UPDATE {0} SET id = 11 WHERE id = 2",
                     "TRUNCATE {0}_0", "INSERT INTO {0} VALUES (3, large('a'))"):
            self.database.script(f"{step.format('keyed')}; {step.format('bag')}")
            self.catch_up(*migrations.MINIMAL)
            self.assert_current()
        self.assertEqual(self.tidemark("cat", self.sink).output.count('"delete_where"'), 2)

    def test_as_of_any_time_outside_a_scan(self):
        self.database.script(SCHEMA)
        too_early = self.database.now_ns()
        self.catch_up()
        states = {}
        for step in ("", churn(1, 60), "TRUNCATE events;" + churn(2, 60), churn(3, 60)):
            self.database.script(step)
            states[self.database.now_ns()] = database_contents(self.database.url)
        self.catch_up()
        self.database.script("UPDATE orders SET total = 0")
        inside = self.database.now_ns()
        self.database.script("ALTER TABLE orders ALTER total TYPE int")
        self.catch_up()
        for time, contents in states.items():
            self.assert_current("--as-of", time, contents=contents)
        self.assertIn("inside a scan", self.refusal("orders", "--as-of", inside))
        self.assertIn("before the end of the initial scan", self.refusal("orders", "--as-of", too_early))
        self.assertIn("is not complete at", self.refusal("orders", "--as-of", "2200-01-01T00:00:00Z"))

    def test_one_tables_scan_holds_back_no_other(self):
        self.database.script(SCHEMA)
        self.catch_up()
        valve = Valve(self.database, lambda number, sql: True)
        self.addCleanup(valve.close)
        self.database.query("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
        feed = self.start_feed(*FAST, url=valve.url)
        feed.wait_until(lambda: valve.held > 0, "the scan is held")
        changed = self.database.now_ns()
        self.database.script(churn(1, 20))
        expected = database_contents(self.database.url)["orders"]
        feed.wait_until(lambda: current_rows(self, self.sink, "orders") == expected, "the changes show")
        self.assertLess(resolved_times(self.sink)[-1][0], changed)
        self.assertIn("first scan has not ended", self.refusal("late"))
        valve.open()
        self.wait_for_feed(feed)
        self.assert_current()

    def test_deleted_files_are_noticed_until_a_rescan(self):
        self.database.script(SCHEMA)
        self.catch_up()
        first = "{}.{:010}".format(*resolved_times(self.sink)[-1])
        contents = database_contents(self.database.url)
        self.database.script(churn(1, 50))
        self.catch_up()
        files = [path for path in published_files(self.sink) if "-orders-" in path.name]
        files[-1].unlink()
        self.assertIn(f"{files[-1].name} was deleted", self.refusal("orders"))
        self.assert_current("--as-of", first, contents=contents)
        self.assert_current(contents=database_contents(self.database.url, ["events"]))

        shutil.rmtree(self.sink / ".tidemark/manifests")
        self.assertIn("have expired: some of the sink's files", self.refusal("orders"))
        self.catch_up("--rescan")
        self.assert_current()
        self.assertIn("have expired", self.refusal("orders", "--as-of", first))

    def test_a_table_that_the_feed_does_not_keep_up(self):
        self.database.script(SCHEMA + "CREATE TABLE gone (id int PRIMARY KEY); INSERT INTO gone VALUES (1)")
        self.catch_up()
        self.database.script("ALTER TABLE orders DROP CONSTRAINT orders_pkey; DROP TABLE gone")
        time = self.database.now_ns()
        self.catch_up("--exclude", "events")
        self.assertRegex(self.refusal("orders"), "(?s)set aside.*REPLICA IDENTITY FULL")
        for flags in ((), ("--as-of", time)):
            self.assertIn("no longer takes",
                          self.tidemark("cat", self.sink, "--current", "--table=events", *flags).log)
        self.assertEqual(current_rows(self, self.sink, "gone"), Counter())
        self.assertIn("has no table", self.refusal("other"))

    def test_a_csv_export_is_printed_once_it_is_whole(self):
        self.database.script("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a,b')")
        self.start_feed("--with=initial_scan=only", "--with=format=csv", "--with=csv_header").wait()
        printed = self.tidemark("cat", self.sink, "--current", "--table", "t")
        self.assertEqual(printed.output, 'id,v\n1,"a,b"\n')
        for path in self.sink.glob("*/*.RESOLVED"):
            path.unlink()
        self.assertIn("has no RESOLVED", self.refusal("t"))


class MadeSinkTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.made = MadeSink(self.sink)
        self.made.resolve(0)

    def current(self, *flags, status=0):
        return self.tidemark("cat", self.sink, "--current", "--table", "orders", *flags, status=status)

    def rows(self, *flags):
        return list(map(json.loads, self.current(*flags).output.splitlines()))

    def test_rows_come_in_the_order_of_their_last_change_and_a_transaction_is_whole(self):
        self.made.data(row(1, 1), row(2, 2), row(3, 2, 4), row(1, 3))
        self.made.data(row(4, 6))
        self.made.resolve(5)
        for flags, keys in (((), [2, 3, 1]), (("--as-of", stamp(2, 0)), [1]),
                            (("--as-of", stamp(2)), [1, 2, 3]),
                            (("--as-of", "2030-03-17T17:46:42.5Z"), [1, 2, 3])):
            self.assertEqual([found["id"] for found in self.rows(*flags)], keys)

    def test_a_scan_beside_the_log(self):
        patch = {"after": {"id": 1}, "unchanged": ["note"]}
        self.made.data(row(9, 1), {**truncate(2), "updated": stamp(2, 1)}, row(1, 3, **patch),
                       row(2, 3, 4, after=None))
        self.made.data(row(1, 4), row(3, 4))
        self.made.data(row(1, 5, **patch))
        self.made.resolve(6)
        self.assertEqual(self.rows(), [{"id": 3, "note": "x"}, {"id": 1, "note": "x"}])
        self.assertIn(f"give --as-of {stamp(0, 0)} or {stamp(6, 0)}",
                      self.current("--as-of", stamp(3), status=1).log)

    def test_a_moved_row_may_come_before_its_delete(self):
        self.made.data(row(1, 1), row(2, 2, after={"id": 2}, unchanged=["note"], moved_from=[1]))
        self.made.data(row(1, 2, 1, after=None), row(1, 3, after={"id": 1, "note": "y"}))
        self.made.resolve(4)
        self.assertEqual(self.rows(), [{"id": 2, "note": "x"}, {"id": 1, "note": "y"}])

    def test_a_bag_loses_the_very_number_that_was_deleted(self):
        line = '{"after":%s,"before":%s,"key":[],"updated":"%s"}\n'
        changes = [('{"n":1.0}', "null")] * 2 + [('{"n":1.00}', "null"), ("null", '{"n":1.00}')]
        self.made.data(*((line % (*change, stamp(at))).encode() for at, change in enumerate(changes, 1)))
        self.made.resolve(9)
        self.assertEqual(self.current().output, '{"n":1.0}\n' * 2)

    def test_what_depends_on_a_row_that_is_not_there_fails(self):
        self.made.data(row(1, 1, after={"id": 1}, unchanged=["note"]))
        self.made.data({"after": None, "before": {"n": 1}, "key": [], "updated": stamp(2), "source": "b"})
        self.made.resolve(3)
        failed = self.current(status=1)
        self.assertEqual(failed.output, '{"id":1}\n')
        self.assertIn("that 2 rows depend on", failed.log)

    def test_a_damaged_file_prints_nothing(self):
        for contents, words in ((b"", "empty"), (b'{"after"', "in the middle"), (b"{}\n", "lacks `after`")):
            path = self.made.data(contents)
            self.made.data(row(1, self.made.second + 1))
            self.made.resolve(self.made.second + 2)
            failed = self.current(status=1)
            self.assertRegex(failed.log, f"{path.name}:1: not a valid row: .*{words}")
            self.assertEqual(failed.output, "")
            path.unlink()

    def test_wrong_calls(self):
        for flags, words in ((["--current"], "give --table once"), (["--as-of=1"], "add --current"),
                             (["--current", "--table=a", "--table=b"], "give --table once"),
                             (["--current", "--follow"], "leave out --follow"),
                             (["--current", "--as-of=noon"], "--as-of cannot be"),
                             (["--state=x"], "only for an S3 sink")):
            self.assertIn(words, self.tidemark("cat", self.sink, *flags, status=2).log)

    def test_a_value_is_handed_on_through_a_long_chain(self):
        large, count = "v" * 1_000_000, 20_000
        self.made.data(row(0, 1, after={"id": 0, "note": large}))
        self.made.data(*(line for key in range(1, count) for line in (
            row(key - 1, 2, 2 * key - 1, after=None),
            row(key, 2, 2 * key, after={"id": key}, unchanged=["note"], moved_from=[key - 1]))))
        self.made.resolve(4)
        self.assertEqual(self.rows("--memory=512KiB"), [{"id": count - 1, "note": large}])
