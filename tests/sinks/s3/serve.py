"""Feeds to a bucket as jobs of an appliance."""

import itertools
import stat

from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink, parse_time, published_files, time_of_name
from tests.network.appliance import Appliance
from tests.sinks.bucket import SPOOLED, SharedBucket
from tests.sinks.s3_proxy import refusal


class ServeTest(SharedBucket, DatabaseTest):
    def test_a_feed_is_created_paused_mended_restarted_and_canceled(self):
        self.database.query("CREATE TABLE item (id int PRIMARY KEY)")
        ids = itertools.count()
        appliance = Appliance(self).start(env=self.environment())
        appliance.join("key", {"eu": self.database.url})

        def catch_up():
            self.database.query("INSERT INTO item VALUES (%s)", [next(ids)])
            now = self.database.now_ns(), 0
            appliance.wait_until(
                lambda: parse_time(appliance.feed("shop")["delivery"]["resolved"] or "0.0000000000") > now,
                "it has delivered up to now")

        self.proxy.rule = lambda request: refusal(404, "NoSuchBucket")
        self.assertIn("make the bucket", appliance.command("feed", "create", "shop", "--source=eu", "--sink",
                                                           self.uri(), status=1).log)
        self.assertEqual(self.database.holdings(), [])
        self.proxy.heal()
        appliance.command("feed", "resume", "shop")
        catch_up()
        self.assertIn(
            "belongs to the feed shop",
            appliance.command("feed", "create", "two", "--source=eu", "--sink", self.uri(), status=1).log)
        self.assertIn("read its rows there", appliance.command("feed", "tail", "shop", status=1).log)
        self.proxy.rule = lambda request: refusal(503, "SlowDown")
        view = appliance.wait_until(lambda: (view := appliance.feed("shop"))["error"] and view,
                                    "it is retrying")
        self.assertEqual((view["state"], view["healthy"], view["delivery"]["retries"] > 0),
                         ("running", False, True))
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        appliance.wait_until(lambda: appliance.feed("shop")["state"] == "paused", "it has paused")
        appliance.process.kill()
        appliance.start(env=self.environment())
        self.assertGreater(appliance.feed("shop")["delivery"]["spooled_files"], 0)
        self.assertEqual(stat.S_IMODE((appliance.state / "feeds/shop.json").stat().st_mode), 0o600)

        self.endpoint = self.server.endpoint
        self.assertIn("delivers to", appliance.command("feed", "alter", "shop", "--sink",
                                                       self.uri().replace("?", "x?"), status=1).log)
        appliance.command("feed", "alter", "shop", "--sink", self.uri())
        appliance.command("feed", "resume", "shop")
        catch_up()
        view = appliance.ask("feed", "pause", "shop")
        self.assertEqual((view["delivery"]["spooled_files"], view["delivery"]["resolved"], view["error"]),
                         (0, view["resolved"], None))
        self.assertEqual(time_of_name(self.names()[-1].split("/")[1][:33]), parse_time(view["resolved"]))
        appliance.command("feed", "resume", "shop")
        catch_up()
        appliance.command("feed", "cancel", "shop")
        appliance.wait_until(lambda: not self.database.holdings(), "the source is released")
        Sink(self.download()).compare({"eu": self.database.url})

    def test_a_canceled_feed_keeps_its_name_until_its_rows_are_delivered(self):
        self.database.query("CREATE TABLE item AS SELECT 7 AS id; ALTER TABLE item ADD PRIMARY KEY (id)")
        appliance = Appliance(self).start(env=self.environment())
        self.state = appliance.state / "spool/shop"
        create = ("feed", "create", "shop", "--source=eu", "--sink")
        self.proxy.rule = lambda request: (refusal(403, "AccessDenied") if request.command == "PUT" else
                                           request.forward())
        appliance.command(*create, self.uri(), SPOOLED)
        appliance.join("key", {"eu": self.database.url})
        appliance.wait_until(lambda: appliance.feed("shop")["state"] == "paused", "it has paused")
        appliance.command("feed", "cancel", "shop")
        appliance.wait_until(lambda: not appliance.feed("shop")["releasing"], "the source is released")
        spooled = published_files(self.state)
        self.assertTrue(spooled)
        for sink in (self.uri("&mistyped=1"), self.sink):
            log = appliance.command(*create, sink, status=1).log
            self.assertEqual(published_files(self.state), spooled)
            self.assertIn("has files that are not delivered", log)
        self.proxy.heal()
        self.feed(f"eu={self.database.url}", command="drop").wait()
        self.assertEqual([row.fields["after"] for row in Sink(self.download()).rows], [{"id": 7}])
        appliance.command(*create, self.sink)
