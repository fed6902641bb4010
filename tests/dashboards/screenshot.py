"""Remakes docs/live-page.png, from an appliance with 48 generated sources of which one loses its relay.

    /usr/bin/python3 -m tests.harness.main tests.dashboards.screenshot
"""

import time

from tests.dashboards.browser import BOX, Browser
from tests.dashboards.watched import Site
from tests.harness.program import ROOT, ProgramTest

LOST = "us-east-09"
REGIONS = ("ap-south", "eu-west", "us-east", "us-west")
WELL_S, LOST_S = 42, 40


def shards_of(region):
    return {f"{region}-{number:02}": f"gen://?rows=1000000000&tables=6&skew=1&rate={40 + 13 * (number % 9)}"
            for number in range(1, 13)}


class Screenshot(ProgramTest):
    def test_take(self):
        browser = Browser(self.addCleanup)
        site = Site()
        appliance = site.serve(self, feeds={"min_checkpoint_frequency": "1s", "resolved": "1s",
                                            "lagging_threshold": "30s"})
        browser.driver.get(site.url)
        urls = {name: url for region in REGIONS for name, url in shards_of(region).items()}
        appliance.create_feed("orders", urls, self.sink)
        lost = appliance.join("lost", {LOST: urls[LOST]})
        for region in REGIONS:
            appliance.join(region, {name: url for name, url in shards_of(region).items() if name != LOST})
        time.sleep(WELL_S)
        lost.kill()
        time.sleep(LOST_S)
        appliance.wait_until(lambda: browser.each(".reading.trouble"), "the page shows the lost source")
        browser.emulate(height=int(browser.each(".feed", BOX)[0]["bottom"]) + 11)
        browser.driver.save_screenshot(str(ROOT / "docs/live-page.png"))
