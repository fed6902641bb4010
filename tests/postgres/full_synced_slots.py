"""One feed through many failovers to a synchronous standby, under transfers between accounts.
TIDEMARK_FAILOVER_ROUNDS says how many."""

import shutil
import time

from tests.harness.program import FAST
from tests.postgres.bank import ROUNDS, Bank
from tests.postgres.pair import PairTest, configure


class SyncedSlotsTest(PairTest):
    def fail_over(self, crash):
        bank = Bank(self, self.url)
        feed = self.start_feed(*FAST, url=self.url)
        self.wait_for_feed(feed)
        bank.teller.start()
        for number in range(ROUNDS):
            self.start_standby()
            # Every other round leaves it to the feed to wait for the standby.
            configure(self.cluster, synchronous_standby_names="twin",
                      synchronized_standby_slots="" if number % 2 else "twin")
            self.wait_for_copy(feed)
            bank.await_transfers()
            self.cluster.stop(crash=crash)
            time.sleep(number * 3.3 % 7)  # so that promotions meet every stage of the feed's back-off
            self.promote(waits=False)
            bank.time_promotion(feed, self.database.url)
            shutil.rmtree(self.standby.data)
        bank.close()
        self.wait_for_feed(feed)
        feed.stop()
        bank.audit(self.database.url)
        bank.report()

    def test_switchovers(self):
        self.fail_over(crash=False)

    def test_crashes(self):
        self.fail_over(crash=True)
