"""A feed that is spread over the nodes of a real cluster."""

import time

from tests.cluster import faults
from tests.cluster.banks import FileFeed
from tests.harness.program import wait_until


class NodesTest(faults.FaultsTest):
    def start_feeds(self, a, b):
        self.faults = 0
        return [FileFeed(self, a, "bank", self.shards, "--with=nodes=3")]

    def await_parts_on(self, count):
        def are_apart():
            feed = self.nodes["a"].call("feed.show", name="bank")
            nodes = {part["node"] for part in feed.get("parts", ()) if part["condition"] == "running"}
            return (len(nodes) == count and not feed["settling"] and feed) or time.sleep(0.2)
        return wait_until(are_apart, f"its parts run on {count} nodes")

    def target(self, feed):
        """The leader's node, and one that has only a part, in turn."""
        leader = self.nodes[self.await_parts_on(3)["node"]]
        self.faults += 1
        return leader if self.faults % 2 == 1 else self.chance.choice(self.others(leader))

    def regroup_and_kill(self, node):
        asked = self.others(node)[0]
        asked.call("feed.alter", name="bank", options=[f"nodes={self.chance.choice([1, 2])}"])
        time.sleep(self.chance.uniform(0, 0.4))
        self.kill(node)
        asked.call("feed.alter", name="bank", options=["nodes=3"])
