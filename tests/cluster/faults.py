"""Three nodes and three members of etcd, with default leases, and what can happen to them."""

import random
import signal
import time
from collections import Counter

from tests.cluster.banks import FileFeed, Shard, TableFeed, urls_of
from tests.cluster.site import ETCD, LEISURELY, RELAYS, STORE, SiteTest
from tests.harness.program import wait_until


class FaultsTest(SiteTest):
    etcd_members = 3
    lease = None
    feed_defaults = LEISURELY

    def setUp(self):
        super().setUp()
        self.chance = random.Random(1)
        self.shards = [Shard(self, name, rate=10) for name in ("eu", "us", "jp")]
        a, b, c = self.start_nodes("abc")
        a.join("all", urls_of(self.shards))
        self.await_relays(len(self.shards))
        self.feeds = self.start_feeds(a, b)
        self.await_progress()

    def start_feeds(self, a, b):
        return [FileFeed(self, a, "files", self.shards[:2]), TableFeed(self, b, "tables", self.shards[2:])]

    def target(self, feed):
        return self.owner(self.nodes["a"], feed.name)

    def await_progress(self):
        for feed in self.feeds:
            feed.await_progress()

    def others(self, node):
        return [other for other in self.nodes.values() if other is not node]

    def kill(self, node):
        node.lose()
        self.await_progress()
        node.start()

    def restart_at_once(self, node):
        node.process.kill()
        node.start()

    def freeze(self, node):
        node.freeze()
        self.await_progress()
        node.thaw()

    def cut_off_from_etcd(self, node):
        """It goes on until the next node's fence stops it."""
        asked = self.others(node)[0]
        with node.cut_off(ETCD):
            wait_until(lambda: node.name not in self.places(asked).values() or time.sleep(0.1),
                       "its feeds are given to others")
            self.await_progress()

    def cut_off_from_store(self, node):
        with node.cut_off(STORE):
            self.await_progress()

    def cut_off_from_relays(self, node):
        with node.cut_off(RELAYS):
            time.sleep(1)
            self.await_progress()

    def lose_quorum(self, node):
        stopped = self.chance.sample(self.etcd.members, 2)
        for member in stopped:
            member.process.child.send_signal(signal.SIGSTOP)
        wait_until(lambda: not node.call("node.list")["etcd_up"] or time.sleep(0.1), "it misses etcd")
        self.await_progress()
        for member in stopped:
            member.process.child.send_signal(signal.SIGCONT)

    def await_calm(self):
        def is_calm():
            time.sleep(0.1)
            return all((view := node.call("node.list"))["etcd_up"] and view["nodes_up"] == 3
                       for node in self.nodes.values())
        wait_until(is_calm, "all nodes are back")

    def suffer(self, faults):
        """Each strikes the node of a feed."""
        for fault in faults:
            time.sleep(self.chance.uniform(0, 0.5))
            feed = self.chance.choice(self.feeds)
            began = time.monotonic()
            fault(self.target(feed))
            self.await_calm()
            self.await_progress()
            print(f"{fault.__name__} at {feed.name}: {time.monotonic() - began:.1f} s", flush=True)
        for shard in self.shards:
            shard.close()
        for feed in self.feeds:
            feed.check()
        print(dict(Counter(fault.__name__ for fault in faults)))
