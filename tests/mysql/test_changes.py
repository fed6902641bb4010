"""Transactions of every kind, and what changes rows outside the log."""

import time
from datetime import datetime, timezone

from tests.harness.program import FAST, spread_over
from tests.harness.sink import resolved_times
from tests.mysql.cases import ITEM, FeedTest, Writer, afters, numbers, truncates
from tests.mysql.servers import MARIADB, Database, Server, run

FAMILY = """CREATE TABLE parent (id int PRIMARY KEY, note int);
    CREATE TABLE child (id int PRIMARY KEY, parent int,
        FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE grandchild (id int PRIMARY KEY, child int,
        FOREIGN KEY (child) REFERENCES child (id) ON DELETE SET NULL);
    INSERT INTO parent VALUES (1, 0), (2, 0); INSERT INTO child VALUES (1, 1), (2, 2);
    INSERT INTO grandchild VALUES (1, 1), (2, 2)"""


def xa(name, sql, end="XA PREPARE '{}'"):
    return f"XA START '{name}'; {sql}; XA END '{name}'; {end.format(name)}"


class Transactions:
    def test_a_transaction_has_one_time_and_counts_its_changes(self):
        self.begin()
        self.follow("BEGIN; INSERT INTO item VALUES (3, 'c'); UPDATE item SET name = 'x' WHERE id = 1; "
                    "UPDATE item SET id = 9 WHERE id = 2; DELETE FROM item WHERE id = 3; COMMIT")
        changes = self.rows()[2:]
        self.assertEqual(len({row.time[0] for row in changes}), 1)
        self.assertEqual([(row.time[1], row.fields["key"]) for row in changes],
                         [(2, [3]), (4, [1]), (5, [2]), (6, [9]), (8, [3])])

    def test_diff_and_a_table_without_a_key(self):
        self.begin(f"{ITEM}; CREATE TABLE bag (a int); INSERT INTO bag VALUES (1), (1), (2)", "--with=diff")
        self.follow("UPDATE item SET name = 'x' WHERE id = 1; DELETE FROM bag WHERE a = 1 LIMIT 1; "
                    "UPDATE bag SET a = 3 WHERE a = 2", "--with=diff")
        self.assertEqual(self.rows()[-1].fields["before"], {"id": 1, "name": "a"})
        self.assertEqual(truncates(self.rows("bag")), 0)

    def test_keys_that_are_equal_by_their_collation(self):
        self.begin("CREATE TABLE item (name varchar(9) COLLATE utf8mb4_general_ci NOT NULL UNIQUE, n int); "
                   "INSERT INTO item VALUES ('a', 1), ('b', 1), ('c', 1)", *spread_over(2))
        self.follow("UPDATE item SET name = 'A' WHERE name = 'a'; REPLACE INTO item VALUES ('B ', 2); "
                    "DELETE FROM item WHERE name = 'C'", *spread_over(2))
        self.assertEqual(self.rows()[0].fields["key"], [self.rows()[0].fields["after"]["name"]])

    def test_generated_and_invisible_columns(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, n int, kept int AS (n + 1) STORED, "
                   "worked int AS (n + 2) VIRTUAL, unseen int DEFAULT 7 INVISIBLE); "
                   "INSERT INTO item (id, n) VALUES (1, 1)")
        self.follow("INSERT INTO item (id, n) VALUES (2, 2); UPDATE item SET n = 5 WHERE id = 1; "
                    "UPDATE item SET unseen = 8 WHERE id = 2")
        self.assertEqual(len(self.rows()), 4)

    def test_a_restart_inside_a_transaction_has_its_table_maps(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, name text)")
        self.database.query(f"INSERT INTO item SELECT n, REPEAT('x', IF(n = 1500, 9000, 50)) "
                            f"FROM {numbers(3000)} ORDER BY n")
        self.catch_up("--with=max_row_size=4096", *spread_over(2), status=1)
        self.assertEqual(len(self.rows()), 1500)
        self.catch_up(*spread_over(2))
        times = sorted(row.time for row in self.check().rows)
        self.assertTrue(times == [(times[0][0], 2 * count) for count in range(1, 3001)])

    def test_xa_rows_come_when_they_are_committed(self):
        self.begin()
        self.database.query(xa("late", "INSERT INTO item VALUES (3, 'late')"))
        self.database.query(xa("undone", "INSERT INTO item VALUES (4, 'undone')"))
        self.follow(xa("one", "INSERT INTO item VALUES (5, 'one')", "XA COMMIT '{}' ONE PHASE") + "; " +
                    xa("two", "INSERT INTO item VALUES (6, 'two')", "XA PREPARE '{0}'; XA COMMIT '{0}'"))
        self.follow("XA ROLLBACK 'undone'; XA COMMIT 'late'; INSERT INTO item VALUES (7, 'next')")
        self.assertEqual([row["name"] for row in afters(self.rows()[2:])], ["one", "two", "late", "next"])

    def test_an_xa_transaction_that_is_too_large_to_keep(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, name longtext)")
        insert = f"INSERT INTO item SELECT n, REPEAT('x', 1000000) FROM {numbers(18)}"
        self.follow(xa("large", insert, "XA PREPARE '{0}'; XA COMMIT '{0}'"))
        self.assertEqual(len(self.rows()), 18)

    def test_an_xa_transaction_from_before_the_feed(self):
        self.database.query(f"{ITEM}; " + xa("old", "INSERT INTO item VALUES (3, 'c')"))
        self.catch_up()
        self.assertIn("an XA transaction was committed", self.follow("XA COMMIT 'old'"))

    def test_a_commit_from_the_future_does_not_move_the_clock(self):
        self.begin()
        ahead = int(time.time()) + 86400
        dating = (f"timestamp = {ahead}" if self.server.is_mariadb else
                  f"original_commit_timestamp = {ahead}000000")
        self.assertIn("dated ahead", self.follow(f"SET {dating}; INSERT INTO item VALUES (3, 'c')"))
        self.assertLess(resolved_times(self.sink)[-1][0], time.time_ns() + 3600 * 10**9)

    def test_an_idle_source_advances_and_writes_nothing(self):
        self.database.query(ITEM)
        executed = self.server.executed()
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.wait_for_feed(feed)
        self.assertEqual(self.server.executed(), executed)

    def test_no_scan_and_an_end(self):
        self.begin(ITEM, "--with=initial_scan=no")
        self.database.query("INSERT INTO item VALUES (3, 'c')")
        end = int(time.time()) + 1
        time.sleep(end + 0.01 - time.time())
        self.database.query("ALTER TABLE item ADD n int; INSERT INTO item VALUES (4, 'd', 4)")
        self.start_feed("--until", datetime.fromtimestamp(end, timezone.utc).isoformat()).wait()
        self.assertEqual(afters(self.rows()), [{"id": 3, "name": "c"}])
        self.assertEqual(resolved_times(self.sink)[-1], (end * 10**9, 0))

    def test_tables_of_other_databases_and_odd_names(self):
        other = Database(self.server)
        other.query(ITEM)
        flags = f"--table={other.name}.*", "--table=`Odd ``name`", "--table=Item"
        self.begin(f"{ITEM}; CREATE TABLE `Odd ``name` (`a\"b` int PRIMARY KEY); "
                   "CREATE TABLE left_out (a int)", *flags)
        self.begin("INSERT INTO `Odd ``name` VALUES (1); INSERT INTO left_out VALUES (1); "
                   f"DELETE FROM {other.name}.item WHERE id = 1", *flags)
        self.assertEqual({topic: sum(table.contents().values()) for (_, topic), table in
                          self.check("item").tables().items()},
                         {"item": 2, "Odd%20%60name": 1, f"{other.name}.item": 1})
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
        shown = self.tidemark("cat", self.sink, "--table", f"{self.database.name}.`Odd ``name`").output
        self.assertEqual(len(shown.splitlines()), 1)


