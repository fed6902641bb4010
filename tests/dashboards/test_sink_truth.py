"""Completeness, lag and health are those of the sink, not of the spool."""

from datetime import datetime, timezone

from tests.dashboards.troubles import SlowBucket
from tests.dashboards.views import ViewsMixin, wall
from tests.dashboards.watched import ENDLESS
from tests.harness.program import ProgramTest
from tests.sinks.cluster import BROKERS, MockCluster

THRESHOLD_S = 3
CALM = {"lagging_threshold": f"{THRESHOLD_S}s", "min_checkpoint_frequency": "500ms", "resolved": "500ms"}


def iso(text):
    return f"{datetime.fromtimestamp(wall(text) // 10**9, timezone.utc):%Y-%m-%dT%H:%M:%S}"


class SinkTest(ViewsMixin, ProgramTest):
    def start_feed(self, sink, *options):
        self.appliance.join("host", {"eu": ENDLESS})
        self.create("shop", "eu", sink=sink, options=options)
        self.feed_when("shop", lambda feed: feed["healthy"] and feed["sink_complete"],
                       "the sink has a RESOLVED")

    def expect_slow_sink(self):
        feed = self.feed_when("shop", lambda feed: feed["sink_behind"] and
                              feed["sink_lag_seconds"] > feed["lag_seconds"] + THRESHOLD_S,
                              "the sink is behind")
        self.assertEqual((feed["healthy"], feed["concern"]["kind"], feed["error"]),
                         (False, "sink_behind", None))
        self.assertEqual(feed["sink_complete"], feed["delivery"]["resolved"])
        self.assertGreater(wall(feed["resolved"]), wall(feed["sink_complete"]) + 10**9)
        self.expect_metric("feed_sink_behind", 1)
        self.expect_metric("healthy", 0)
        self.assertGreater(self.site.total("feed_sink_lag_seconds"), THRESHOLD_S)
        self.until(lambda: self.page_data()["lag"]["text"] == "1 sink is behind", "the page's data says so")
        self.see(self.status, r"^Not healthy:\n  feed shop: its sink is slow, and is \S+ s behind")
        self.see(self.top, r"Not healthy: 1 of 1 feed is in trouble.*\n  shop: its sink is slow")
        return feed

    def expect_recovery(self, slow):
        self.feed_when("shop", lambda feed: feed["healthy"] and
                       wall(feed["sink_complete"]) >= wall(slow["resolved"]), "the sink has caught up")

    def test_a_slow_bucket(self):
        bucket = SlowBucket(self)
        self.serve(env=bucket.environment, **CALM)
        self.start_feed(bucket.uri)
        bucket.delay_s = 12
        slow = self.expect_slow_sink()

        before = self.control.feed("shop")
        shown = self.status(), self.top(), self.appliance.command("feed", "show", "shop").output
        metric = self.site.total("feed_sink_complete_timestamp_seconds")
        table, = self.control.ask("feed.tables", name="shop")["tables"]
        after = self.control.feed("shop")
        in_bucket = bucket.resolved()
        self.assertLessEqual(wall(after["sink_complete"]), in_bucket)
        self.assertLessEqual(metric, in_bucket / 1e9 + 0.001)
        for text in shown:
            self.assertRegex(text, f"{iso(before['sink_complete'])}|{iso(after['sink_complete'])}")
        self.assertEqual(table["state"], "behind")
        self.assertLess(wall(table["complete"]), wall(slow["resolved"]))
        self.assertLess(wall(after["complete"]), wall(slow["resolved"]))

        bucket.delay_s = 0
        self.expect_recovery(slow)
        self.appliance.command("feed", "pause", "shop")
        self.assertEqual(wall(self.control.feed("shop")["sink_complete"]), bucket.resolved())

    def test_slow_brokers(self):
        kafka = MockCluster(self)
        self.serve(**CALM)
        self.start_feed(f"kafka://{kafka.brokers}")
        for broker in BROKERS:
            kafka.call("broker_set_rtt", broker, 1500)
        slow = self.expect_slow_sink()
        for broker in BROKERS:
            kafka.call("broker_set_rtt", broker, 0)
        self.expect_recovery(slow)

    def test_iceberg_tables_are_as_old_as_their_snapshots(self):
        self.serve(**CALM)
        self.appliance.join("host", {"eu": ENDLESS})
        self.create("shop", "eu",
                    options=["format=iceberg", "snapshot_interval=1h", "min_checkpoint_frequency=500ms"])
        self.feed_when("shop", lambda feed: feed["published_rows"], "it has rows")
        self.appliance.command("feed", "pause", "shop")
        paused = self.control.feed("shop")
        self.assertEqual(paused["sink_complete"], paused["resolved"])
        self.restart()
        self.assertEqual(self.control.feed("shop")["sink_complete"], paused["resolved"])

        self.appliance.command("feed", "resume", "shop")
        feed = self.feed_when("shop", lambda feed: feed["sink_complete"] and feed["healthy"] and
                              THRESHOLD_S < feed["sink_lag_seconds"] - feed["lag_seconds"],
                              "it is healthy, as no snapshot is overdue")
        self.assertLess(wall(feed["sink_complete"]), wall(feed["high_water"]) - 10**9)
        table, = self.control.ask("feed.tables", name="shop")["tables"]
        self.assertEqual({feed["iceberg_tables"][0]["current_time"], feed["table_times"][0]["complete"],
                          table["complete"]}, {feed["sink_complete"]})

    def test_a_sink_that_keeps_up_is_not_blamed_for_rare_resolved_times(self):
        self.serve(**CALM)
        self.start_feed(f"kafka://{MockCluster(self).brokers}", "resolved=1h")
        self.feed_when("shop", lambda feed: feed["healthy"] and feed["sink_lag_seconds"] < THRESHOLD_S and
                       wall(feed["high_water"]) > wall(feed["sink_complete"]) + THRESHOLD_S * 10**9,
                       "it is healthy long after its last RESOLVED")
