"""A node that lacks what the others have."""

import re

from tests.cluster.banks import FileFeed, Shard, urls_of
from tests.cluster.site import SiteTest
from tests.harness.program import wait_until


class MisfitsTest(SiteTest):
    def test_a_node_without_credentials_hands_feeds_back_and_status_says_why(self):
        shards = [Shard(self, name) for name in ("eu", "us")]
        a, = self.start_nodes("a")
        a.join("all", urls_of(shards))
        feeds = [FileFeed(self, a, "one", shards[:1]), FileFeed(self, a, "wide", shards, "--with=nodes=2")]
        for feed in feeds:
            feed.await_progress()
        b = self.node("b")
        b.credentials = {"AWS_EC2_METADATA_DISABLED": "true"}
        b.start()
        c, = self.start_nodes("c")
        self.await_relays(2)
        a.command("node", "drain", "a")
        wait_until(lambda: re.search("node b is passed over for the feed .*no credentials",
                                     a.command("status").output), "it says why")
        for feed in feeds:
            feed.await_progress()
        self.assertNotIn("is paused", b.process.log)
        a.command("node", "enable", "a")
        c.process.stop()
        a.process.stop()
        b.wait_until(lambda: {feed["state"] for feed in b.call("feed.list")} == {"paused"}, "none is left")
        a.start()
        self.await_relays(2, [a])
        for name in ("one", "wide"):
            b.command("feed", "resume", name)
        for shard in shards:
            shard.close()
        for feed in feeds:
            feed.check()
