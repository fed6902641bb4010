"""The long form: many kills, each at a write to the bucket that is drawn by lot; and rarer mishaps."""

from tests.harness.sink import Sink
from tests.lake.bank import rounds
from tests.sinks.s3_proxy import refusal
from tests.spread.shards import SpreadTest


class CrashTest(SpreadTest):
    def test_no_crash_in_a_regrouping_loses_or_doubles_a_row(self):
        self.start_load()
        self.host.create("--with=nodes=3")
        self.suffer(rounds(30))
        sink = self.check_bank(self.host, died_in_scan=True)
        print(f"\n{len(sink.rows)} rows in {len(sink.files)} files; "
              f"{sum('truncate' in row.fields for row in sink.rows)} truncates in the first scan", flush=True)


class MishapTest(SpreadTest):
    def setUp(self):
        super().setUp()
        self.start_load()
        self.host.create("--with=nodes=3")
        self.host.await_current()

    def test_a_restored_bucket_is_a_gap_and_gets_no_resolved_until_the_rescan(self):
        host = self.host
        host.feed("pause", "bank")
        backup = {key: self.server.read(self.prefix, key) for key in self.server.keys(self.prefix)}
        for wipes in (False, True):
            host.feed("resume", "bank")
            host.await_current()
            host.await_current()
            host.process.kill()
            lost = max(self.names())
            for key in self.server.keys(self.prefix):
                self.server.delete(self.prefix, key)
            for key, contents in backup.items():
                self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{key}", Body=contents)
            names, self.arrivals[:] = self.names(), []
            host.restart(wipes)
            self.assertRegex(host.await_state("paused")["error"], "rescan")
            self.assertEqual(self.names(), names)
            host.feed("rescan", "bank")
            host.await_current()
            self.assertGreater(min(set(self.names()) - set(names)), lost)
            host.feed("alter", "bank", "--with=nodes=2" if not wipes else "--with=nodes=4")
            host.await_current()
            host.feed("pause", "bank")
            backup = {key: self.server.read(self.prefix, key) for key in self.server.keys(self.prefix)}
        host.feed("resume", "bank")
        self.check_bank(host, rescanned=self.urls)

    def test_deleted_heads_are_written_again_and_an_outage_is_waited_out(self):
        host = self.host
        heads = [key for key in self.server.keys(self.prefix) if key.endswith("/head")]
        for key in heads:
            self.server.delete(self.prefix, key)
        host.wait_until(lambda: set(heads) <= set(self.server.keys(self.prefix)), "the heads are back")
        host.proxy.rule = lambda request: refusal(503, "ServiceUnavailable")
        host.await_feed(lambda feed: (feed["concern"] or {}).get("kind") == "sink_failing", "it says so")
        host.feed("pause", "bank")
        host.feed("resume", "bank")
        host.proxy.heal()
        self.check_bank(host)

    def test_no_resolved_falls_in_the_rescan_of_any_part(self):
        for _ in range(12):
            self.host.feed("rescan", "bank", f"--source={self.chance.choice('abc')}")
        self.host.await_current()
        self.host.feed("rescan", "bank")
        self.host.control.ask("feed.alter", name="bank", options=["nodes=2"])
        self.check_bank(self.host, rescanned=self.urls)

    def test_a_source_that_could_not_be_checked_is_taken_back_if_it_fails(self):
        host = self.host
        host.feed("alter", "bank", "--add-source=e")
        host.appliance.join("late", {"e": self.cluster.url("absent")})
        feed = host.await_feed(lambda feed: "taken back" in str(feed["error"]), "it is taken back")
        self.assertEqual((feed["state"], feed["sources"]), ("running", list(self.urls)))
        self.check_bank(host)

    def test_drop_delivers_what_dead_parts_had_left(self):
        host = self.host

        def keep_rows_out(request):
            return refusal(503, "ServiceUnavailable") if request.kind == "put" else request.forward()
        host.proxy.rule = keep_rows_out
        host.await_feed(lambda feed: feed["delivery"]["retries"] > 6, "its parts cannot publish")
        host.process.kill()
        host.relay.kill()
        names = self.names()
        self.tidemark("drop", "--sink", self.uri(), *self.source_flags(), env=self.environment())
        self.assertEqual(self.holdings(), {})
        self.assertGreater(len(Sink(self.download()).files), len(names))
