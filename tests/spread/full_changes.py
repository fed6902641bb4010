"""How a spread feed is altered, stops, ends, and goes to another appliance."""

import json
import time

from tests.feed.generated import failure_line
from tests.harness.sink import Sink
from tests.spread.shards import SpreadTest, sources_by_part


class ChangeTest(SpreadTest):
    def test_alterations_reach_every_part(self):
        host = self.host
        host.create("--with=nodes=2", sources="ab")
        host.await_current()
        self.assertIn("no table absent", host.refusal("alter", "bank", "--add-table=absent"))
        self.assertRegex(host.refusal("alter", "bank", "--with=diff"), "not changed.*source a")
        self.assertIn("only that sink's settings",
                      host.refusal("alter", "bank", "--sink", host.uri.replace("feeds/", "other/")))
        host.feed("alter", "bank", "--add-source=c", "--add-source=d")
        self.assertEqual(sources_by_part(host.await_current()), [["a", "c"], ["b", "d"]])
        host.feed("rescan", "bank", "--source=b")
        host.await_current()
        host.wait_until(lambda: host.tables()["known"], "it knows its tables")
        self.assertIn("no table absent", host.refusal("rescan", "bank", "--table=absent"))
        host.feed("rescan", "bank", "--source=c", "--table=transfer")
        host.await_current()
        self.transfer()
        self.check_bank(host, rescanned="bc")

        host.feed("resume", "bank")
        host.feed("alter", "bank", "--drop-source=b", "--drop-source=d")
        self.assertEqual(sources_by_part(host.await_current()), [["a"], ["c"]])
        host.wait_until(lambda: set(self.holdings()) == {"a", "c"}, "the dropped sources are released")

        host.control.ask("feed.alter", name="bank", exclude_columns=["account.story"])
        host.restart(wipes=False)
        host.await_current()
        since = time.time_ns(), 0
        self.transfer("a", "c")
        host.await_current()
        rows = [row for row in Sink(self.download()).of("account")
                if row.time > since and row.fields["after"]]
        self.assertEqual({row.source for row in rows}, {"a", "c"})
        self.assertNotIn("story", json.dumps([row.fields for row in rows]))

    def test_an_error_in_one_part_stops_all_and_a_gap_stops_only_its_source(self):
        host = self.host
        host.create("--with=nodes=4", "--with=schema_change_policy=stop", "--with=on_error=fail")
        host.await_current()
        self.shards["c"].query("ALTER TABLE transfer ADD note int DEFAULT 1")
        feed = host.await_state("failed")
        self.assertRegex(feed["error"], "^source c: .*schema_change_policy")
        self.assertEqual({part["condition"] for part in feed["parts"]}, {"paused"})

        self.shards["b"].drop_slots()
        self.transfer()
        host.create("--with=nodes=4")
        host.await_feed(lambda feed: [entry["source"] for entry in feed["set_aside"]] == ["b"], "b has a gap")
        host.await_current()
        host.feed("rescan", "bank", "--source=b")
        self.check_bank(host, rescanned="bc")

    def test_an_export_and_an_end_time_end_with_one_resolved_for_all(self):
        host = self.host
        host.create("--with=nodes=3", "--with=initial_scan=only")
        host.await_state("succeeded")
        sink = self.check_bank()
        self.assertGreater(sink.resolved[-1], max(row.time for row in sink.rows))
        host.wait_until(lambda: not self.holdings() and host.jobs() == ["bank.json"], "nothing is left")

        self.prefix += "-ended"
        host.uri = self.uri()
        host.create("--with=nodes=2")
        host.await_current()
        self.transfer()
        end = time.time_ns() + 10**9

        def is_taken():
            nonlocal end
            end += 10**9
            return host.control.exchange(json.dumps({
                "version": 1, "verb": "feed.alter", "name": "bank",
                "options": [f"end_time={end}.0000000000"]}).encode())["ok"]
        host.wait_until(is_taken, "an end_time is ahead")
        host.await_state("succeeded")
        self.assertEqual(self.check_bank().resolved[-1], (end, 0))
        host.wait_until(lambda: not self.holdings(), "the sources are released")

    def test_another_appliance_takes_it_over_from_a_frozen_one_and_drop_ends_it(self):
        old, new = self.host, self.new_host()
        self.start_load()
        old.create("--with=nodes=3")
        old.await_current()
        self.assertIn("is spread over nodes", failure_line(new.create(status=1)))
        new.feed("cancel", "bank")
        self.assertIn("also has a source d",
                      failure_line(new.create("--with=nodes=2", sources="abc", status=1)))
        new.feed("cancel", "bank")
        drop = ("drop", "--sink", self.uri(), *self.source_flags())
        self.assertIn("has the feed", failure_line(self.tidemark(*drop, env=self.environment(), status=1)))
        new.create("--with=nodes=2")
        new.await_feed(lambda feed: "waiting to take it over" in str(feed["error"]), "it stands by")

        with old.process.frozen(), old.relay.frozen():
            self.database.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                                "WHERE backend_type = 'walsender'")
            self.assertEqual(len(new.await_current()["parts"]), 2)
        self.assertIn("taken over by", old.await_state("paused")["error"])
        old.feed("cancel", "bank")
        old.wait_until(lambda: old.jobs() == ["bank.json"], "its parts are forgotten")
        self.assertEqual(set(self.holdings()), set(self.urls))
        self.check_bank(new)

        self.tidemark(*drop, env=self.environment())
        self.assertEqual(self.holdings(), {})
        self.check_bank()
