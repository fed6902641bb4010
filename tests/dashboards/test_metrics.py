"""The figures of /metrics, against what the sink and the databases really hold."""

import re

from tests.dashboards.prometheus import promtool
from tests.dashboards.watched import ENDLESS, HOSTILE, Site
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import ROOT, ProgramTest
from tests.harness.sink import Sink, published_files
from tests.network.namespaces import SOCKET, Network
from tests.postgres.valve import Valve
from tests.sinks.cluster import MockCluster


def is_counter(name):
    return name.endswith(("_total", "_bucket", "_sum", "_count"))


class GeneratedTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.site = Site()
        self.last = {}

    def look(self):
        """The rows published, having checked that no counter has fallen or gone."""
        metrics = self.site.metrics()
        self.assertEqual([key for key, value in self.last.items() if metrics.get(key, -1) < value], [])
        self.last = {key: value for key, value in metrics.items() if is_counter(key[0])}
        return sum(value for (name, _), value in metrics.items() if name == "tidemark_feed_rows_total")

    def test_counters_outlive_restarts_and_match_the_sink(self):
        feed, control = self.site.run(self, f"--source=a={ENDLESS}", f"--source=b={ENDLESS}")
        for verb, fields in (("feed.alter", {"options": ["file_size=1MiB"]}), ("feed.pause", {}),
                             ("feed.resume", {}), ("feed.pause", {})):
            before = self.look()
            if verb != "feed.resume":
                feed.wait_until(lambda: self.look() > before + 100, "more rows are published")
            control.ask(verb, name="default", **fields)
            feed.wait_until(lambda: self.look() and not control.feed()["settling"], "it has settled")
        rows = len(Sink(self.sink).rows)
        feed.wait_until(lambda: self.look() == rows, "the count is that of the sink")
        self.assertLess(control.feed()["rows"], rows)
        files = [path for path in published_files(self.sink) if path.suffix == ".ndjson"]
        total = self.site.total
        self.assertEqual((total("feed_files_total"), total("feed_bytes_total"), total("core_rows_total")),
                         (len(files), sum(path.stat().st_size for path in files), rows))
        self.assertEqual(total("feed_commit_duration_seconds_count"), total("feed_commits_total"))
        self.assertGreater(total("feed_commit_latency_seconds_sum"), 0)
        for histogram in ("feed_commit_latency_seconds", "feed_commit_duration_seconds"):
            self.assertEqual(total(f"{histogram}_bucket", le="+Inf"), total(f"{histogram}_count"))
        self.assertEqual(total("source_rows_total"), rows)
        self.assertGreater(total("source_bytes_total", source="a"), 0)
        self.assertEqual(self.site.values("feed_state", state="paused"), [1])
        self.assertGreater(total("feed_lag_seconds"), 0)
        feed.stop()

    def test_moves_and_ranges_follow_a_drained_core(self):
        feed, control = self.site.run(self, f"--source={ENDLESS}&tables=2")
        feed.wait_until(lambda: self.site.total("core_ranges") == 512, "its ranges are placed")
        home = next(core["core"] for core in control.ask("status")["cores"] if core["ranges"])
        control.ask("core.drain", core=home)
        feed.wait_until(lambda: self.site.total("source_moves_total") == 1, "they have moved")
        self.assertEqual(self.site.values("core_ranges", core=str(home)), [0])
        self.assertEqual(self.site.values("core_drained", core=str(home)), [1])
        self.assertEqual((self.site.total("core_ranges"), self.site.total("source_ranges")), (512, 512))

    def test_names_stay_text_and_promtool_accepts_it_all(self):
        appliance = self.site.serve(self, feeds={"lagging_threshold": "1s"})
        appliance.create_feed(HOSTILE, [HOSTILE, "é"], self.sink)
        appliance.wait_until(lambda: self.site.total("source_lag_seconds", source="é") >= 1,
                             "a source that never began lags")
        self.assertEqual(self.site.values("source_up", feed=HOSTILE, source=HOSTILE), [0])
        text = self.site.request("/metrics")[1]
        promtool("check", "metrics", text=text)
        self.assertEqual(set(re.findall(r"# TYPE tidemark_(\w+)", text)) -
                         set(re.findall(r"`(\w+)[`{]", (ROOT / "docs/monitoring.md").read_text())), set())
        self.assertNotIn(str(self.sink), self.site.request("/overview.json")[1])

    def test_an_error_is_counted_and_a_feed_made_again_counts_on(self):
        appliance = self.site.serve(self)
        appliance.join("host", {"a": ENDLESS})
        appliance.create_feed("shop", ["a"], self.sink, "--with", "on_error=fail")
        appliance.wait_until(self.look, "rows are published")
        control = connect(self, appliance.process, appliance.control)
        control.ask("feed.alter", name="shop", options=["max_row_size=16"])
        appliance.wait_until(lambda: self.site.total("feed_stopped_by_error"), "it has failed")
        before = self.look()
        appliance.create_feed("shop", ["a"], self.sink)
        appliance.wait_until(lambda: self.look() > before, "it goes on")
        self.assertEqual(self.site.values("feed_failures_total"), [1])
        self.assertEqual(self.site.values("feed_stopped_by_error"), [0])

    def test_delivered_files_are_counted_across_a_restart(self):
        appliance = self.site.serve(self)
        appliance.join("host", {"a": ENDLESS})
        appliance.create_feed("shop", ["a"], f"kafka://{MockCluster(self).brokers}")
        for verb in ("pause", "resume", "pause"):
            before = self.look()
            if verb == "pause":
                appliance.wait_until(lambda: self.look() > before + 50, "more rows are published")
            appliance.command("feed", verb, "shop")
        total = self.site.total
        appliance.wait_until(lambda: self.look() and total("delivery_bytes_total") >=
                             total("feed_bytes_total") > appliance.feed("shop")["bytes"], "both runs are in")
        self.assertEqual((total("delivery_up"), total("delivery_spooled_files")), (1, 0))

    def test_lost_packets_count_as_retransmits(self):
        network = Network(self)
        network.set_faults(udp_loss=0.1)
        appliance = network.appliance(SOCKET)
        appliance.join("host", {"a": "gen://?rows=1000000000&rate=5000"})
        appliance.create_feed("shop", ["a"], self.sink)
        appliance.wait_until(lambda: appliance.ask("top")["feeds"][0]["sources"][0]["retransmits_total"] > 9,
                             "packets are sent again")


class ScanTest(DatabaseTest):
    def test_scan_progress_retained_log_and_lagging_ranges(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, pad text);"
                            "INSERT INTO t SELECT n, repeat('p', 200) FROM generate_series(1, 5000) n;"
                            "ANALYZE t")
        valve = Valve(self.database, lambda number, sql: number >= 3)
        self.addCleanup(valve.close)
        site = Site()
        feed, _ = site.run(self, "--source", valve.url, "--with", "file_size=64KiB", "--with",
                           "lagging_threshold=2s")
        feed.wait_until(lambda: site.total("source_lagging_ranges") == 256 and
                        site.total("source_scan_chunks") - site.total("source_scan_chunks_left") == 3,
                        "three chunks are in, and the held scan lags")
        self.assertEqual(site.total("source_scanning"), 1)
        valve.opened.set()
        feed.wait_until(lambda: site.total("source_scanning") + site.total("source_lagging_ranges") == 0,
                        "it has caught up")
        self.database.query("INSERT INTO t VALUES (0, '')")
        feed.wait_until(lambda: site.total("source_retained_log_bytes") > 0, "the relay tells of the log")
        feed.wait_until(lambda: site.total("feed_rows_total") == 5001, "every row is counted")
        feed.stop()
