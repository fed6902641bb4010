"""The live page in headless Chromium."""

from tests.dashboards.browser import Browser
from tests.dashboards.watched import ENDLESS, HOSTILE, SPELLED_OUT, Site
from tests.harness.database import DatabaseTest
from tests.harness.program import wait_until

SOURCES = 300
BOX = "it.getBoundingClientRect().toJSON()"


class PageTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.site = Site()
        self.browser = Browser(self)

    def see(self, selector, texts):
        wait_until(lambda: self.browser.each(selector) == texts, f"{selector} shows {texts}")

    def wait_for(self, selector):
        return wait_until(lambda: self.browser.each(selector, BOX), f"there is a {selector}")

    def test_it_follows_a_live_feed_and_names_stay_text(self):
        appliance = self.site.serve(self, feeds={"lagging_threshold": "3s"})
        self.browser.driver.get(self.site.url)
        self.see("#verdict", ["Healthy"])
        self.assertIn("no feed yet", self.browser.each("#feeds")[0])
        self.database.query('CREATE TABLE "<b>\x9b\u202e" (id serial PRIMARY KEY)')
        appliance.join("steady", {"steady": self.database.url})
        relay = appliance.join("lost", {"lost": ENDLESS})
        appliance.create_feed(HOSTILE, ["steady", "lost"], self.sink)
        self.see(".feed h2", [SPELLED_OUT])
        self.wait_for("#rows-chart .trace")
        self.wait_for("#lag-chart .trace")
        self.assertEqual(len(self.browser.each("#cores .meter")), 2)

        def shows_the_table():
            self.database.query('INSERT INTO "<b>\x9b\u202e" DEFAULT VALUES')
            return "%3Cb%3E\\x9b\\u202e" in self.browser.each(".tables bdi")
        wait_until(shows_the_table, "the table is among the busiest")
        published = self.browser.each(".feed dd")[2]
        wait_until(lambda: self.browser.each(".feed dd")[2] != published, "the count moves")

        relay.kill()
        self.see(".callout.lagging bdi", ["lost"])
        self.assertRegex(self.browser.each("#verdict")[0], r"lost is .* behind \(no relay\)")
        appliance.create_feed("second", [HOSTILE], self.folder / "second")
        self.see(".feed:nth-child(2) .callout bdi", [SPELLED_OUT])
        self.assertEqual(self.browser.each("main img, .feed b"), [])
        loaded = self.browser.driver.execute_script("return performance.getEntriesByType('resource')")
        self.assertEqual({entry["name"].startswith(self.site.url) for entry in loaded}, {True})
        self.assertEqual(self.browser.complaints(), [])

        appliance.process.stop()
        wait_until(lambda: self.browser.each("body.stale"), "the figures are greyed out")
        self.assertIn("No figures since", self.browser.each("#verdict")[0])
        appliance.start()
        self.wait_for("body:not(.stale)")

    def test_a_table_that_is_set_aside_shows_with_its_remedy(self):
        self.database.query('CREATE TABLE "<b>" (id int)')
        self.site.run(self, f"--source={self.database.url}")
        self.browser.driver.get(self.site.url)
        self.see("#verdict", ["default: 1 table set aside"])
        self.assertRegex(self.browser.each(".feed .error")[0],
                         '^Set aside: table public."<b>" has no .*"<b>" REPLICA IDENTITY FULL;$')
        self.database.query('ALTER TABLE "<b>" REPLICA IDENTITY FULL')
        self.see("#verdict", ["Healthy"])
        self.assertEqual(self.browser.each(".feed .error") + self.browser.complaints(), [])

    def test_one_source_in_hundreds_stands_out_on_any_screen(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY)")
        urls = {f"shard-{number}": "gen://?rows=1" for number in range(SOURCES)}
        urls["shard-211"] = self.database.url
        feed, control = self.site.run(self, *(f"--source={name}={url}" for name, url in urls.items()),
                                      "--with=lagging_threshold=1s", f"--with=concurrent_catch_ups={SOURCES}")
        feed.wait_until(lambda: control.feed()["resolved"], "every source is in")
        self.cluster.stop()
        self.addCleanup(self.cluster.start)
        self.browser.driver.get(self.site.url)
        self.see(".callout bdi", ["shard-211"])
        self.see(".callout.lagging bdi", ["shard-211"])
        for width, scheme in ((1280, "dark"), (390, "light")):
            self.browser.emulate(width, 800, scheme)
            wait_until(lambda: self.browser.each("html", "it.scrollWidth") == [width], "it fits")
            picture, gap, callout = self.browser.each(".frontier, .lagging .gap, .callout", BOX)
            self.assertGreaterEqual(gap["width"], 4.9)
            self.assertGreater(gap["height"], picture["height"] / 2)
            self.assertGreaterEqual(callout["left"], picture["left"])
        self.assertEqual(self.browser.complaints(), [])
