"""`status`, `top` and the metrics tell one truth of relays, stopped feeds, keys and tables."""

import re
import socket

from tests.boot.test_watchdog import stopped_core
from tests.dashboards.prometheus import promtool
from tests.dashboards.troubles import database_an_hour_ahead
from tests.dashboards.views import ViewsMixin, wall
from tests.dashboards.watched import ENDLESS, HOSTILE
from tests.harness.database import DatabaseTest
from tests.harness.program import ProgramTest
from tests.harness.sink import Sink, published_files
from tests.postgres.valve import Valve

CALM = {"min_checkpoint_frequency": "300ms", "resolved": "300ms"}
MIB = 2**20


class RelaysTest(ViewsMixin, ProgramTest):
    def setUp(self):
        super().setUp()
        self.serve(**CALM)

    def test_a_frozen_relay_is_named_and_loses_its_source_to_one_that_stands_by(self):
        key = self.appliance.create_key("host", "eu")
        self.appliance.join("other", {"us": ENDLESS})
        standby = self.appliance.start_relay(key, {"eu": ENDLESS})
        self.until(lambda: "connected" in standby.log, "the first relay is there")
        relay = self.appliance.start_relay(key, {"eu": ENDLESS})
        self.until(lambda: "fenced" in standby.log, "it stands by")
        self.create("shop", "eu", "us")
        self.until(lambda: self.control.source("eu", "shop").get("rows_per_second"), "rows flow")
        with relay.frozen():
            def silent():
                overview = self.control.ask("overview")
                return overview if overview["feeds"][0]["sources"][0]["silent"] else None
            overview = self.until(silent, "it is silent")
            status, top = self.status(), self.top()
            eu, us = overview["feeds"][0]["sources"]
            self.assertEqual((eu["activity"], eu["up"], eu["rows_per_second"]), ("silent relay", False, 0))
            self.assertEqual({overview["rows_per_second"], overview["feeds"][0]["rows_per_second"]},
                             {us["rows_per_second"]})
            self.assertEqual(overview["lag"]["text"], "1 of 2 sources is down")
            self.assertEqual([link["silent"] for link in overview["relays"]["links"]], [True, False])
            self.assertRegex(status, r"^Not healthy:\n  feed shop: source eu is .* behind \(silent relay\)")
            self.assertRegex(status, r"\nhost +valid +1 of 1 +127.0.0.1:\d+ \(silent\)")
            self.assertRegex(top, r"\n  eu +silent relay +\S+ s +0 ")
            self.expect_metric("source_silent", 1, source="eu")
            self.feed_when("shop", lambda feed: feed["healthy"] and
                           wall(feed["resolved"]) > wall(overview["time"]),
                           "the other relay has the source")
            self.assertRegex(self.appliance.process.log, r"source eu: its relay was silent for 15 s")
            self.assertNotIn("source us: its relay has said nothing", self.appliance.process.log)
        self.appliance.process.stop()
        rows = Sink(self.folder / "shop").rows
        ids = sorted(row.fields["after"]["id"] for row in rows if row.source == "eu")
        self.assertEqual(ids, list(range(1, len(ids) + 1)))

    def test_of_many_feeds_those_in_trouble_are_counted_and_the_worst_comes_first(self):
        self.appliance.join("host", {"up": "gen://?rows=1000000&rate=5"})
        shards = [f"orders-prod-shard-{number}" for number in range(21, 31)]
        self.create("wide", *shards)
        for number in range(16):
            self.create(f"down-{number:02}", "nowhere")
        self.create("zz-broken", "up", options=["max_row_size=16"])
        for name in ("a-well", "b-well"):
            self.create(name, "up")
        self.until(lambda: self.control.feed("zz-broken")["state"] == "paused" and
                   self.control.ask("status")["feeds_troubled"] == 18, "18 are in trouble")
        overview = self.control.ask("overview")
        self.assertEqual(overview["verdict"],
                         {"severity": "trouble", "text": "18 of 20 feeds are in trouble"})
        self.assertEqual([concern["feed"] for concern in overview["concerns"]][:2], ["zz-broken", "wide"])
        self.assertEqual([feed["name"] for feed in sorted(overview["feeds"], key=lambda feed: feed["rank"])],
                         [concern["feed"] for concern in overview["concerns"]] + ["a-well", "b-well"])
        self.assertEqual((overview["lag"]["severity"], overview["lag"]["text"]),
                         ("trouble", "26 of 28 sources are down"))
        self.assertRegex(self.status(), r"^Not healthy:\n  18 of 20 feeds are in trouble.*\n  feed zz-broken")
        top = self.top()
        self.assertRegex(top, r"Not healthy: 18 of 20 feeds are in trouble.*\n  zz-broken: .*\n  wide: ")
        self.assertEqual(re.findall(r"\n  (orders-\S+) +no relay", top), shards[:5])
        self.expect_metric("feeds_troubled", 18)

    def test_keys_relays_and_refusals_are_listed(self):
        self.assertIn("There are no keys; `tidemark key create`", self.status())
        self.assertIn("there is no key yet", self.top())
        self.appliance.join("good", {"eu": ENDLESS})
        self.appliance.join("lost", {"us": ENDLESS})
        self.until(lambda: len(self.appliance.relays()["connected"]) == 2, "both are connected")
        self.appliance.command("key", "revoke", "lost")

        def of_revoked_key():
            return [refusal for refusal in self.page_data()["relays"]["refusals"]
                    if refusal["reason"] == "revoked_key" and refusal["count"] > 1]
        refusal, = self.until(of_revoked_key, "it is refused again and again")
        self.assertEqual((refusal["key"], refusal["address"]), ("lost", "127.0.0.1"))
        overview = self.page_data()
        keys = overview["relays"]["keys"]
        self.assertEqual([(key["name"], key["state"], key["connected"]) for key in keys],
                         [("good", "valid", 1), ("lost", "revoked", 0)])
        self.assertEqual((overview["relays"]["connected"], overview["verdict"]["text"]),
                         (1, "No feed yet; a relay is being refused"))
        self.assertRegex(self.status(),
                         r"(?s)^Healthy.\n  a relay at 127.0.0.1 with key lost is refused: its key "
                         r"is revoked.*\ngood +valid +1 of 1 +127.*\n127.0.0.1 +lost ")
        self.assertRegex(self.top(), r"key good \(valid\): 1 of 1.*\n.*\n  refused 127.0.0.1 with key lost")

        for host in range(2, 50):
            socket.create_connection(("127.0.0.1", self.appliance.port),
                                     source_address=(f"127.0.0.{host}", 0)).close()
        self.until(lambda: self.appliance.relays()["refused"]["bad_handshake"] >= 48, "all are counted")
        self.assertEqual(len(self.appliance.relays()["refusals"]), 32)


