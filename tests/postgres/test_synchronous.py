"""A server that would take the feed for its synchronous standby."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, wait_until

DANGER = "takes the feed for a synchronous standby"


class SynchronousTest(DatabaseTest):
    settings = {"synchronous_commit": "local"}  # for the test's own commits

    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY)")
        self.addCleanup(self.set_names, "")

    def set_names(self, names):
        self.database.query("ALTER SYSTEM SET synchronous_standby_names = %s", [names])
        self.database.query("SELECT pg_reload_conf()")
        wait_until(lambda: self.database.value("SHOW synchronous_standby_names") == names, "it is reloaded")

    def test_a_new_feed_is_refused_if_the_setting_matches_it(self):
        wildcard, named = "in place of *", "application_name=NAME"
        for names, application, remedy in (
                ("*", "tidemark", wildcard), ('ANY 2 (a, "*")', "tidemark", wildcard),
                ("a,TideMark", "tidemark", named), ('first 1("TIDEMARK",a)', "tidemark", named),
                ('2 (a, "x ""(y")', "x%20%22(y", named),
                ('tidemark2, "a,tidemark", "*a"', "tidemark", None), ("ANY 1 (a)", "any", None),
                ("1 (a)", "1", None), ("tidemark", "other", None)):
            with self.subTest(names):
                self.set_names(names)
                self.sink = self.folder / names
                holdings = self.database.holdings()
                url = f"{self.database.url}?application_name={application}"
                log = self.catch_up(url=url, status=1 if remedy else 0).log
                self.assertEqual(DANGER in log, remedy is not None, log)
                if remedy:
                    self.assertIn(remedy, log)
                    self.assertEqual(self.database.holdings(), holdings)

    def test_an_export_is_no_standby(self):
        self.set_names("*")
        self.assertNotIn(DANGER, self.start_feed("--with", "initial_scan=only").wait().log)

    def test_a_feed_that_has_begun_is_warned_once(self):
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.set_names("*")
        feed.wait_until(lambda: DANGER in feed.log, "it warns")
        self.database.query("INSERT INTO t VALUES (1)")
        self.wait_for_feed(feed)
        self.assertEqual(feed.stop().log.count(DANGER), 1)
        self.assertEqual(self.catch_up().log.count(DANGER), 1)
        self.check()
