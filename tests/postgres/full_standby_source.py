"""A feed from a standby under transfers between accounts, through kills, restarts, scans and a promotion.
TIDEMARK_FAILOVER_ROUNDS says how many."""

from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.bank import ROUNDS, Bank
from tests.postgres.test_standby_source import StandbyTest


class LoadTest(StandbyTest):
    def test_each_transfer_comes_once(self):
        bank = Bank(self, self.url)
        self.await_replay()
        feed = self.start_feed(*FAST, url=self.both)
        self.wait_for_feed(feed)
        bank.teller.start()
        for number in range(ROUNDS):
            self.database.query(f"CREATE TABLE new{number} AS SELECT 1 AS id; "
                                f"ALTER TABLE new{number} ADD PRIMARY KEY (id)")
            feed.wait_until(lambda: Sink(self.sink).of(f"new{number}"), "a new table is scanned")
            self.standby.stop(crash=number % 2 == 0)
            bank.await_transfers()
            self.standby.start()
            self.wait_for_feed(feed)
            feed.kill()
            # Enough for the backlog to be read in a batch.
            self.database.query("SELECT pg_logical_emit_message(false, 'filler', repeat('x', 20000000))")
            self.await_replay()
            feed = self.start_feed(*FAST, url=self.both)
            self.wait_for_feed(feed)
        self.cluster.stop()
        self.promote(waits=False)
        bank.time_promotion(feed, self.database.url)
        bank.await_transfers()
        bank.close()
        self.wait_for_feed(feed)
        feed.stop()
        bank.audit(self.database.url)
        bank.report()
