"""One feed in several parts, on real shards and a real S3 server."""

from tests.feed.generated import failure_line
from tests.spread.shards import SpreadTest, sources_by_part


class LifeTest(SpreadTest):
    def read(self, *words):
        return self.start(*words, env=self.environment())

    def test_it_is_one_feed_from_its_creation_to_its_end(self):
        host = self.host
        self.start_load()
        follower = self.read("cat", self.uri(), "--follow")
        host.create("--with=nodes=3")
        feed = host.await_current()
        self.assertEqual(sources_by_part(feed), [["a", "d"], ["b"], ["c"]])
        self.assertEqual([source["name"] for source in feed["source_details"]], list(self.urls))
        self.assertRegex(host.feed("show", "bank").output, r"PART +NODE +STATE.*\n *2 +- +running .* a, ?d\n")
        self.assertEqual([each["name"] for each in host.control.ask("feed.list")], ["bank"])
        self.assertEqual([each["name"] for each in host.control.ask("status")["feeds"]], ["bank"])
        spans = host.control.ask("spans", feed="bank")["spans"]
        self.assertEqual({(span["feed"], span["source"]) for span in spans},
                         {("bank", name) for name in self.urls})
        host.wait_until(lambda: host.tables()["total"] == 2, "it has its tables")
        host.await_feed(lambda feed: feed["healthy"], "it is healthy")

        def stored():
            return {path: path.stat().st_mtime_ns for path in (host.appliance.state / "feeds").glob("*.json")}
        before = stored()
        for _ in range(3):
            host.await_current()
        self.assertEqual(stored(), before)

        host.feed("pause", "bank")
        names = self.names()
        self.assertEqual({part["condition"] for part in host.show()["parts"]}, {"paused"})
        host.restart(wipes=True)
        host.await_state("paused")
        self.assertEqual(self.names(), names)
        counted = host.show()["published_rows"]
        host.feed("resume", "bank")
        sink = self.check_bank(host)
        self.assertEqual(self.nodes_in_names(), {2, 3, 4})
        self.assertEqual(host.show()["published_rows"], len(sink.rows))
        self.assertEqual(host.control.ask("overview")["feeds"][0]["rows_total"], len(sink.rows) - counted)

        lines = "".join(path.read_text() for path in sink.files if path.suffix == ".ndjson")
        self.assertEqual(self.read("cat", self.uri()).wait().output, lines)
        follower.wait_until(lambda: len(follower.output) >= len(lines), "the follower has all")
        self.assertEqual(follower.output, lines)
        self.read("verify", "--sink", self.uri(), *self.source_flags()).wait()

        host.feed("cancel", "bank")
        host.wait_until(lambda: host.jobs() == ["bank.json"], "its parts are forgotten")
        self.assertEqual((self.holdings(), host.await_state("canceled")["releasing"]), ({}, []))


class MoveTest(SpreadTest):
    def test_a_feed_grows_and_shrinks_through_crashes(self):
        host = self.host
        self.start_load()
        host.create()
        host.await_current()
        slots = self.holdings()
        host.feed("alter", "bank", "--with=nodes=3")
        self.assertEqual(len(host.await_current()["parts"]), 3)
        self.suffer(3)
        host.feed("alter", "bank", "--with=nodes=1")
        self.assertNotIn("parts", host.await_current())
        self.check_bank(host)
        self.assertEqual((self.holdings(), host.jobs()), (slots, ["bank.json"]))


class RefusalTest(SpreadTest):
    shard_names = ("a", "b")

    def test_what_cannot_be_spread_is_refused(self):
        host = self.host
        for flag, need in (("--with=format=iceberg", "not format=iceberg"),
                           ("--with=release=spooled", "needs release=delivered"),
                           ("--with=nodes=65", "from 1 to 64")):
            self.assertIn(need, failure_line(host.create("--with=nodes=2", flag, status=2)))
        self.assertIn("needs an S3 sink", failure_line(
            host.feed("create", "f", "--source=a", "--sink", self.sink, "--with=nodes=2", status=2)))
        self.assertIn("kept for the parts", failure_line(
            host.feed("create", "f#1.2", "--source=a", "--sink", self.sink, status=2)))
        self.assertIn("is one node", failure_line(self.feed(self.database.url, "--with=nodes=2").wait(2)))

        def ignore_conditions(request):
            del request.headers["If-Match"], request.headers["If-None-Match"]
            return request.forward()
        host.proxy.rule = ignore_conditions
        self.assertIn("conditional writes", failure_line(host.create("--with=nodes=2", status=1)))
        host.proxy.heal()
        host.feed("cancel", "bank")
        self.assertEqual(self.server.keys(self.prefix), [])

        host.create("--with=release=spooled")
        host.await_current()
        self.assertIn("its bucket holds",
                      host.refusal("alter", "bank", "--with=nodes=2", "--with=release=delivered"))
