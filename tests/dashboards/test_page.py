"""The live page in headless Chromium. These are one module so that they share the browser."""

import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.boot.test_watchdog import stopped_core
from tests.dashboards.browser import BOX, Browser
from tests.dashboards.page import LEGIBILITY, PageMixin, seconds_of, wall_of
from tests.dashboards.troubles import SlowBucket
from tests.dashboards.watched import ENDLESS, HOSTILE, SPELLED_OUT
from tests.harness.database import DatabaseTest
from tests.harness.program import ProgramTest
from tests.harness.sink import parse_time
from tests.network.appliance import Appliance
from tests.postgres.held_scan import HeldScan
from tests.sinks.etcd import Etcd

SHARDS = [f"orders-prod-shard-{number}" for number in range(21, 31)]
NO_TIME = "0.0000000000"
GATEWAY_PAGE = "<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>"


def setUpModule():
    PageMixin.browser = Browser(unittest.addModuleCleanup)


class TruthTest(PageMixin, ProgramTest):
    def test_completeness_lag_and_health_are_those_of_a_slow_bucket(self):
        bucket = SlowBucket(self)
        feed = self.start("run", "--source", ENDLESS, "--sink", bucket.uri, "--state", self.folder / "spool",
                          "--http", self.site.port, "--with=min_checkpoint_frequency=500ms",
                          "--with=resolved=500ms", "--with=lagging_threshold=3s", env=bucket.environment)
        feed.wait_until(bucket.resolved, "the bucket has a RESOLVED")
        self.open()
        self.see("#verdict", ["Healthy"])
        bucket.delay_s = 12
        self.see_match(".concerns li", "^default its sink is slow")
        self.until(lambda: wall_of(self.facts()["Complete up to"]) == bucket.resolved() // 10 ** 9,
                   "it is as complete as the bucket")
        self.until(lambda: seconds_of(self.facts()["Lag"]) > 4, "the lag is the bucket's")
        self.assertLessEqual(wall_of(self.facts()["Complete up to"]), bucket.resolved() / 1e9)
        self.assertGreater(seconds_of(self.each(".lag.trouble .headline b")[0]), 4)
        self.assertIn("in trouble", self.each("#verdict.trouble")[0])
        self.see(".sources .fine .words", ["streaming"])
        self.check_legible("slow-bucket")

    def test_a_node_shows_the_feeds_of_another_and_its_loss(self):
        (self.folder / "secret").write_text("ab" * 32)
        cluster = {"etcd": Etcd(self).start().members[0].address, "secret_file": self.folder / "secret"}
        self.serve(cluster={**cluster, "node": "here"})
        (self.folder / "there").mkdir()
        other = Appliance(self, folder=self.folder / "there", cluster={**cluster, "node": "there"}).start()
        other.join("host", {"eu": ENDLESS})
        other.create_feed("shop", ["eu"], self.sink)
        self.open()
        self.see(".nodes td.words", ["up", "", "up", "shop"])
        self.see(".sources .words:not(th)", ["streaming"])
        self.assertEqual(self.facts("shop")["Node"], "there (stays)")
        other.process.kill()
        self.see(".nodes td.words", ["down", "shop", "up", ""])
        self.see("#verdict.trouble", ["1 of 1 feed is in trouble; node there is down"])
        self.check_legible("lost-node")

    def test_a_frozen_relay_sends_nothing_is_named_and_loses_its_source(self):
        self.serve()
        relay = self.appliance.join("eu-host", {"eu": ENDLESS})
        self.appliance.join("us-host", {"us": ENDLESS})
        self.create_feed("shop", "eu", "us")
        self.open()
        self.see(".sources .words:not(th)", ["streaming", "streaming"])
        self.until(lambda: "0" not in self.each(".sources [data-heading='Rows/s']"), "both send rows")
        # The silence ends by itself, so the page keeps a copy of how it looked.
        self.each("main", """new MutationObserver(() => {
            if (it.querySelector('[data-key=eu] .words').textContent === 'silent relay')
                window.silence = it.cloneNode(true);
        }).observe(it, {characterData: true, subtree: true})""")
        with relay.frozen():
            self.see(".sources [data-key=eu] .words", ["no relay"])
            concern, headline, feed, frozen, living, key = self.browser.driver.execute_script(
                "return [...silence.querySelectorAll(arguments[0])].map(it => it.textContent)",
                ".concerns li, .throughput .headline b, [data-key='Rows/s'] dd, "
                ".sources [data-heading='Rows/s'], .keys [data-key=eu-host] [data-heading=Relay]")
            self.assertRegex(concern, r"^shop source eu .*\(silent relay\)")
            self.assertEqual((headline.split()[0], feed, frozen, key), (living, living, "0", "silent"))
            self.see(".keys [data-key=eu-host] [data-heading=Served]", ["0 of 1"])
        self.see("#verdict", ["Healthy"])

    def test_the_empty_page_gives_the_steps_and_lists_relays_and_refusals(self):
        self.serve()
        self.open()
        self.see("#verdict", ["No feed yet"])
        for step, command in zip(self.each(".steps code"), ("key create", "tidemark-relay", "feed create"),
                                 strict=True):
            self.assertIn(command, step)
        self.assertEqual(self.each(".steps .ok"), [])
        self.appliance.join("eu-host", {"eu": ENDLESS})
        self.appliance.join("old-host", {"us": ENDLESS})
        self.see(".keys [data-heading=Relay]", ["connected", "connected"])
        self.appliance.command("key", "revoke", "old-host")
        self.see(".refusals td.name", ["old-host"])
        self.assertEqual(self.cells(".keys"), [["eu-host", "connected", "127.0.0.1", "eu", "1 of 1"],
                                               ["old-host", "revoked", "", "us", "0 of 1"]])
        self.assertIn("revoked", self.cells(".refusals")[0][2])
        self.see_match(".concerns li", "old-host")
        self.assertEqual(len(self.each(".steps .ok")), 2)
        self.check_legible("no-feed")
        self.create_feed("shop", "eu")
        self.see(".steps", [])
        self.assertEqual(self.browser.complaints(), [])