class ProcessTest(ViewsMixin, ProgramTest):
    def test_what_was_published_outlives_a_kill_and_a_pause(self):
        self.serve(**CALM)
        self.appliance.join("host", {"eu": ENDLESS})
        self.create("shop", "eu", sink=self.sink)
        before = self.feed_when("shop", lambda feed: feed["published_rows"], "rows are published")
        self.appliance.process.kill()
        self.begin()
        self.assertGreaterEqual(self.control.feed("shop")["published_rows"], before["published_rows"])
        self.feed_when("shop", lambda feed: feed.get("rows"), "it goes on")
        self.appliance.command("feed", "pause", "shop")
        self.restart()
        rows = len(Sink(self.sink).rows)
        size = sum(path.stat().st_size for path in published_files(self.sink) if path.suffix == ".ndjson")
        feed = self.control.feed("shop")
        self.assertEqual((feed["published_rows"], feed["published_bytes"]), (rows, size))
        self.assertEqual((self.site.total("feed_published_rows"), self.site.total("feed_rows_total")),
                         (rows, 0))
        self.assertIn(f"published {rows:,} rows", self.top())
        self.feed_when("shop", lambda later: later["sink_lag_seconds"] > feed["sink_lag_seconds"],
                       "lag rises")

    def test_a_stopping_process_says_so(self):
        self.serve(**CALM)
        self.appliance.join("host", {"eu": ENDLESS})
        self.create("shop", "eu")
        self.feed_when("shop", lambda feed: feed["resolved"], "it runs")
        with stopped_core(self.appliance.process, 0):
            self.appliance.process.child.terminate()
            feed = self.feed_when("shop", lambda feed: feed["condition"] == "stopping", "it says so")
            self.assertEqual(feed["state"], "running")
            self.assertRegex(self.status(), r"(?s)^Stopping\.\n.*\nshop +stopping ")
            self.assertRegex(self.top(), r"(?s)Stopping.*\nshop  stopping")
            self.expect_metric("stopping", 1)
        self.appliance.process.wait()

    def test_a_clock_that_is_ahead_is_not_taken_for_no_lag(self):
        database = database_an_hour_ahead(self)
        database.query("CREATE TABLE t (id int PRIMARY KEY)")
        self.serve(**CALM)
        self.appliance.join("host", {"eu": database.url})
        self.create("shop", "eu")
        feed = self.feed_when("shop", lambda feed: feed["resolved"] and
                              (feed["concern"] or {}).get("kind") == "clock_ahead", "it has noticed")
        self.assertEqual((feed["healthy"], feed["lag_seconds"], feed["sink_lag_seconds"]), (False, 0, None))
        self.assertRegex(self.status(),
                         r"^Not healthy:\n  feed shop: source eu is (5\d|60) min ahead of this")
        self.assertRegex(self.top(), r"(?s)1 source's clock is ahead.*\n  eu .* ahead ")
        self.expect_metric("source_clock_ahead", 1)

    def test_ten_thousand_tables_are_given_by_the_page(self):
        self.serve()
        self.appliance.join("host", dict.fromkeys(("eu", "us"), f"{ENDLESS}&tables=10000&skew=5"))
        self.create(HOSTILE, "eu", "us", sink=self.sink, options=["min_checkpoint_frequency=2s"])
        path = "/tables.json?feed=" + "".join(f"%{byte:02x}" for byte in HOSTILE.encode())

        def busiest():
            tables = self.page_data(f"{path}&sort=rate&limit=2")["tables"]
            return tables if tables and tables[0]["rows_per_second"] > tables[1]["rows_per_second"] else None
        self.assertEqual(self.until(busiest, "one table is the busiest")[0]["state"], "streaming")
        names = [table["table"] for table in self.control.ask("feed.tables", name=HOSTILE, sort="name",
                                                              limit=20000)["tables"]]
        self.assertEqual((len(names), names), (10000, sorted(set(names))))
        page = self.page_data(f"{path}&sort=name&offset=9990&limit=50")
        self.assertEqual((page["total"], [table["table"] for table in page["tables"]]), (10000, names[9990:]))
        self.assertEqual(self.page_data(f"{path}&match={names[-1].upper()}")["matched"], 1)
        self.assertIn("and 9900 more", self.appliance.command("feed", "tables", HOSTILE).output)
        for wrong in ("&limit=1001", "&limit=0", "&offset=-1", "&sort=size"):
            self.assertEqual(self.site.request(path + wrong)[0], 400)
        for unknown in ("/tables.json", "/tables.json?feed=none"):
            self.assertEqual(self.site.request(unknown)[0], 404)
        self.assertIn("sort takes",
                      self.appliance.command("feed", "tables", HOSTILE, "--sort=size", status=2).log)


