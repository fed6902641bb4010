"""Tests that read the live page as a person would."""

import base64
import calendar
import os
import time
from pathlib import Path

from tests.dashboards.browser import BOX
from tests.dashboards.watched import Site
from tests.harness.control import connect
from tests.harness.program import wait_until

LEGIBILITY = Path(__file__).with_name("legibility.js").read_text()
UNITS_S = {"ms": 0.001, "s": 1, "min": 60}


def seconds_of(duration):
    figure, unit = duration.split()
    return float(figure) * UNITS_S[unit]


def wall_of(moment):
    return calendar.timegm(time.strptime(moment, "%Y-%m-%d %H:%M:%S UTC"))


class PageMixin:
    """For a ProgramTest. The module sets `browser`."""

    browser = None

    def setUp(self):
        super().setUp()
        self.site = Site()
        self.each = self.browser.each
        self.addCleanup(self.browser.driver.get, "about:blank")
        self.browser.emulate()
        self.browser.complaints()

    def open(self, url=None):
        self.browser.driver.get(url or self.site.url)
        self.wait_for("section")

    def serve(self, **sections):
        self.appliance = self.site.serve(self, **sections)
        self.control = connect(self, self.appliance.process, self.appliance.control)

    def create_feed(self, name, *sources):
        self.control.ask("feed.create", name=name, sources=sources, sink=str(self.folder / name))

    def until(self, condition, what):
        """Asks seldom, as the browser's answers are dear and the page changes once a second."""
        try:
            return wait_until(lambda: condition() or time.sleep(0.15), what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the page has:\n{self.each('body', 'it.innerText')[0]}") from None

    def see(self, selector, texts):
        self.until(lambda: self.each(selector) == texts, f"{selector} shows {texts}")

    def see_match(self, selector, pattern):
        self.until(lambda: any(self.each(selector, f"/{pattern}/.test(it.textContent)")),
                   f"{selector} shows {pattern}")

    def wait_for(self, selector):
        return self.until(lambda: self.each(selector, BOX), f"there is a {selector}")

    def wait_for_updates(self, count=2):
        for _ in range(count):
            before = self.each("#process, .trace", "it.outerHTML")
            self.until(lambda: self.each("#process, .trace", "it.outerHTML") != before, "it is updated")

    def facts(self, feed="default"):
        return dict(self.each(f"#feed-{feed} dl > div",
                              "[it.firstChild.textContent, it.lastChild.textContent]"))

    def cells(self, selector):
        return self.each(f"{selector} tbody", "[...it.querySelectorAll('td')].map(cell => cell.textContent)")

    def check_legible(self, name):
        """On a phone and a laptop, light and dark. Leaves pictures in TIDEMARK_SHOTS, if that is set."""
        for width in (390, 1280):
            for scheme in ("light", "dark"):
                self.browser.emulate(width, scheme=scheme)
                faults = self.browser.driver.execute_script(LEGIBILITY)
                if folder := os.environ.get("TIDEMARK_SHOTS"):
                    height = min(self.each("body", BOX)[0]["height"], 2000)
                    shot = self.browser.driver.execute_cdp_cmd("Page.captureScreenshot", {
                        "captureBeyondViewport": True,
                        "clip": {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}})
                    Path(folder, f"{name}-{width}-{scheme}.png").write_bytes(base64.b64decode(shot["data"]))
                self.assertEqual(faults, [], f"at {width} px, {scheme}")
