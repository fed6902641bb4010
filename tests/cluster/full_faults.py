"""A hundred faults of a cluster under the bank workload, with files, tables and a spread feed."""

from tests.cluster import faults
from tests.cluster.banks import FileFeed
from tests.lake.bank import rounds


class ManyFaultsTest(faults.FaultsTest):
    def start_feeds(self, a, b):
        return [FileFeed(self, a, "spread", self.shards, "--with=nodes=3"), *super().start_feeds(a, b)]

    def test_nothing_is_lost_or_doubled(self):
        kinds = [self.kill, self.freeze, self.cut_off_from_etcd, self.cut_off_from_store,
                 self.cut_off_from_relays, self.lose_quorum, self.kill, self.freeze, self.restart_at_once]
        self.suffer([kinds[number % len(kinds)] for number in range(rounds(100))])
