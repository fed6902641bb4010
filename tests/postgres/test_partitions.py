"""Under schema_change_policy=minimal, a partition that goes does not send the others again."""

import contextlib
import os
import random

import psycopg2.errors

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, decode
from tests.postgres.partitioned import CASES, MINIMAL, PartitionCases
from tests.postgres.valve import Valve


class PartitionsTest(PartitionCases, DatabaseTest):
    def verify(self, status=0):
        return self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, status=status).log

    def scanned_since(self, count):
        """The ids of the rows that a scan gave again, by table. None stands for a whole truncate."""
        ids = {name: [] for name in CASES}
        for row in Sink(self.sink).rows[count:]:
            if row.fields.get("truncate") or (row.fields["after"] or {}).get("old"):
                ids[row.topic].append(row.fields["after"] and row.fields["after"]["id"])
        return {name: sorted(found, key=lambda id: id or 0) for name, found in ids.items()}

    def test_while_the_feed_is_stopped(self):
        self.create()
        self.catch_up(*MINIMAL)
        count = len(Sink(self.sink).rows)
        self.change()
        self.catch_up(*MINIMAL, *spread_over(2))
        self.check()
        for name, ids in self.scanned_since(count).items():
            with self.subTest(name):
                self.assertEqual(ids, CASES[name].sent_again)
        self.verify()
        self.database.query("INSERT INTO month VALUES (1, '2030-02-09')")
        self.assertIn("differ in 1 row", self.verify(status=1))

    def test_beside_a_running_feed_with_bare_rows(self):
        flags = (*MINIMAL, "--with", "envelope=bare")
        self.create()
        feed = self.start_feed(*FAST, *flags)
        self.wait_for_feed(feed)
        count = len(Sink(self.sink).rows)
        self.change()
        feed.stop()
        self.catch_up(*flags)
        self.check()
        self.verify()
        self.assertEqual(self.scanned_since(count)["month"], [])

    def test_in_parquet_by_default(self):
        self.create()
        self.catch_up("--with", "format=parquet")
        self.change()
        self.catch_up("--with", "format=parquet")
        self.verify()
        lines = map(decode, self.tidemark("cat", self.sink, "--table", "month").output.splitlines())
        self.assertEqual(["delete_where" in line for line in lines], [False] * 4 + [True])

    def test_a_kill_in_its_scan_and_another_change(self):
        names = ["truncated", "beside_default", "bag_beside_default"]
        self.create(names)
        self.catch_up(*MINIMAL)
        count = len(Sink(self.sink).rows)
        self.change(names)
        for change in ["", "DROP TABLE t_2", ""]:
            valve = Valve(self.database, holds=lambda number, sql: True)
            self.addCleanup(valve.close)
            feed = self.start_feed(*FAST, *MINIMAL, url=valve.url)
            feed.wait_until(lambda: valve.held, "the scan has begun")
            feed.kill()
            valve.open()
            self.run_on_own_tables((name, change) for name in names)
        self.catch_up(*MINIMAL)
        self.check()
        self.verify()
        self.assertLessEqual({id for ids in self.scanned_since(count).values() for id in ids}, {5})

    def test_a_message_has_it_bare(self):
        self.create(["month"])
        feed = self.start("run", "--source", self.database.url, "--sink=-", *FAST, *MINIMAL,
                          "--with", "envelope=key_only")
        feed.wait_until(lambda: "resolved" in feed.output, "it has scanned")
        self.change(["month"])
        feed.wait_until(lambda: "delete_where" in feed.output, "it sees the drop")
        line, = (decode(line) for line in feed.stop().output.splitlines() if "delete_where" in line)
        self.assertEqual((line["key"], line["value"]["__crdb__"]["delete_where"]["not_in"][0][0]["value"]),
                         (None, "2030-02-01T00:00:00Z"))

    def test_the_released_default_never_deletes_by_value(self):
        self.create(["month"])
        self.catch_up(*MINIMAL)
        self.change(["month"])
        self.catch_up()
        self.assertEqual([row for row in self.check().rows if "delete_where" in row.fields], [])
        self.assertEqual(self.scanned_since(4)["month"], [None, 3, 4])


class RandomPartitionsTest(DatabaseTest):
    """TIDEMARK_SEEDS=FIRST-LAST tries other seeds."""

    def step(self, choose, table):
        leaf, start, k = f"{table}_{choose(range(8))}", 10 * choose(range(9)), choose(range(100))
        bounds = f"FOR VALUES FROM ({start}) TO ({start + choose([10, 10, 20])})"
        create = f"CREATE TABLE {leaf} PARTITION OF {table} %s; ALTER TABLE {leaf} REPLICA IDENTITY FULL"
        attach = f"ALTER TABLE {table} ATTACH PARTITION {leaf} {bounds}"
        detach = f"ALTER TABLE {table} DETACH PARTITION {leaf}"
        writes = [f"INSERT INTO {table} VALUES ({choose(range(9))}, {k})"] * 4 + [
            f"UPDATE {table} SET k = {k} WHERE k % 19 = {k % 19} AND k < 100",
            f"DELETE FROM {table} WHERE k = {k}"]
        return choose(writes * 6 + [create % bounds] * 3 + [
            create % "DEFAULT", f"DROP TABLE {leaf}", f"TRUNCATE {leaf}", f"VACUUM FULL {leaf}", detach,
            attach, f"{detach}; DELETE FROM {leaf} WHERE id > 4; {attach}"])

    def try_seed(self, seed):
        choose = random.Random(seed).choice
        cursor = self.enterContext(contextlib.closing(self.database.connect())).cursor()
        cursor.execute("""CREATE TABLE keyed (id int, k int, PRIMARY KEY (id, k)) PARTITION BY RANGE (k);
            CREATE TABLE bag (id int, k int) PARTITION BY RANGE (k); ALTER TABLE bag REPLICA IDENTITY FULL;
            CREATE TABLE keyed_kept PARTITION OF keyed FOR VALUES FROM (100) TO (110);
            INSERT INTO keyed VALUES (1, 100)""")
        flags = (*FAST, *MINIMAL, *spread_over(1 + seed % 2), "--table=keyed", "--table=bag")

        def work(steps):
            for _ in range(steps):
                with contextlib.suppress(psycopg2.IntegrityError, psycopg2.ProgrammingError,
                                         psycopg2.errors.DeadlockDetected):
                    cursor.execute(self.step(choose, choose(["keyed", "bag"])))
        work(300)
        for _ in range(3):
            feed = self.start_feed(*flags)
            self.wait_for_feed(feed)
            work(150)
            feed.kill()
            work(40)
            self.catch_up(*flags)
            sink = self.check(["keyed", "bag"])
        self.assertTrue(any("delete_where" in row.fields for row in sink.rows))
        self.assertEqual(sum(row.fields["key"] == [1, 100] for row in sink.rows), 1)

    def test_seeds(self):
        first, last = map(int, os.environ.get("TIDEMARK_SEEDS", "1-1").split("-"))
        for seed in range(first, last + 1):
            with self.subTest(seed=seed):
                self.database, self.sink = self.new_database(), self.folder / str(seed)
                self.try_seed(seed)
            self.database.drop_slots()