class DatabaseStatusTest(ViewsMixin, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id serial PRIMARY KEY, pad text)")
        self.serve(**CALM)

    def test_paused_and_unreleased_feeds_are_shown_with_the_log_that_they_hold(self):
        self.appliance.join("stays", {"eu": self.database.url})
        leaving = self.appliance.join("leaves", {"us": self.database.url})
        for name, source in (("resting", "eu"), ("ended", "us")):
            self.create(name, source)
            self.feed_when(name, lambda feed: feed["resolved"] and feed["held_log_bytes"], "it has its slot")
        leaving.stop()
        self.control.ask("feed.cancel", name="ended")
        self.appliance.command("feed", "pause", "resting")
        self.database.query("INSERT INTO t (pad) SELECT repeat('x', 1500) FROM generate_series(1, 3000)")
        held = self.feed_when("resting", lambda feed: feed["held_log_bytes"] > 4 * MIB,
                              "the growth of its log is seen")["held_log_bytes"]
        self.assertLessEqual(held, self.database.value(
            "SELECT max(pg_current_wal_insert_lsn() - restart_lsn) FROM pg_replication_slots"))
        self.assertRegex(self.status(),
                         r"^Healthy.\n  feed ended: source us is not released yet; it holds .*B of log"
                         r".*\n  feed resting: it is paused; it holds \S+ MiB of log\n")
        self.assertRegex(self.top(),
                         r"Healthy; 1 feed is paused; 1 feed has not released .*\n  ended: .* it holds "
                         r".*\n  resting: it is paused; it holds \S+ MiB")
        self.until(lambda: self.site.total("feed_held_log_bytes", feed="resting") >= held,
                   "the metric follows")
        self.expect_metric("feed_sources_unreleased", 1, feed="ended")
        promtool("check", "metrics", text=self.site.request("/metrics")[1])

        self.appliance.command("feed", "resume", "resting")
        self.feed_when("resting", lambda feed: feed["published_rows"] == 3000, "it goes on")
        before = self.control.feed("ended")
        self.restart()
        after = self.control.feed("ended")
        self.assertEqual((after["condition"], after["held_log_bytes"]),
                         ("releasing", before["held_log_bytes"]))
        self.control.ask("feed.cancel", name="ended", abandon=True)
        self.assertIsNone(self.control.feed("ended")["concern"])

    def test_each_table_has_its_state_and_its_scans_progress(self):
        self.database.query("CREATE TABLE keyless (n int)")
        self.database.query("INSERT INTO t (pad) SELECT repeat('p', 200) FROM generate_series(1, 5000)")
        self.database.query("ANALYZE t")
        valve = Valve(self.database, lambda number, sql: number >= 3)
        self.addCleanup(valve.close)
        relay = self.appliance.join("host", {"eu": valve.url})
        self.create("shop", "eu", options=["file_size=64KiB"])

        def tables():
            return {table["table"]: table for table in self.control.ask("feed.tables", name="shop")["tables"]}
        self.until(lambda: tables().get("t", {}).get("scan_percent"), "some of its chunks are in")
        table = tables()["t"]
        self.assertEqual((table["state"], table["complete"], table["scan_percent"] < 50),
                         ("scanning", None, True))
        self.assertRegex(self.appliance.command("feed", "tables", "shop").output,
                         r"\nkeyless +set aside .*\nt +scanning +\S+ +- +\d+%\nkeyless: .*REPLICA IDENTITY")
        valve.open()
        self.until(lambda: tables()["t"]["state"] == "streaming" and tables()["t"]["complete"],
                   "it is scanned")
        self.assertIsNone(tables()["t"]["scan_percent"])
        relay.stop()
        self.until(lambda: tables()["t"]["state"] == "source down", "the relay is missed")
