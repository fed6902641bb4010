"""One feed through many failovers to a synchronous standby, under transfers between accounts."""

import shutil
import threading
import time
from collections import Counter

import psycopg2

from tests.harness.program import FAST
from tests.postgres.pair import PairTest

ROUNDS = 20
ACCOUNTS = 20
TRANSFER = """UPDATE account SET version = version + 1, balance = balance - 7 WHERE id = %s;
              UPDATE account SET version = version + 1, balance = balance + 7 WHERE id = %s"""


class FailoversTest(PairTest):
    def transfer_until_stopped(self, connection, acknowledged):
        try:
            while True:
                payer = sum(acknowledged.values()) % (ACCOUNTS - 1)
                connection.cursor().execute(TRANSFER, [payer, ACCOUNTS - 1])
                acknowledged[payer] += 1
                time.sleep(0.002)
        except psycopg2.Error:
            connection.close()

    def fail_over(self, crash):
        self.database.query("CREATE TABLE account (id int PRIMARY KEY, version int, balance int); "
                            "INSERT INTO account SELECT generate_series(0, %s), 0, 0", [ACCOUNTS - 1])
        feed = self.start_feed(*FAST, url=self.url)
        self.wait_for_feed(feed)
        acknowledged, delays = Counter(), []
        for _ in range(ROUNDS):
            self.start_standby()
            self.make_synchronous()
            writer = threading.Thread(target=self.transfer_until_stopped, daemon=True,
                                      args=[self.database.connect(), acknowledged])
            writer.start()
            self.wait_for_copy(feed)
            self.cluster.stop(crash=crash)
            writer.join()
            self.promote()
            promoted = time.monotonic()
            self.wait_for_feed(feed)
            delays.append(time.monotonic() - promoted)
            shutil.rmtree(self.standby.data)
        feed.stop()
        versions = {key: [] for key in range(ACCOUNTS)}
        for row in self.check().of("account"):
            self.assertNotIn("truncate", row.fields)
            versions[row.fields["key"][0]].append(row.fields["after"]["version"])
        for key, seen in versions.items():
            self.assertEqual(seen, list(range(len(seen))))
            self.assertGreater(len(seen), acknowledged[key])
        print(f"{ROUNDS} rounds, {sum(acknowledged.values())} transfers; caught up at most "
              f"{max(delays):.1f} s after a promotion")

    def test_switchovers(self):
        self.fail_over(crash=False)

    def test_crashes(self):
        self.fail_over(crash=True)
