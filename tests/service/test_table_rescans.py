"""`feed rescan --table` and `run --rescan-table`."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.valve import Valve
from tests.service import test_jobs

ODD = 'sales."Or""der.s"'
ODD_TOPIC = "sales.Or%22der%2Es"


def truncates(sink):
    return sorted((row.source, row.topic) for row in sink.rows if row.fields.get("truncate"))


class RunTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(f"""{test_jobs.SHOP}; CREATE SCHEMA sales; CREATE TABLE {ODD} AS SELECT 1 AS n;
            ALTER TABLE {ODD} REPLICA IDENTITY FULL""")

    def test_only_the_named_tables_start_again(self):
        self.catch_up()
        self.database.query(f"INSERT INTO other VALUES (2); INSERT INTO {ODD} VALUES (2)")
        self.catch_up("--rescan-table", "Public.ITEM", "--rescan-table", ODD, "--rescan-table", ODD_TOPIC)
        sink = self.check()
        self.assertEqual(truncates(sink), [(None, "item"), (None, ODD_TOPIC)])
        self.assertEqual(len(sink.of("other")), 2)

    def test_a_name_of_no_table_is_refused(self):
        self.catch_up("--exclude", "other")
        for name in ["itme", "other", '"ITEM"', '"item', '"item"s', "public.item.id", "item.", "sales.item"]:
            log = self.catch_up("--rescan-table", "item", "--rescan-table", name, status=1).log
            self.assertIn(f"has no table {name} to rescan", log)
        self.catch_up()
        self.assertEqual(truncates(self.check()), [])

    def test_a_table_that_is_set_aside_is_refused_with_its_remedy(self):
        self.catch_up()
        self.database.query(f"ALTER TABLE {ODD} REPLICA IDENTITY DEFAULT")
        self.catch_up()
        for name in [ODD, ODD_TOPIC]:
            log = self.catch_up("--rescan-table", name, status=1).log
            self.assertRegex(log, "is set aside, and is scanned by itself.*\n.*REPLICA IDENTITY FULL")

    def test_it_is_finished_after_a_kill(self):
        self.catch_up()
        valve = Valve(self.database, lambda number, sql: True)
        self.addCleanup(valve.close)
        feed = self.start_feed(*FAST, "--rescan-table", "item", url=valve.url)
        feed.wait_until(lambda: valve.held, "the table is truncated, and not yet read")
        feed.kill()
        self.catch_up()
        sink = self.check()
        self.assertEqual(truncates(sink), [(None, "item")])
        self.assertTrue(all(tables[None, "item"].keyed for _, tables in sink.states()))

    def test_it_does_not_get_past_a_gap(self):
        self.catch_up()
        self.database.drop_slots()
        for _ in ("found", "stored"):
            self.assertRegex(self.catch_up("--rescan-table", "item", status=1).log, "is missing.*--rescan")


class ServeTest(test_jobs.JobTest):
    def test_it_is_owed_across_a_restart_and_done_once(self):
        appliance = self.appliance
        self.shards["us"].query("CREATE TABLE only_us (id int PRIMARY KEY)")
        appliance.create_feed("shop", ["eu", "us"], self.sink)
        self.wait_until_current("shop")
        self.assertIn("no table itme", self.feed_command("rescan", "shop", "--table", "itme", status=1).log)
        self.assertEqual(appliance.feed("shop")["state"], "running")
        self.feed_command("rescan", "shop", "--table", "other", "--table", "only_us")
        expected = [("eu", "other"), ("us", "only_us"), ("us", "other")]
        appliance.wait_until(lambda: truncates(Sink(self.sink)) == expected, "they start again")
        self.wait_until_current("shop")

        self.feed_command("pause", "shop")
        self.relay.stop()
        self.feed_command("rescan", "shop", "--source", "eu", "--table", "only_us", status=1)
        self.assertEqual(appliance.feed("shop")["state"], "paused")
        self.control.ask("feed.rescan", name="shop", sources=["eu"], tables=["item"])
        appliance.process.kill()
        appliance.start()
        appliance.start_relay(self.key, self.urls)
        self.wait_until_current("shop")
        appliance.process.stop()
        appliance.start()
        self.wait_until_current("shop")
        self.assertEqual(truncates(self.compare(self.sink, "eu", "us")), [("eu", "item"), *expected])
