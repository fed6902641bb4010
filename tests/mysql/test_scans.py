"""Scans beside the application's writes."""

import csv
import io
import subprocess
import time
from collections import Counter

from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, resolved_times
from tests.mysql.cases import ITEM, FeedTest, Writer, numbers, truncates
from tests.mysql.servers import MARIADB, run

ROWS = 5000
LARGE = f"""CREATE TABLE item (id int PRIMARY KEY, n int, name varchar(200));
    INSERT INTO item SELECT n, 0, REPEAT('x', 100) FROM {numbers(ROWS)}"""
SMALL_FILES = "--with=file_size=64KiB", "--with=scan_connections=3"
KEYS = {
    "id bigint unsigned": "18446744073709551615 - n * 7",
    "id varchar(20) COLLATE utf8mb4_general_ci": "CONCAT(ELT(n % 4 + 1, 'a', 'É', 'B''', '\\\\'), n)",
    "id char(9) CHARACTER SET utf16": "CONCAT('é', n)",
    "id varbinary(16)": "UNHEX(LEFT(SHA2(n, 256), 32))",
    "id datetime(3)": "'2030-01-01' + INTERVAL n * 1500 MICROSECOND + INTERVAL n SECOND",
    "id decimal(30,10)": "n / 7 - 100",
    "id double": "n / 7e0",
}


def transfer(count):
    return (f"BEGIN; UPDATE item SET n = n - 1 WHERE id = {count * 37 % ROWS}; "
            f"UPDATE item SET n = n + 1 WHERE id = {count * 101 % ROWS}; COMMIT")


