"""One feed through many failovers by a real Patroni. TIDEMARK_FAILOVER_ROUNDS says how many."""

from tests.postgres.bank import ROUNDS
from tests.postgres.patroni import PatroniTest


class FailoversTest(PatroniTest):
    def test_switchovers(self):
        self.fail_over(ROUNDS, self.switch_over).report()

    def test_crashes(self):
        self.fail_over(ROUNDS, self.crash).report()
