"""Transfers between accounts that go on through failovers, and what a feed must make of them."""

import contextlib
import os
import threading
import time
from collections import Counter

import psycopg2

from tests.harness.program import wait_until
from tests.harness.sink import Sink

ROUNDS = int(os.environ.get("TIDEMARK_FAILOVER_ROUNDS", 20))
DELAY_MAX_S = 5
ACCOUNTS = 20
TRANSFER = """UPDATE account SET version = version + 1, balance = balance - 7 WHERE id = %s;
              UPDATE account SET version = version + 1, balance = balance + 7 WHERE id = %s"""


def connect(url):
    connection = psycopg2.connect(url, target_session_attrs="read-write", connect_timeout=2)
    connection.autocommit = True
    return contextlib.closing(connection)


class Bank:
    """`url` names every server."""

    def __init__(self, test, url):
        self.test, self.url = test, url
        self.transfers, self.acknowledged, self.delays = 0, Counter(), []
        with connect(url) as connection:
            connection.cursor().execute(f"""CREATE TABLE promotion (id serial PRIMARY KEY);
                CREATE TABLE account (id int PRIMARY KEY, version int, balance int);
                INSERT INTO account SELECT generate_series(0, {ACCOUNTS - 1}), 0, 0""")
        self.closed = threading.Event()
        self.teller = threading.Thread(target=self.transfer, daemon=True)
        test.addCleanup(self.closed.set)

    def transfer(self):
        while not self.closed.wait(0.05):
            with contextlib.suppress(psycopg2.Error), connect(self.url) as connection:
                while not self.closed.wait(0.003):
                    payer = self.transfers % (ACCOUNTS - 1)
                    connection.cursor().execute(TRANSFER, [payer, ACCOUNTS - 1])
                    self.acknowledged.update([payer, ACCOUNTS - 1])
                    self.transfers += 1

    def await_transfers(self):
        before = self.transfers
        wait_until(lambda: self.transfers > before + 50, "transfers are made")

    def time_promotion(self, feed, standby_url):
        """From the first moment at which that server takes a write, until the row is in the sink."""
        def write():
            began = time.monotonic()
            with contextlib.suppress(psycopg2.OperationalError), connect(standby_url) as connection:
                connection.cursor().execute("SET synchronous_commit = local; "
                                            "INSERT INTO promotion VALUES (DEFAULT)")
                return began
        promoted = wait_until(write, "the standby is promoted")
        feed.wait_until(lambda: len(list(self.test.sink.glob("2*/*-promotion-*"))) > len(self.delays),
                        "rows flow again")
        self.delays.append(time.monotonic() - promoted)

    def close(self):
        self.closed.set()
        self.teller.join()

    def audit(self, primary_url):
        """Each version of each account comes once, and each transaction leaves the sum at 0."""
        balances, versions, wall = Counter(), Counter(), None
        rows = Sink(self.test.sink).compare({None: primary_url}).of("account")
        for row in sorted(rows, key=lambda row: row.time):
            self.test.assertNotIn("truncate", row.fields)
            if row.time[0] != wall:
                self.test.assertEqual(balances.total(), 0)
            wall, account = row.time[0], row.fields["after"]
            self.test.assertEqual(account["version"], versions[account["id"]])
            versions[account["id"]] += 1
            balances[account["id"]] = account["balance"]
        for key, count in self.acknowledged.items():
            self.test.assertGreater(versions[key], count)

    def report(self):
        print(f"{len(self.delays)} promotions, {self.transfers} transfers; seconds from promotion "
              f"to rows: {' '.join(f'{delay:.1f}' for delay in self.delays)}")
        self.test.assertLess(max(self.delays), DELAY_MAX_S)