class Scans:
    def test_every_resolved_is_a_state_that_the_database_had(self):
        self.database.query(LARGE)
        with Writer(self.database, transfer) as writer:
            feed = self.start_feed(*FAST, *SMALL_FILES, *spread_over(2))
            self.wait_for_feed(feed)
            feed.kill()
            feed = self.start_feed(*FAST, *SMALL_FILES, *spread_over(2), "--rescan")
            self.wait_for_feed(feed)
            writer.await_writes()
        self.wait_for_feed(feed)
        for _, tables in self.check().states():
            rows = tables[None, "item"].keyed.values()
            self.assertEqual((len(rows), sum(row["n"] for row in rows)), (ROWS, 0))

    def test_keys_of_every_kind_are_cut_into_ranges(self):
        for place, (column, value) in enumerate(KEYS.items()):
            self.database.query(f"CREATE TABLE t{place} ({column} PRIMARY KEY); "
                                f"INSERT INTO t{place} SELECT {value} FROM {numbers(700)}")
        self.follow(f"""CREATE TABLE pair (a int, b varchar(9), c int, PRIMARY KEY (b, a, c DESC));
            INSERT INTO pair SELECT n % 500, n % 3, n FROM {numbers(1000)};
            CREATE TABLE prefix (id text, PRIMARY KEY (id(8)));
            INSERT INTO prefix SELECT n FROM {numbers(900)};
            CREATE TABLE bag (n int); INSERT INTO bag SELECT n % 9 FROM {numbers(700)}""", *SMALL_FILES)
        self.assertEqual(len(Sink(self.sink).rows), 700 * len(KEYS) + 2600)

    def test_a_scan_resumes_where_it_was(self):
        self.database.query(f"{LARGE}; CREATE TABLE bag (n int); INSERT INTO bag VALUES (1), (1); "
                            f"UPDATE item SET name = REPEAT('y', 200) WHERE id = {ROWS - 10}")
        self.catch_up("--with=initial_scan=no")
        flags = *FAST, *SMALL_FILES, "--with=min_checkpoint_frequency=2ms"
        self.catch_up(*flags, "--rescan", "--with=max_row_size=180", status=1)
        given = len(self.rows())
        self.follow(f"DELETE FROM item WHERE id = 5; UPDATE item SET id = -1 WHERE id = {ROWS - 1}", *flags)
        self.assertEqual(truncates(self.rows()), 1)
        self.assertLess(len(self.rows()) - given, ROWS)

    def test_ddl_does_not_wait_for_a_scan_that_stands_still(self):
        self.begin(f"{ITEM}; CREATE TABLE zone (id int PRIMARY KEY)", "--with=initial_scan=no")
        with self.database.connect() as blocker:
            run(blocker, "LOCK TABLES zone WRITE")
            feed = self.start_feed(*FAST, "--rescan", "--with=scan_connections=2")
            feed.wait_until(lambda: len(self.rows()) == 3, "one table is read, and the other waits")
            self.database.query("SET lock_wait_timeout = 20; ALTER TABLE item ADD n int DEFAULT 3; "
                                "INSERT INTO item VALUES (3, 'c', 4)")
            feed.wait_until(lambda: any(row.fields["key"] == [3] for row in self.rows()), "changes flow")
            self.assertLessEqual(resolved_times(self.sink)[-1], self.rows()[0].time)
            run(blocker, "ALTER TABLE zone MODIFY id bigint")
        self.wait_for_feed(feed)
        self.check()

    def test_ddl_does_not_wait_for_a_long_query_whose_sink_stands_still(self):
        self.database.query("CREATE TABLE bag (body longtext); "
                            f"INSERT INTO bag SELECT REPEAT('x', 1000000) FROM {numbers(70)}")
        feed = self.start("run", "--source", self.database.url, "--sink", "-", "--with=spool_size=1MiB",
                          "--with=file_size=1MiB", *FAST, stdout=subprocess.PIPE)
        self.addCleanup(feed.child.stdout.close)
        feed.wait_until(lambda: time.sleep(0.1) or self.server.query(
            "SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `body`%' AND TIME > 1"),
            "the scan stands still")
        self.database.query("SET lock_wait_timeout = 60; ALTER TABLE bag ADD n int")

    def test_a_busy_table_without_a_key(self):
        self.server.query("GRANT LOCK TABLES ON *.* TO cdc")
        self.addCleanup(self.server.query, "REVOKE LOCK TABLES ON *.* FROM cdc")
        self.database.query(f"CREATE TABLE bag (n int); INSERT INTO bag SELECT n % 50 FROM {numbers(1000)}")
        with Writer(self.database, lambda n: f"INSERT INTO bag VALUES ({n % 7}); DELETE FROM bag LIMIT 1"):
            feed = self.start_feed(*FAST, *SMALL_FILES)
            self.wait_for_feed(feed)
            feed.stop()
            feed = self.start_feed(*FAST, *SMALL_FILES, "--rescan")
            self.wait_for_feed(feed)
        self.wait_for_feed(feed)
        for _, tables in self.check().states():
            self.assertIn(sum(tables[None, "bag"].contents().values()), (1000, 1001))

    def test_an_export_under_load_is_one_state(self):
        self.database.query(LARGE)
        with Writer(self.database, transfer):
            self.start_feed("--with=initial_scan=only", "--with=format=csv", *SMALL_FILES).wait()
        rows = [row for path in self.data_files() for row in csv.reader(io.StringIO(path.read_text()))]
        self.assertEqual(Counter(int(row[0]) for row in rows), Counter(range(ROWS)))
        self.assertEqual(sum(int(row[1]) for row in rows), 0)

    def test_an_export_resumes_to_one_state(self):
        self.database.query(f"{LARGE}; CREATE TABLE bag (n int); INSERT INTO bag VALUES (1), (1); "
                            f"UPDATE item SET name = REPEAT('y', 200) WHERE id = {ROWS - 10}")
        flags = "--with=initial_scan=only", *SMALL_FILES
        self.start_feed(*flags, "--with=max_row_size=180").wait(1)
        self.database.query("DELETE FROM item WHERE id = 5; INSERT INTO bag VALUES (2)")
        self.start_feed(*flags).wait()
        self.check()
        self.start_feed(*flags).wait()


class MysqlTest(Scans, FeedTest):
    pass


class MariadbTest(Scans, FeedTest):
    flavour = MARIADB
