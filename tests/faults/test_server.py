"""PostgreSQL crashing under a feed, and a standby taking its place."""

import shutil

from tests.faults.counting import CountingTest
from tests.feed.generated import contents, failure_line
from tests.harness.program import FAST, wait_until


class CrashTest(CountingTest):
    def test_the_feed_rides_out_crashes_and_restarts(self):
        feed = self.start_feed(*FAST)
        for crash in (True, False, True):
            self.await_progress(feed, 5)
            self.cluster.stop(crash)
            self.stop_load()
            self.cluster.start()
            self.start_load()
        self.await_progress(feed, 5)
        feed.stop()
        self.check_counts()

    def test_a_feed_that_starts_while_the_server_is_down_waits_for_it(self):
        self.catch_up()
        self.cluster.stop(crash=True)
        self.stop_load()
        feed = self.start_feed(*FAST)
        feed.wait_until(lambda: "warning: " in feed.log, "it warns")
        self.cluster.start()
        self.start_load()
        self.await_progress(feed, 5)
        feed.stop()
        self.check_counts()


class PromotionTest(CountingTest):
    def test_a_promoted_standby_that_lacks_published_changes_is_a_gap(self):
        """The copy has the slot and the system identifier, so only its timeline gives it away."""
        self.catch_up()
        self.stop_load()
        self.cluster.stop()
        standby = self.cluster.folder / "standby"
        self.cluster.run_as_server("/bin/cp", "-a", str(self.cluster.data), str(standby))
        self.cluster.start()
        self.database.query("DELETE FROM accounts WHERE id > 100")
        self.catch_up()

        self.cluster.stop(crash=True)
        shutil.rmtree(self.cluster.data)
        standby.rename(self.cluster.data)
        (self.cluster.data / "standby.signal").touch()
        self.cluster.start()
        self.cluster.psql(self.cluster.url(), "SELECT pg_promote()")
        wait_until(lambda: not self.database.value("SELECT pg_is_in_recovery()"), "it is promoted")
        self.database.script("UPDATE accounts SET visits = -1 WHERE id < 2000;" * 5)

        before = {path for path in contents(self.sink) if path.suffix == ".ndjson"}
        self.assertRegex(failure_line(self.catch_up(status=1)), "promoted.*--rescan")
        self.assertEqual({path for path in contents(self.sink) if path.suffix == ".ndjson"}, before)
        self.catch_up("--rescan")
        self.check()