class ReadingTest(PageMixin, ProgramTest):
    def test_figures_move_while_a_selection_and_the_focus_stay(self):
        self.serve()
        self.appliance.join("host", {"eu": ENDLESS, "us": ENDLESS})
        self.create_feed("first", "eu")
        self.create_feed("second", "us")
        self.open()
        self.see("#verdict", ["Healthy"])
        self.until(lambda: self.facts("first").get("Last commit"), "it commits")
        self.each("#verdict", "new MutationObserver(() => window.announced = true)"
                  ".observe(it, {childList: true, characterData: true, attributes: true, subtree: true})")
        self.wait_for_updates()
        self.assertEqual(self.each("#verdict", "[it.role, 'announced' in window]"), [["status", False]])

        for paused, other in (("second", "first"), ("first", "second")):
            self.each(f"#feed-{paused} .openers :last-child", "it.focus()")
            self.each(f"#feed-{paused} h2 bdi", "getSelection().selectAllChildren(it)")
            self.control.ask("feed.pause", name=paused)
            self.see(f"#feed-{paused} .badge", ["paused"])
            self.see(".feed h2", [paused, other])
            published = self.facts(other)["Published"]
            self.until(lambda: self.facts(other)["Published"] != published, "the other's figures move")
            self.assertEqual(self.each(f"#feed-{paused} :focus", "[it.textContent, String(getSelection())]"),
                             [["Tables", paused]])
            self.control.ask("feed.resume", name=paused)
        self.assertEqual(self.each("#verdict", "'announced' in window"), [True])

    def test_sources_can_be_told_apart_and_read_by_touch_and_keyboard(self):
        lost = SHARDS[7]
        self.serve(feeds={"min_checkpoint_frequency": "500ms"})
        relay = self.appliance.join("lost", {lost: ENDLESS})
        others = self.appliance.join("others", {name: ENDLESS for name in SHARDS if name != lost})
        self.create_feed("orders", *SHARDS)
        self.open()
        self.see(".sources td.words", ["streaming"] * 10)
        self.assertEqual(self.each(".sources td.name", "it.innerText"), SHARDS)
        self.assertEqual(self.each(".names span", "it.innerText"), SHARDS)
        self.wait_for(".lag.ok")
        self.check_legible("healthy")

        relay.kill()
        self.see(".reading.trouble bdi", [lost])
        self.check_legible("source-down")
        self.browser.emulate(390)
        name, activity, lag, _, _, reason = self.cells(".sources")[0]
        self.assertEqual((name, activity), (lost, "no relay"))
        self.assertGreater(seconds_of(lag), 0)
        self.assertEqual(reason, self.control.source(lost, "orders")["error"])
        gap, pointer = self.each(".trouble .gap, .pointer i", BOX)
        self.assertAlmostEqual(gap["left"] + gap["right"], pointer["left"] + pointer["right"], delta=2)

        self.browser.tap(".frontier .plot", 0.25)
        self.see(".frontier .reading bdi", [SHARDS[2]])
        self.browser.tap(".lag .plot", 0.99)
        self.see_match(".lag .reading", r"^[\d.]+ m?s, \d+ s ago$")
        self.open()
        for _ in range(len(self.each("a, button, [tabindex]"))):
            self.browser.press("TAB")
            if self.each(".throughput .plot:focus"):
                self.see_match(".throughput .reading", r"\d+ s ago$")
            if self.each(".frontier .plot:focus"):
                break
        self.browser.press("LEFT")
        self.see(".frontier .reading bdi", [SHARDS[6]])

        others.kill()
        self.see_match(".lag.trouble .headline", "10 of 10 sources are down")
        self.assertEqual(self.browser.complaints(), [])

    def test_lost_contact_is_told_in_words_that_stay_in_sight(self):
        self.site.run(self, "--source", ENDLESS)
        site, answers = self.site, []

        class Proxy(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.removeprefix("/tidemark")
                status, body = answers[-1] if answers else site.request(path)
                kinds = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
                self.send_response(status)
                self.send_header("Content-Type", kinds.get(path.rpartition(".")[2], "text/html"))
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *arguments):
                pass
        proxy = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Proxy))
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        self.addCleanup(proxy.shutdown)
        self.open(f"http://127.0.0.1:{proxy.server_port}/tidemark/")
        self.see("#verdict", ["Healthy"])

        answers.append((502, GATEWAY_PAGE))
        self.see_match("#verdict.trouble", "^No figures since .* UTC: a proxy answered 502 Bad Gateway$")
        self.assertEqual(self.each(".stale .feed .badge"), ["was running"])
        self.check_legible("lost-contact")
        self.browser.emulate(390, 400)
        self.assertGreater(self.each("html", "(scrollTo(0, 1e6), scrollY)")[0], 400)
        self.assertTrue(0 <= self.each("#verdict", BOX)[0]["top"] < 40)
        answers.append((200, "<html>Please log in</html>"))
        self.see_match("#verdict.trouble", "something else answers here")
        answers.clear()
        self.see("body:not(.stale) #verdict", ["Healthy"])

    def test_the_check_of_legibility_finds_faint_cut_and_covered_text(self):
        self.browser.driver.get("data:text/html,<p style='color:gray'>faint</p>"
                                "<p style='width:9px;overflow:hidden'>long</p>"
                                "<p style='height:0;margin:0'>under</p>over")
        self.assertEqual(self.browser.driver.execute_script(LEGIBILITY),
                         ['"faint" has a contrast of 3.95', '"long" is cut', '"over" lies on "under"'])


