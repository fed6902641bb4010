"""A MySQL shard and a MariaDB shard behind one relay, under one RESOLVED."""

import time

from tests.harness.sink import Sink, resolved_times
from tests.mysql.cases import ITEM, FeedTest, truncates
from tests.mysql.expected import Expected
from tests.mysql.servers import MARIADB, Database, Server
from tests.network.appliance import Appliance


class ShardsTest(FeedTest):
    def check_shards(self, sql):
        """Runs the SQL in each. Returns the sink."""
        for database in self.shards.values():
            database.query(sql)
        now = time.time_ns(), 0
        self.appliance.wait_until(lambda: resolved_times(self.sink)[-1:] > [now], "it has caught up")
        sink = Sink(self.sink)
        for name, database in self.shards.items():
            Expected(database, "item").compare_json({(None, "item"): sink.tables()[name, "item"]})
        return sink

    def test_a_feed_is_paused_loses_its_relay_and_is_rescanned(self):
        other = Server(MARIADB)
        self.addCleanup(other.remove)
        self.shards = {"eu": self.database, "us": Database(other)}
        for database in self.shards.values():
            database.query(ITEM)
        urls = {name: database.url for name, database in self.shards.items()}
        self.appliance = Appliance(self).start()
        key = self.appliance.create_key("all", *urls)
        relay = self.appliance.start_relay(key, urls)
        self.appliance.create_feed("shop", urls, self.sink)
        self.check_shards("DO 0")

        self.appliance.command("feed", "pause", "shop")
        self.database.query("INSERT INTO item VALUES (3, 'paused')")
        self.appliance.wait_until(lambda: self.appliance.feed("shop")["held_log_bytes"] == 0,
                                  "it is known to hold no log")
        self.appliance.command("feed", "resume", "shop")
        self.check_shards("UPDATE item SET name = 'resumed' WHERE id = 1")
        relay.kill()
        self.appliance.start_relay(key, urls)
        self.assertEqual(len(self.check_shards("DELETE FROM item WHERE id = 2").rows), 9)

        self.appliance.command("feed", "rescan", "shop", "--source=us")
        self.appliance.wait_until(lambda: truncates(Sink(self.sink).rows), "its rescan has begun")
        sink = self.check_shards("INSERT INTO item VALUES (4, 'last')")
        self.assertEqual([row.source for row in sink.rows if "truncate" in row.fields], ["us"])
        self.appliance.command("feed", "cancel", "shop")
        self.tidemark("verify", "--sink", self.sink, *(f"--source={name}={urls[name]}" for name in urls))
