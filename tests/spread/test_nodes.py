"""The short form of full_nodes."""

from tests.spread import nodes


class ClusterTest(nodes.NodesTest):
    etcd_members = 1

    def test_each_node_has_a_part_and_any_may_be_lost(self):
        self.await_parts_on(3)
        for node in self.nodes.values():
            self.assertEqual([feed["name"] for feed in node.call("feed.list")], ["bank"])
            self.assertEqual({span["source"] for span in node.call("spans", feed="bank")["spans"]},
                             {shard.name for shard in self.shards})
            with self.assertRaisesRegex(RuntimeError, "there is no table absent"):
                node.call("feed.alter", name="bank", add_tables=["absent"])
        self.suffer([self.freeze, self.regroup_and_kill])

        self.await_parts_on(3)
        self.nodes["b"].command("feed", "cancel", "bank")
        self.nodes["c"].wait_until(lambda: not any(shard.database.holdings() for shard in self.shards),
                                   "the sources are released")
        self.nodes["c"].wait_until(
            lambda: not [path for node in self.nodes.values() for path in node.state.glob("*/bank%23*")],
            "its parts are forgotten")
