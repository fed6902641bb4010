"""Every kind of fault, at the leader's node and at another."""

from tests.spread import nodes


class FaultsTest(nodes.NodesTest):
    def test_nothing_is_lost_or_doubled(self):
        kinds = [self.kill, self.freeze, self.cut_off_from_etcd, self.restart_at_once,
                 self.cut_off_from_store, self.cut_off_from_relays, self.regroup_and_kill]
        self.suffer([fault for fault in kinds for _ in range(2)] + [self.lose_quorum])
