"""Transfers between accounts that go on through kills and failovers, and what a feed must make of them."""

import contextlib
import random
import threading
import time
from collections import Counter

import pymysql

from tests.harness.program import FAST, spread_over, wait_until
from tests.mysql.cases import FeedTest, compare, numbers
from tests.mysql.servers import Server, run

ACCOUNTS = 64
TRANSFER = """UPDATE account SET version = version + 1, balance = balance - 7 WHERE id = {0};
              INSERT INTO entry VALUES ({0}, {1}), ({1}, {0});
              UPDATE account SET version = version + 1, balance = balance + 7 WHERE id = {1}"""
# What a server has logged, it must still have after it is killed.
DURABLE = {"innodb_flush_log_at_trx_commit": 2}


class Bank:
    def __init__(self, test):
        self.database = test.database
        self.database.query("CREATE TABLE account (id int PRIMARY KEY, version int, balance int); "
                            "CREATE TABLE entry (payer int, payee int); "
                            f"INSERT INTO account SELECT n, 0, 0 FROM {numbers(ACCOUNTS)}")
        self.transfers, self.closed = 0, threading.Event()
        self.tellers = [threading.Thread(target=self.transfer, args=[seed], daemon=True) for seed in range(2)]
        test.addCleanup(self.closed.set)

    def open(self):
        for teller in self.tellers:
            teller.start()

    def transfer(self, seed):
        chance = random.Random(seed)
        while not self.closed.wait(0.02):
            server = self.database.server
            with contextlib.suppress(pymysql.Error, OSError), \
                    pymysql.connect(unix_socket=str(server.socket), user="teller",
                                    database=self.database.name,
                                    client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS) as connection:
                while not self.closed.wait(0.004):
                    run(connection, TRANSFER.format(*sorted(chance.sample(range(ACCOUNTS), 2))) + "; COMMIT")
                    self.transfers += 1

    def await_transfers(self, count):
        goal = self.transfers + count
        wait_until(lambda: self.transfers >= goal, "transfers are made")

    def close(self):
        self.closed.set()
        for teller in self.tellers:
            teller.join()

    def audit(self, test):
        """Each version of each account comes once, and each transaction leaves the sum at 0."""
        sink = compare(test.sink, self.database, ["account"])
        balances, versions, wall = Counter(), Counter(), None
        for row in sorted(sink.of("account"), key=lambda row: row.time):
            test.assertNotIn("truncate", row.fields)
            if row.time[0] != wall:
                test.assertEqual(balances.total(), 0)
            wall, account = row.time[0], row.fields["after"]
            test.assertEqual(account["version"], versions[account["id"]])
            versions[account["id"]] += 1
            balances[account["id"]] = account["balance"]
        compare(test.sink, self.database)
        test.assertEqual(len(sink.of("entry")), versions.total() - ACCOUNTS)
        test.assertGreaterEqual(len(sink.of("entry")), self.transfers)


class BankTest(FeedTest):
    settings = DURABLE
    kills = 5
    failovers = 2

    def setUp(self):
        super().setUp()
        self.server.query("CREATE USER IF NOT EXISTS teller; GRANT SELECT, INSERT, UPDATE ON *.* TO teller")
        self.bank = Bank(self)

    def start_feed(self, *flags, url=None):
        return super().start_feed(*FAST, *spread_over(2), "--with=file_size=8KiB", *flags, url=url)

    def kill_feeds(self):
        self.catch_up()
        self.bank.open()
        chance = random.Random(1)
        for _ in range(self.kills):
            files = len(self.data_files())
            feed = self.start_feed()
            feed.wait_until(lambda: len(self.data_files()) > files, "it has published")
            time.sleep(chance.uniform(0, 0.1))
            feed.kill()
        self.bank.close()
        self.catch_up()
        self.bank.audit(self)

    def fail_over(self):
        """Every other time the primary is killed, and gives its replica the rest when it is back."""
        primary, replica = self.server, Server(self.flavour, primary=self.server, **self.settings)
        self.addCleanup(replica.remove)
        url = f"mysql://cdc:pw@127.0.0.1:{primary.port},127.0.0.1:{replica.port}/{self.database.name}"
        feed = self.start_feed(url=url)
        self.wait_for_feed(feed)
        self.bank.open()
        for turn in range(self.failovers):
            self.bank.await_transfers(40)
            if turn % 2 == 0:
                primary.kill()
                primary.start(read_only="ON")
                replica.follow(primary)
            else:
                primary.query("SET GLOBAL read_only = ON")
            replica.catch_up_with(primary)
            replica.promote()
            primary, replica = replica, primary
            self.database.server = primary
            self.bank.await_transfers(40)
            self.wait_for_feed(feed)
            replica.follow(primary)
        self.bank.close()
        self.wait_for_feed(feed)
        self.bank.audit(self)
        replica.catch_up_with(primary)
        self.server.promote()
