"""A relay that waits, or an appliance that was frozen itself, is not taken for a silent relay."""

import time

from tests.dashboards.views import ViewsMixin, wall
from tests.dashboards.watched import ENDLESS
from tests.harness.database import DatabaseTest

LONGER_THAN_PATIENCE_S = 20


class PatienceTest(ViewsMixin, DatabaseTest):
    def test_a_relay_that_waits_for_its_database_keeps_its_source(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY)")
        blocker = self.database.connect()
        self.addCleanup(blocker.close)
        blocker.cursor().execute("BEGIN; SELECT txid_current()")
        self.serve()
        self.appliance.join("host", {"eu": self.database.url})
        self.create("shop", "eu")
        self.feed_when("shop", lambda feed: (feed["sink_lag_seconds"] or 0) > LONGER_THAN_PATIENCE_S,
                       "it has waited")
        blocker.close()
        self.feed_when("shop", lambda feed: feed["resolved"], "it has begun")
        self.assertNotRegex(self.appliance.process.log, "said nothing|silent")

    def test_relays_that_were_frozen_with_the_appliance_are_not_blamed(self):
        self.serve()
        relay = self.appliance.join("host", {"eu": ENDLESS})
        self.create("shop", "eu")
        self.feed_when("shop", lambda feed: feed["resolved"], "it runs")
        with relay.frozen(), self.appliance.process.frozen():
            time.sleep(LONGER_THAN_PATIENCE_S)
        now = time.time_ns()
        self.feed_when("shop", lambda feed: wall(feed["resolved"]) > now, "it goes on")
        self.assertNotRegex(self.appliance.process.log, "said nothing|silent")

    def test_a_frozen_relay_of_a_database_gets_its_source_back_when_it_wakes(self):
        self.database.query("CREATE TABLE t (id serial PRIMARY KEY)")
        self.serve()
        relay = self.appliance.join("host", {"eu": self.database.url})
        for name in ("one", "two"):
            self.create(name, "eu")
            self.feed_when(name, lambda feed: feed["resolved"], "it runs")
        with relay.frozen():
            self.database.query("INSERT INTO t DEFAULT VALUES")
            self.until(lambda: not self.appliance.relays()["connected"], "it has lost the source")
            self.assertRegex(self.status(), r"source eu: its relay was silent for 15 s.*\n.*\(no relay\)")
        for name in ("one", "two"):
            self.feed_when(name, lambda feed: feed["healthy"] and feed["published_rows"] == 1,
                           "it has the row")
