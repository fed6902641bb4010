"""A hundred faults of a cluster under the bank workload."""

from tests.cluster import faults
from tests.lake.bank import rounds


class ManyFaultsTest(faults.FaultsTest):
    def test_nothing_is_lost_or_doubled(self):
        kinds = [self.kill, self.freeze, self.cut_off_from_etcd, self.cut_off_from_store,
                 self.cut_off_from_relays, self.lose_quorum, self.kill, self.freeze, self.restart_at_once]
        self.suffer([kinds[number % len(kinds)] for number in range(rounds(100))])