class Unlogged:
    def test_cascades(self):
        self.begin(FAMILY)
        self.follow("UPDATE parent SET note = 1; INSERT INTO parent VALUES (3, 0)")
        self.assertEqual(truncates(self.check().rows), 0)
        self.follow("UPDATE parent SET id = 4 WHERE id = 2")
        self.assertEqual(truncates(self.rows("grandchild")), 0)
        log = self.follow("DELETE FROM parent WHERE id = 1")
        self.assertEqual("grandchild may have been changed by a cascade" in log, not self.logs_cascades)
        self.assertEqual(truncates(self.rows("child")), 0 if self.logs_cascades else 2)

    def test_a_cascade_from_a_table_that_is_left_out(self):
        self.begin(FAMILY, "--table=grandchild")
        self.begin("DELETE FROM parent WHERE id = 1", "--table=grandchild")
        self.check("grandchild")

    def test_a_cascade_that_is_added_and_used_while_the_feed_is_stopped(self):
        self.begin(f"{ITEM}; CREATE TABLE part (id int PRIMARY KEY, item int); "
                   "INSERT INTO part VALUES (1, 1)")
        self.follow("ALTER TABLE part ADD CONSTRAINT link FOREIGN KEY (item) REFERENCES item (id) ON DELETE "
                    "CASCADE; DELETE FROM item WHERE id = 1; ALTER TABLE part DROP FOREIGN KEY link")

    def test_a_cascade_costs_nothing_until_it_may_have_happened(self):
        self.begin(f"{ITEM}; CREATE TABLE part (id int PRIMARY KEY, item int); "
                   "INSERT INTO part VALUES (1, 1)")
        self.follow("ALTER TABLE part ADD FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE; "
                    "INSERT INTO part VALUES (2, 2); RENAME TABLE item TO thing")
        self.assertEqual(len(self.rows("part")), 2)
        self.follow("RENAME TABLE thing TO good; DELETE FROM good WHERE id = 1")

    def test_a_cascade_that_is_added_unseen(self):
        self.begin(f"{ITEM}; CREATE TABLE part (id int PRIMARY KEY, item int); "
                   "INSERT INTO part VALUES (1, 1)")
        log = self.follow("SET sql_log_bin = 0; ALTER TABLE part ADD FOREIGN KEY (item) REFERENCES item (id) "
                          "ON DELETE CASCADE; SET sql_log_bin = 1; DELETE FROM item WHERE id = 1")
        self.assertRegex(log, "part (has a cascading foreign key that its log does not|was made anew)")

    def test_a_session_in_statement_format(self):
        other = Database(self.server)
        self.begin(f"{ITEM}; CREATE TABLE {other.name}.sums (n int)")
        log = self.follow(f"SET binlog_format = STATEMENT; INSERT INTO {other.name}.sums "
                          "SELECT COUNT(*) FROM item")
        self.assertIn("logs statements", log)
        self.assertEqual(truncates(self.rows()), 0)
        log = self.follow(f"SET binlog_format = STATEMENT; USE {other.name}; "
                          f"UPDATE {self.database.name}.item SET name = 'x'")
        self.assertIn(f"table {self.database.name}.item may have been changed by a statement", log)

    def test_smaller_images_and_metadata(self):
        self.begin()
        self.assertIn("binlog_row_image",
                      self.follow("SET binlog_row_image = MINIMAL; UPDATE item SET name = 'x'"))
        with self.setting("binlog_row_metadata", "MINIMAL"):
            self.database.query("UPDATE item SET name = 'y'")
        self.assertIn("binlog_row_metadata", self.follow("DO 1"))

    def test_a_table_that_is_spoiled_all_the_time_is_set_aside(self):
        self.begin(f"{ITEM}; CREATE TABLE other (id int PRIMARY KEY); "
                   f"INSERT INTO item SELECT n + 3, 'x' FROM {numbers(999)}")
        feed = self.start_feed(*FAST)
        with Writer(self.database, lambda n: f"SET binlog_row_image = MINIMAL; UPDATE item SET name = {n} "
                                             f"WHERE id = 1; SET binlog_row_image = FULL; "
                                             f"INSERT INTO other VALUES ({n})"):
            feed.wait_until(lambda: "faster than it can be scanned again" in feed.log, "it is set aside")
        self.wait_for_feed(feed)
        feed.stop()
        self.check("other")
        self.assertIn("rejoins", self.follow("DO 1"))

    def test_rows_that_are_logged_and_rolled_back(self):
        other = Database(self.server)
        self.begin(f"{ITEM}; CREATE TABLE {other.name}.plain (n int) ENGINE = MyISAM")
        with self.database.connect() as connection:
            run(connection, "BEGIN; INSERT INTO item VALUES (3, 'c'); SAVEPOINT s; INSERT INTO item VALUES "
                            "(4, 'd'); CREATE TEMPORARY TABLE scratch (n int); ROLLBACK TO s; COMMIT")
            if self.server.is_mariadb:
                run(connection, "BEGIN; INSERT INTO item VALUES (5, 'e'); SAVEPOINT s; "
                                "INSERT INTO item VALUES (6, 'f'); "
                                f"INSERT INTO {other.name}.plain VALUES (1); ROLLBACK TO s; COMMIT")
        self.follow("DO 1")

    def test_ddl_that_is_not_logged(self):
        self.begin()
        self.follow("SET sql_log_bin = 0; ALTER TABLE item ADD n int DEFAULT 4; SET sql_log_bin = 1; "
                    "INSERT INTO item VALUES (3, 'c', 5)")

    def test_a_table_of_another_engine_is_set_aside_until_it_is_mended(self):
        log = self.begin(f"{ITEM}; CREATE TABLE plain (id int PRIMARY KEY) ENGINE = MyISAM; "
                         "INSERT INTO plain VALUES (1)").log
        self.assertIn(f"ALTER TABLE `{self.database.name}`.`plain` ENGINE = InnoDB;", log)
        self.check("item")
        self.follow("ALTER TABLE plain ENGINE = InnoDB")


