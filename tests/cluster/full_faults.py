"""A hundred faults of a cluster under the bank workload, with files, tables and a spread feed."""

from tests.cluster import faults
from tests.cluster.banks import FileFeed
from tests.lake.bank import rounds


class ManyFaultsTest(faults.FaultsTest):
    def start_feeds(self, a, b):
        return [FileFeed(self, a, "spread", self.shards, "--with=nodes=3"), *super().start_feeds(a, b)]

    def suffer_some(self, seed):
        """A quarter of them. A bucket with ever more files would slow its server down."""
        self.chance.seed(seed)
        kinds = [self.kill, self.freeze, self.cut_off_from_etcd, self.cut_off_from_store,
                 self.cut_off_from_relays, self.lose_quorum, self.kill, self.freeze, self.restart_at_once]
        self.suffer([kinds[(seed * 25 + number) % len(kinds)] for number in range(rounds(25))])

    def test_first_quarter(self):
        self.suffer_some(0)

    def test_second_quarter(self):
        self.suffer_some(1)

    def test_third_quarter(self):
        self.suffer_some(2)

    def test_fourth_quarter(self):
        self.suffer_some(3)
