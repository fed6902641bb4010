"""A fleet is upgraded one host at a time: first the appliance, then each relay."""

import re

from tests.harness.sink import Sink
from tests.network.appliance import Appliance
from tests.network.shards import ShardsTest
from tests.upgrade.released import released


class FleetTest(ShardsTest):
    def setUp(self):
        super().setUp()
        self.make_shards("eu")
        self.appliance = Appliance(self)

    def start_old_relay(self, key):
        with released():
            return self.appliance.start_relay(key, self.source("eu"))

    def begin_with_an_old_relay(self):
        key = self.appliance.start().create_key("eu", "eu")
        relay = self.start_old_relay(key)
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.catch_up_with(self.appliance, ahead_s=0.5)
        return key, relay

    def await_error(self, pattern):
        self.appliance.wait_until(lambda: re.search(pattern, str(self.appliance.feed("shop")["error"])),
                                  f"the feed says {pattern}")

    def truncates(self):
        return sorted(row.topic for row in Sink(self.sink).rows if row.fields.get("truncate"))

    def test_feeds_and_keys_are_taken_over_under_load(self):
        appliance = self.appliance
        with released():
            key, relay = self.begin_with_an_old_relay()
            revoked = appliance.create_key("lost", "eu")
            appliance.command("key", "revoke", "lost")
            appliance.create_feed("idle", ["eu"], self.folder / "idle", "--table=accounts")
            appliance.command("feed", "pause", "idle")
            keys = appliance.ask("key", "list")
            appliance.process.kill()
        appliance.start()
        self.catch_up_with(appliance, ahead_s=0.5)
        self.assertEqual(appliance.ask("key", "list"), keys)
        self.assertEqual(appliance.feed("idle")["state"], "paused")
        appliance.start_relay(revoked, self.source("eu"))
        appliance.wait_until(lambda: appliance.relays()["refused"]["revoked_key"], "a revoked key is refused")
        appliance.start_relay(key, self.source("eu"))
        relay.wait_until(lambda: "fenced" in relay.log, "its successor has taken over")
        self.catch_up_with(appliance, ahead_s=0.5)
        self.finish(appliance)
        self.assertEqual(self.truncates(), [])

    def test_an_old_relay_scans_streams_and_restarts(self):
        key, relay = self.begin_with_an_old_relay()
        relay.kill()
        self.start_old_relay(key)
        self.catch_up_with(self.appliance, ahead_s=0.5)
        self.appliance.process.kill()
        self.finish(self.appliance.start())

    def test_an_old_relay_rescans_and_cancels(self):
        self.begin_with_an_old_relay()
        self.appliance.command("feed", "rescan", "shop")
        self.stop_load()
        self.appliance.wait_until(lambda: len(self.truncates()) == 2, "each table is scanned again")
        self.catch_up_with(self.appliance)
        self.appliance.command("feed", "cancel", "shop")
        self.appliance.wait_until(lambda: not self.database.holdings(), "the database is released")
        Sink(self.sink).compare({"eu": self.database.url})

    def test_an_old_relay_goes_on_beside_a_table_that_was_set_aside(self):
        appliance = self.appliance
        self.database.query("CREATE TABLE odd (id int PRIMARY KEY); INSERT INTO odd VALUES (1)")
        key = appliance.start().create_key("eu", "eu")
        relay = appliance.start_relay(key, self.source("eu"))
        appliance.create_feed("shop", ["eu"], self.sink)
        self.catch_up_with(appliance)
        self.database.query("ALTER TABLE odd DROP CONSTRAINT odd_pkey")
        appliance.wait_until(lambda: "odd is set aside" in appliance.process.log, "it is set aside")
        self.catch_up_with(appliance)
        relay.stop()
        self.start_old_relay(key)
        self.database.query("UPDATE odd SET id = 2; CREATE TABLE later (id int PRIMARY KEY)")
        appliance.wait_until(lambda: "later joins" in appliance.process.log, "the old relay gave a catalog")
        self.catch_up_with(appliance)
        self.assertEqual(appliance.feed("shop")["tables_set_aside"], 1)
        self.database.query("ALTER TABLE odd ADD PRIMARY KEY (id)")
        appliance.wait_until(lambda: appliance.feed("shop")["healthy"], "it has rejoined")
        self.stop_load()
        self.catch_up_with(appliance)
        appliance.process.stop()
        Sink(self.sink).compare({"eu": self.database.url})
        self.assertEqual(self.truncates(), ["odd"])

    def test_an_old_relay_takes_over_a_feed_that_excludes_a_table(self):
        appliance = self.appliance
        self.database.query("CREATE TABLE vault (id int PRIMARY KEY); INSERT INTO vault VALUES (1)")
        key = appliance.start().create_key("eu", "eu")
        relay = appliance.start_relay(key, self.source("eu"))
        appliance.create_feed("shop", ["eu"], self.sink, "--exclude=vault")
        self.catch_up_with(appliance)
        relay.stop()
        self.start_old_relay(key)
        self.stop_load()
        self.database.query("DROP TABLE vault")
        self.catch_up_with(appliance)
        appliance.process.stop()
        Sink(self.sink).compare({"eu": self.database.url})
        self.assertEqual(self.truncates(), [])

    def test_a_stored_gap_says_which_relay_to_upgrade(self):
        appliance = self.appliance
        key, relay = self.begin_with_an_old_relay()
        relay.stop()
        self.stop_load()
        self.database.drop_slots()
        relay = appliance.start_relay(key, self.source("eu"))
        self.await_error("--rescan")
        relay.stop()
        relay = self.start_old_relay(key)
        appliance.wait_until(lambda: appliance.relays()["connected"], "the old relay is back")
        self.start("feed", "rescan", "shop", "--control", appliance.control)
        self.await_error(r"\beu\b.*upgrade that relay")
        relay.stop()
        appliance.start_relay(key, self.source("eu"))
        appliance.command("feed", "resume", "shop")
        self.catch_up_with(appliance)
        appliance.process.stop()
        Sink(self.sink).compare({"eu": self.database.url})
        self.assertEqual(self.truncates(), ["accounts", "transfers"])
