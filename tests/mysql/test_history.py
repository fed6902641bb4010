"""Failovers, replicas, and logs that no longer continue the feed."""

import shutil
import signal
import time

from tests.harness.program import FAST
from tests.harness.sink import resolved_times
from tests.mysql.bank import BankTest
from tests.mysql.cases import ITEM, FeedTest, afters, numbers, truncates
from tests.mysql.servers import MARIADB, Server, run


class Gaps:
    def assert_gap(self, words):
        self.assertIn(words, self.catch_up(status=1).log)
        self.assertIn("--rescan", self.catch_up(status=1).log)
        self.catch_up("--rescan")
        self.assertTrue([row for row in self.check().rows if row.fields.get("gap")])
        self.follow("INSERT INTO item VALUES (99, 'after')")

    def test_a_purged_log(self):
        self.begin()
        self.server.purge_log()
        self.follow("INSERT INTO item VALUES (3, 'c')")
        self.database.query("CREATE TABLE other (n int); INSERT INTO item VALUES (4, 'd')")
        self.server.purge_log()
        self.assert_gap("purged")

    def test_a_restored_server(self):
        self.database.query(ITEM)
        self.server.stop()
        shutil.copytree(self.server.data, self.folder / "backup")
        self.server.start()
        self.begin("CREATE TABLE lost (n int); INSERT INTO lost VALUES (1); "
                   "INSERT INTO item VALUES (3, 'lost')")
        self.server.kill()
        shutil.rmtree(self.server.data)
        shutil.move(self.folder / "backup", self.server.data)
        time.sleep(1)  # MariaDB's log has whole seconds
        self.server.start()
        self.database.query("; ".join(f"INSERT INTO item VALUES ({n}, 'new')" for n in range(4, 9)))
        self.assert_gap("written to again")

    def test_a_reset_log(self):
        self.begin()
        is_old = self.server.is_mariadb or self.server.value("SELECT VERSION()").startswith("8.0")
        self.server.stop()
        self.server.start()
        self.server.query("RESET MASTER" if is_old else "RESET BINARY LOGS AND GTIDS")
        self.assert_gap("restored, reset")

    def test_a_lost_catalog(self):
        self.begin()
        for path in self.sink.glob(".tidemark/catalog-*"):
            path.unlink()
        self.follow("DELETE FROM item WHERE id = 1", "--rescan")

    def test_another_database_is_no_gap(self):
        self.begin()
        self.assertIn("began with the database", self.catch_up(url=self.server.url("sys"), status=1).log)
        self.follow("DELETE FROM item")