class MysqlTest(Transactions, Unlogged, FeedTest):
    logs_cascades = True

    def test_compressed_transactions(self):
        self.begin()
        self.follow("SET binlog_transaction_compression = ON; "
                    f"INSERT INTO item SELECT n + 3, 'same' FROM {numbers(1000)}; " +
                    xa("packed", "DELETE FROM item WHERE id < 99", "XA PREPARE '{0}'; XA COMMIT '{0}'"))
        self.assertEqual(truncates(self.rows()), 0)

    def test_a_dump_is_loaded_outside_the_log(self):
        """These are mysqldump's statements. The feed first looks while the table is half full."""
        self.begin()
        time.sleep(1)  # the server keeps whole seconds of a table's making
        with self.database.connect() as loader:
            run(loader, "SET sql_log_bin = 0; DROP TABLE item; CREATE TABLE item (id int PRIMARY KEY, name "
                        "varchar(40)); LOCK TABLES item WRITE; INSERT INTO item VALUES (1, 'dumped')")
            feed = self.start_feed("--until=now")
            feed.wait_until(lambda: "item was made anew" in feed.log, "it has noticed")
            time.sleep(0.5)
            run(loader, "INSERT INTO item VALUES (7, 'dumped'); UNLOCK TABLES")
        feed.wait()
        self.assertEqual(truncates(self.check().rows), 1)

    def test_tagged_gtids(self):
        self.begin()
        self.follow("SET gtid_next = 'AUTOMATIC:batch'; INSERT INTO item VALUES (3, 'c'); "
                    "SET gtid_next = 'AUTOMATIC'; INSERT INTO item VALUES (4, 'd'); "
                    "SET gtid_next = 'AUTOMATIC:batch'; INSERT INTO item VALUES (5, 'e')")
        self.follow("INSERT INTO item VALUES (6, 'f')")
        self.assertEqual(len(self.rows()), 6)