class DatabaseFeedsTest(PageMixin, DatabaseTest):
    def test_troubles_are_counted_and_ranked_and_what_holds_a_log_is_at_the_top(self):
        self.database.query("CREATE TABLE t (id serial PRIMARY KEY)")
        names = [f"feed-{number:02}" for number in range(20)]
        urls = {name: "gen://?rows=1000000&rate=1" for name in names}
        urls[names[0]] = urls[names[-1]] = self.database.url
        self.serve(feeds={"min_checkpoint_frequency": "1s", "resolved": "1s"})
        many = self.appliance.join("many", {name: urls[name] for name in names[:17]})
        worst = self.appliance.join("worst", {"feed-17": urls["feed-17"]})
        self.appliance.join("rest", {name: urls[name] for name in names[18:]})
        for name in names:
            self.create_feed(name, name)
        self.open()

        def hold_logs():
            self.database.query("INSERT INTO t DEFAULT VALUES")
            return all(self.control.feed(name)["held_log_bytes"] for name in ("feed-00", "feed-19"))
        self.until(hold_logs, "both relays have told of a log")
        self.see("#verdict", ["Healthy"])
        self.check_legible("twenty-feeds")

        self.control.ask("feed.pause", name="feed-19")
        self.see_match(".concerns li", r"^feed-19 .*paused.* \d[\d.]* \w?i?B")
        self.assertIn("1 feed is paused", self.each("#verdict.notice")[0])

        worst.kill()
        self.see_match(".concerns li", "^feed-17 ")
        lost = time.time_ns()
        self.until(lambda: all(parse_time(self.control.feed(name)["resolved"] or NO_TIME)[0] > lost
                               for name in names[:17]), "the others are ahead of it")
        many.kill()
        self.see_match("#verdict.trouble", "^18 of 20 feeds")
        self.assertEqual((self.each(".concerns a")[0], self.each(".feed h2")[0]), ("feed-17", "feed-17"))
        self.assertEqual(self.each(".feed h2")[-2:], ["feed-19", "feed-18"])

        self.control.ask("feed.cancel", name="feed-00")
        self.see("#feed-feed-00 .badge", ["releasing"])
        self.assertEqual(self.each(".concerns .notice a"), ["feed-00", "feed-19"])
        self.see_match(".concerns li", r"^feed-00 .* \d[\d.]* \w?i?B")
        self.assertRegex(self.facts("feed-00")["Log held"], r"^\d")
        self.check_legible("feeds-down")
        self.assertLess(self.each(".concerns", BOX)[0]["bottom"], 400)
        self.browser.click(".concerns button", "Show all 17")
        self.until(lambda: len(self.each(".concerns li")) == 19, "all are listed")
        self.browser.click(".concerns a", "feed-19")
        header, card = self.each("header, #feed-feed-19", BOX)
        self.assertTrue(header["bottom"] <= card["top"] < 800, card)
        self.assertEqual(self.browser.complaints(), [])

    def test_a_stop_shows_and_what_was_published_outlasts_it(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY);"
                            "INSERT INTO t SELECT generate_series(1, 700)")
        feed, _ = self.site.run(self, "--source", self.database.url)
        self.open()
        self.see_match("[data-key=Published] dd", "^700 rows")
        self.assertRegex(self.facts()["Last commit"], r"^<?[\d.]+ \w+ ago, took [\d.]+ m?s$")
        with stopped_core(feed, 1):
            feed.child.terminate()
            self.see(".feed .badge", ["stopping"])
            self.assertEqual(self.each("#verdict"), ["Stopping"])
        feed.wait()
        self.see(".feed .badge", ["was stopping"])
        self.site.run(self, "--source", self.database.url)
        self.see(".feed .badge", ["running"])
        self.assertRegex(self.facts()["Published"], "^700 rows")

    def test_it_follows_a_live_feed_and_names_stay_text(self):
        self.serve(feeds={"lagging_threshold": "3s"})
        self.open()
        self.database.query('CREATE TABLE "<b>\x9b\u202e" (id serial PRIMARY KEY)')
        self.appliance.join("steady", {"steady": self.database.url})
        self.appliance.create_feed(HOSTILE, ["steady"], self.sink)
        self.see(".feed h2", [SPELLED_OUT])
        self.wait_for(".throughput .trace")
        self.wait_for(".lag .trace")
        self.assertEqual(len(self.each(".cores .meter")), 2)

        def shows_the_table():
            self.database.query('INSERT INTO "<b>\x9b\u202e" DEFAULT VALUES')
            return "%3Cb%3E\\x9b\\u202e" in self.each(".busiest bdi")
        self.until(shows_the_table, "the table is among the busiest")
        self.browser.click(".openers button", "Tables")
        self.see(".tables td.name", ["%3Cb%3E\\x9b\\u202e"])

        self.create_feed("second", HOSTILE)
        self.see(".reading.trouble bdi", [SPELLED_OUT])
        self.assertIn(SPELLED_OUT, self.each(".concerns li")[0])
        self.assertEqual(self.each("main img, .feed b"), [])
        self.check_legible("odd-names")
        loaded = self.browser.driver.execute_script("return performance.getEntriesByType('resource')")
        self.assertEqual({entry["name"].startswith(self.site.url) for entry in loaded}, {True})
        self.assertEqual(self.browser.complaints(), [])

    def test_a_table_that_is_set_aside_shows_with_its_remedy(self):
        self.database.query('CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE "z<b>" (id int)')
        self.site.run(self, f"--source={self.database.url}")
        self.open()
        self.see_match(".concerns .trouble", "^default .*set aside")
        self.see_match(".feed .error",
                       '^Set aside: table public."z<b>" has no .*"z<b>" REPLICA IDENTITY FULL;$')
        self.browser.click(".openers button", "Tables")
        self.see(".tables td.words", ["set aside", "streaming"])
        self.assertIn("REPLICA IDENTITY FULL", self.each(".tables .trouble .note")[0])
        self.database.query('ALTER TABLE "z<b>" REPLICA IDENTITY FULL')
        self.see("#verdict", ["Healthy"])
        self.assertEqual(self.each(".feed .error") + self.browser.complaints(), [])

    def test_one_source_in_hundreds_stands_out_on_any_screen(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY)")
        urls = {f"shard-{number}": "gen://?rows=1" for number in range(300)}
        urls["shard-211"] = self.database.url
        feed, control = self.site.run(self, *(f"--source={name}={url}" for name, url in urls.items()),
                                      "--with=lagging_threshold=1s", "--with=concurrent_catch_ups=300")
        feed.wait_until(lambda: control.feed()["resolved"], "every source is in")
        self.cluster.stop()
        self.addCleanup(self.cluster.start)
        self.open()
        self.see(".sources tbody.trouble td.name", ["shard-211"])
        self.see(".reading.trouble bdi", ["shard-211"])
        self.until(lambda: seconds_of(self.cells(".sources")[0][2]) > 1, "it is lagging")
        self.check_legible("hundreds")
        self.browser.emulate(390)
        picture, *gaps = self.each(".frontier .plot, .trouble .gap", BOX)
        self.assertGreater(max(gap["height"] for gap in gaps), picture["height"] / 2)
        self.assertEqual(set(self.each(".trouble .gap", "getComputedStyle(it).strokeWidth")), {"4px"})
        self.assertEqual(self.browser.complaints(), [])


