"""One fault of each kind."""

from tests.cluster import faults


class FewFaultsTest(faults.FaultsTest):
    def test_nothing_is_lost_or_doubled(self):
        self.suffer([self.kill, self.freeze, self.cut_off_from_etcd, self.restart_at_once, self.lose_quorum,
                     self.cut_off_from_store, self.cut_off_from_relays])
