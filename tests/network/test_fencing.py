"""Two relays for one source."""

from tests.network.namespaces import AF_PACKET, Network
from tests.network.shards import ShardsTest


class FencingTest(ShardsTest):
    def test_the_older_relay_is_fenced_until_the_newer_is_gone(self):
        appliance = Network(self).appliance(AF_PACKET)
        self.make_shards("eu")
        older = appliance.join("older", self.source("eu"))
        appliance.create_feed("shop", ["eu"], self.sink)
        self.catch_up_with(appliance)

        def holder():
            return [relay["key"] for relay in appliance.relays()["connected"]]

        newer = appliance.join("newer", self.source("eu"))
        older.wait_until(lambda: "fenced, because a newer relay holds it" in older.log, "it is told why")
        appliance.wait_until(lambda: appliance.relays()["refused"]["fenced"] >= 4,
                             "the older has tried again")
        self.catch_up_with(appliance)
        self.assertEqual(holder(), ["newer"])
        self.assertEqual(appliance.process.log.count("its relay connected"), 2)

        appliance.process.kill()
        appliance.start()
        appliance.wait_until(lambda: appliance.relays()["refused"]["fenced"] >= 1,
                             "the older is fenced again")
        self.assertEqual(holder(), ["newer"])
        self.catch_up_with(appliance)

        newer.stop()
        appliance.wait_until(lambda: holder() == ["older"], "the older has taken over")
        self.finish(appliance)
