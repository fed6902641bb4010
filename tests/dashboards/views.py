"""An appliance as `status`, `top` and the metrics show it."""

import json
import os
import re

from tests.dashboards.watched import Site
from tests.harness.control import connect
from tests.harness.sink import parse_time
from tests.network.appliance import Appliance


def wall(text):
    return parse_time(text)[0] if text is not None else 0


class ViewsMixin:
    """For a ProgramTest."""

    def serve(self, env=None, **feeds):
        self.site = Site()
        self.appliance = Appliance(self, appliance={"http": self.site.port, "cores": 1}, feeds=feeds)
        self.begin(env)

    def begin(self, env=None):
        self.appliance.start(env=env)
        self.control = connect(self, self.appliance.process, self.appliance.control)
        self.until(lambda: self.site.request("/readyz")[0] == 200, "it is ready")

    def restart(self):
        self.appliance.process.stop()
        self.begin()

    def until(self, condition, what):
        return self.appliance.wait_until(condition, what)

    def create(self, name, *sources, sink=None, options=()):
        self.control.ask("feed.create", name=name, sources=sources, sink=str(sink or self.folder / name),
                         options=options)

    def feed_when(self, name, condition, what):
        def holding():
            feed = self.control.feed(name)
            return feed if condition(feed) else None
        return self.until(holding, what)

    def status(self):
        return self.appliance.command("status").output

    def top(self):
        return self.tidemark("top", "--control", self.appliance.control,
                             env={**os.environ, "LC_ALL": "C"}).output

    def see(self, view, pattern):
        self.until(lambda: re.search(pattern, view()), f"{view.__name__} shows {pattern}")

    def page_data(self, path="/overview.json"):
        status, text = self.site.request(path)
        self.assertEqual(status, 200, text)
        return json.loads(text)

    def expect_metric(self, name, value, **labels):
        """It waits, as the metrics are cached."""
        self.until(lambda: self.site.values(name, **labels) == [value], f"{name}{labels} is {value}")