class OlderPrimaryTest(FeedTest):
    """As in an upgrade, the replica could log cascades, and its primary cannot."""

    settings = {"innodb_native_foreign_keys": "ON"}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.replica = Server(primary=cls.server)
        cls.addClassCleanup(cls.replica.remove)

    def follow_replica(self, sql, user="cdc:pw"):
        self.database.query(sql)
        self.replica.catch_up_with(self.server)
        return self.catch_up(url=self.replica.url(self.database.name, user)).log

    def test_the_primary_decides_whether_cascades_are_logged(self):
        self.follow_replica(FAMILY)
        log = self.follow_replica("DELETE FROM parent WHERE id = 1")
        self.check()
        self.assertIn("grandchild may have been changed by a cascade", log)

    def test_an_ancestor_that_the_user_cannot_see(self):
        self.follow_replica(f"{FAMILY}; CREATE USER narrow IDENTIFIED BY 'pw'; GRANT SELECT ON grandchild TO "
                            "narrow; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow",
                            "narrow:pw")
        log = self.follow_replica("DELETE FROM parent WHERE id = 1", "narrow:pw")
        self.check("grandchild")
        self.assertIn("while its foreign keys were not known", log)


class MariadbTest(Transactions, Unlogged, FeedTest):
    flavour = MARIADB
    logs_cascades = False

    def test_domains_take_turns(self):
        self.begin()
        self.follow("; ".join(f"SET gtid_domain_id = {n % 3}; INSERT INTO item VALUES ({n}, 'x')"
                              for n in range(3, 900)))
        self.follow("INSERT INTO item VALUES (0, 'f')")
        self.assertEqual(len(self.rows()), 900)

    def test_hidden_columns_and_versioned_tables(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, name text UNIQUE); "
                   "CREATE TABLE past (id int PRIMARY KEY) WITH SYSTEM VERSIONING; CREATE SEQUENCE counter")
        log = self.begin("INSERT INTO item VALUES (NEXTVAL(counter), 'a'); INSERT INTO past VALUES (1)").log
        self.assertIn("past is system-versioned", log)
        self.assertEqual(len(self.check("item").rows), 1)