class Pair:
    """The class has a second server, which starts each test as a replica that has caught up."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.replica = Server(cls.flavour, primary=cls.server)
        cls.addClassCleanup(cls.replica.remove)

    def setUp(self):
        super().setUp()
        self.replica.follow(self.server)
        self.replica.catch_up_with(self.server)
        self.replica_url = self.replica.url(self.database.name)

    def test_a_lagging_replica_holds_resolved_back(self):
        self.database.query(ITEM)
        feed = self.start_feed(*FAST, url=self.replica_url)
        self.wait_for_feed(feed)
        self.replica.query("STOP REPLICA IO_THREAD")
        self.database.query("INSERT INTO item VALUES (3, 'c')")
        committed = time.time_ns()
        time.sleep(0.5)
        self.assertLess(resolved_times(self.sink)[-1][0], committed)
        self.replica.query("START REPLICA")
        self.wait_for_feed(feed)
        self.assertLess(self.check().rows[-1].time[0], committed)

    def test_a_replica_that_is_behind_the_feed_is_waited_for(self):
        self.replica.query("STOP REPLICA")
        self.begin()
        feed = self.start_feed(*FAST, url=self.replica_url)
        feed.wait_until(lambda: "has yet to apply" in feed.log, "it waits")
        self.replica.query("START REPLICA")
        self.database.query("DELETE FROM item WHERE id = 1")
        self.wait_for_feed(feed)
        self.assertEqual(len(self.check().rows), 3)

    def commit_as(self, server, origin, sql):
        """As a replica would apply the next transaction of one of several primaries."""
        with server.connect(self.database.name) as connection:
            if server.is_mariadb:
                run(connection, f"SET gtid_domain_id = {origin}, server_id = 99, timestamp = {self.second}")
            else:
                run(connection, f"SET gtid_next = '00000000-0000-0000-0000-{origin:012}:1'; "
                                f"SET original_commit_timestamp = {self.second}000000")
            run(connection, sql)

    def test_a_failover_inside_a_transaction_to_a_log_in_another_order(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, name longtext)")
        self.replica.catch_up_with(self.server)
        self.replica.promote()
        self.second = int(time.time())
        work = {11: f"INSERT INTO item SELECT n, REPEAT('x', IF(n = 50, 9000, 9)) "
                    f"FROM {numbers(99)} ORDER BY n",
                12: "INSERT INTO item VALUES (100, 'small')",
                13: f"INSERT INTO item SELECT n + 200, REPEAT('x', 1000000) FROM {numbers(17)}"}
        for server, order in [(self.server, [11, 12, 13]), (self.replica, [13, 12, 11])]:
            for origin in order:
                self.commit_as(server, origin, work[origin])
            server.query("FLUSH BINARY LOGS")
        self.catch_up("--with=max_row_size=4096", status=1)
        self.assertEqual(len(self.rows()), 50)
        self.catch_up(url=self.replica_url)
        rows = self.check().rows
        self.assertEqual([row.time for row in rows[:99]], [(rows[0].time[0], 2 * n) for n in range(1, 100)])
        self.assertEqual(len(rows), 117)

    def test_a_new_primary_with_gtids_of_its_own(self):
        self.begin()
        self.database.query("INSERT INTO item VALUES (3, 'old')")
        self.replica.catch_up_with(self.server)
        self.replica.promote()
        self.replica.query("INSERT INTO item VALUES (4, 'new')", database=self.database.name)
        self.catch_up(url=self.replica_url)
        self.assertEqual([row["name"] for row in afters(self.rows())[2:]], ["old", "new"])
        self.server.follow(self.replica)
        self.server.catch_up_with(self.replica)
        self.server.promote()
        self.follow("INSERT INTO item VALUES (5, 'back')")
        self.assertEqual(truncates(self.rows()), 0)

    def test_a_replica_that_is_promoted_while_it_is_behind(self):
        self.database.query(ITEM)
        self.replica.catch_up_with(self.server)
        self.replica.promote()
        self.begin("INSERT INTO item VALUES (3, 'lost')")
        self.assertIn("promoted while it was behind", self.catch_up(url=self.replica_url, status=1).log)


class MysqlGapTest(Gaps, FeedTest):
    def test_transactions_that_were_executed_and_never_logged(self):
        self.database.query(ITEM)
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.server.query("SET GLOBAL gtid_purged = '+00000000-0000-0000-0000-000000000009:1-5'")
        self.assertIn("--rescan", feed.wait(1).log)


class MariadbGapTest(Gaps, FeedTest):
    flavour = MARIADB

    def test_a_server_that_is_frozen_during_a_look_at_its_catalog(self):
        """One comes within 10 s, and by itself would wait for longer than this test does."""
        self.database.query(ITEM)
        feed = self.start_feed(*FAST, url=f"{self.database.url}?connect-timeout=12s")
        self.wait_for_feed(feed)
        self.server.child.send_signal(signal.SIGSTOP)
        try:
            feed.wait_until(lambda: "has stopped answering" in feed.log, "it has noticed")
        finally:
            self.server.child.send_signal(signal.SIGCONT)
        self.database.query("DELETE FROM item WHERE id = 1")
        self.wait_for_feed(feed)
        self.check()


class MysqlPairTest(Pair, FeedTest):
    pass


class MariadbPairTest(Pair, FeedTest):
    flavour = MARIADB


class MysqlBankTest(BankTest):
    def test_kills(self):
        self.kill_feeds()

    def test_failovers(self):
        self.fail_over()


class MariadbBankTest(MysqlBankTest):
    flavour = MARIADB