class TablesTest(PageMixin, HeldScan):
    def test_a_scan_shows_its_progress_while_other_tables_are_complete(self):
        self.hold_later_scan("--http", self.site.port)
        self.ping()
        self.open()
        self.browser.click(".openers button", "Tables")
        self.see(".tables td.name", ["t", "ping", "small"])
        self.see_match(".tables .scanning .words", r"^scanning [1-9]\d?%$")
        scanned = self.cells(".tables")[0]
        since = time.time()
        self.until(lambda: wall_of(self.cells(".tables")[1][3]) > since, "ping's time moves on")
        self.assertEqual(self.cells(".tables")[0][3], scanned[3])
        self.check_legible("scan")
        self.valve.open()
        self.see(".tables td.words", ["streaming"] * 3)

    def test_ten_thousand_tables_are_searched_sorted_and_paged(self):
        self.site.run(self, "--source", "gen://?rows=1000000000&rate=200&tables=10000&skew=3",
                      "--with=min_checkpoint_frequency=1s")
        self.open()
        self.browser.click(".openers button", "Tables")
        self.see(".pager span", ["1–20 of 10,000 tables"])
        self.browser.click(".orders button", "By name")
        self.browser.click(".pager button", "Next")
        self.see(".tables td.name", sorted(f"orders_{number}" for number in range(10000))[20:40])
        self.browser.click(".orders button", "Busiest")
        self.until(lambda: self.cells(".tables")[0][0] == "orders_0" and self.cells(".tables")[0][2] != "0",
                   "the busiest is first")
        self.check_legible("tables")

        self.browser.click(".tables input")
        self.browser.press("S_98")
        self.see(".pager span", ["1–20 of 111 found among 10,000 tables"])
        self.wait_for_updates(1)
        self.browser.press("76")
        self.see(".tables td.name", ["orders_9876"])
        self.browser.press("&limit=%")
        self.see(".pager span", ["0 found among 10,000 tables"])
        self.assertEqual(self.browser.complaints(), [])
