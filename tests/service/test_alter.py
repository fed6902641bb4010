"""`feed alter` checks first, and changes nothing if it is wrong."""

from tests.harness.control import connect
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.service.test_jobs import JobTest

MORE = """CREATE TABLE bag (n int); CREATE VIEW seen AS SELECT 1;
    CREATE SCHEMA sales; CREATE TABLE sales."Order" (id int PRIMARY KEY);
    CREATE TABLE sales.item (id int PRIMARY KEY);
    INSERT INTO sales."Order" VALUES (1); INSERT INTO sales.item VALUES (1)"""
SPEC = ("sources", "tables", "excluded", "options", "sink", "excluded_columns", "hashed_columns")


class AlterCase(JobTest):
    def begin(self, *flags):
        self.database.query(MORE)
        self.appliance.create_feed("shop", ["eu"], self.sink, *flags)
        self.wait_until_current("shop")
        self.appliance.wait_until(lambda: len(self.appliance.relays()["connected"]) == 2, "both can be asked")

    def shown(self, *fields):
        feed = self.control.feed("shop")
        return [feed[field] for field in fields]

    def alter(self, *words):
        return self.feed_command("alter", "shop", *words)

    def refuse(self, pattern, *words, status=1):
        before = self.shown("state", *SPEC)
        self.assertRegex(self.feed_command("alter", "shop", *words, status=status).log, pattern)
        self.assertEqual(self.shown("state", *SPEC), before)

    def wait_until_healthy(self):
        self.appliance.wait_until(lambda: self.shown("state", "healthy") == ["running", True], "it is well")


class AlterTest(AlterCase):
    def test_a_wrong_change_does_not_even_restart_the_feed(self):
        self.begin("--table=item", "--table=sales.item")
        reader = "SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"
        before = self.database.query(reader), self.database.holdings()
        self.refuse("source eu: there is no table nosuch", "--add-table=other", "--add-table=nosuch")
        self.refuse('to mean sales."Order"', "--add-table=sales.order")
        self.refuse("bag has no usable key", "--add-table=bag", "--drop-table=item")
        self.refuse("seen is a view", "--add-table=seen")
        self.refuse("not a table's name", "--add-table=a b", status=2)
        self.refuse("does not leave public.item out", "--add-table=public.item")
        self.refuse("has no table other", "--drop-table=other")
        self.refuse("last table", "--drop-table=ITEM", '--drop-table="sales".item')
        self.refuse("which diff needs", "--with=diff")
        self.refuse(r"item\.nosuch", "--exclude-column=item.nosuch")
        self.refuse("key", "--exclude-column=sales.*.id")
        self.refuse("--hash-key-file", "--hash-column=item.id")
        self.refuse("no publication", "--with=publication=nosuch")
        self.refuse("pause it, alter it, and rescan it.*began with no slot_name", "--with=slot_name=another")
        self.refuse("source us: there is no table sales.item", "--add-source=us")
        self.assertEqual((self.database.query(reader), self.database.holdings()), before)
        self.assertEqual(self.shards["us"].holdings(), [])

    def test_a_table_is_known_in_any_spelling(self):
        self.database.query(f"ALTER DATABASE {self.database.name} SET search_path = sales, public")
        self.begin("--table=item", "--table=sales.item", "--table=other", '--table="Order"')
        self.refuse("has no table public.item", "--drop-table=public.item")
        self.alter("--drop-table=public.other", '--drop-table="sales".ITEM', "--add-table=public.item")
        self.assertEqual(self.shown("tables", "excluded"), [['"Order"', "public.item"], []])
        self.wait_until_scanned("eu", "item")

    def test_in_a_feed_of_every_table(self):
        self.begin("--exclude=bag", "--exclude=other", "--exclude=sales.*")
        self.refuse("has no table nosuch", "--drop-table=nosuch")
        self.refuse("no table nosuch", "--add-table=nosuch")
        self.refuse("bag has no usable key", "--add-table=public.bag")
        self.refuse(r"by the pattern sales\.\*", "--add-table=sales.item")
        self.alter("--add-table=public.other", "--add-table=sales.*", "--drop-table=public.bag",
                   "--drop-table=sales.i*")
        self.assertEqual(self.shown("tables", "excluded"), [[], ["bag", "sales.i*"]])
        self.wait_until_scanned("eu", "sales.Order")
        self.wait_until_current("shop")
        self.assertEqual({row.topic for row in Sink(self.sink).rows}, {"item", "other", "sales.Order"})

    def test_a_table_that_a_pattern_takes_is_excluded(self):
        self.begin("--table=sales.*")
        self.refuse("has no table item", "--drop-table=item")
        self.alter("--drop-table=sales.item", "--add-table=o*")
        self.assertEqual(self.shown("tables", "excluded"), [["sales.*", "o*"], ["sales.item"]])

    def test_a_paused_feed_is_checked_and_can_change_its_publication(self):
        self.begin("--table=item")
        self.database.query("CREATE PUBLICATION lake FOR TABLE item")
        self.refuse("pause it, alter it, and rescan it", "--with=publication=lake")
        self.feed_command("pause", "shop")
        self.refuse("there is no table nosuch", "--add-table=nosuch")
        self.alter("--with=publication=lake")
        self.feed_command("rescan", "shop")
        self.wait_until_current("shop")
        self.refuse("other is not in the publication", "--add-table=other")

    def test_faults_are_mended_one_by_one(self):
        self.control.ask("feed.create", name="shop", sources=["eu"], sink=str(self.sink),
                         tables=["item", "one", "two"])
        self.wait_for_state("shop", "paused")
        self.alter("--add-table=other")
        self.alter("--drop-table=public.one")
        self.alter("--drop-table=two")
        self.feed_command("resume", "shop")
        self.wait_until_current("shop")
        self.compare(self.sink, "eu")

    def test_changes_that_are_asked_together_take_turns(self):
        self.begin("--table=item")
        commands = [self.start("feed", "alter", "shop", f"--add-table={table}", "--control",
                               self.appliance.control) for table in ("other", "nosuch", "sales.item")]
        self.assertEqual([command.child.wait() for command in commands], [0, 1, 0])
        self.assertCountEqual(*self.shown("tables"), ["item", "other", "sales.item"])

    def test_with_its_relay_away(self):
        def go_away():
            self.relay.stop()
            self.appliance.process.stop()
            self.control = connect(self, self.appliance.start().process, self.appliance.control)

        def come_back():
            self.relay = self.start_relay()

        self.begin("--table=item", "--table=sales.item")
        go_away()
        self.assertIn("source eu could not check it", self.alter("--add-table=nosuch").log)
        go_away()
        come_back()
        self.appliance.wait_until(lambda: "nosuch" not in self.shown("tables")[0], "it is taken back")
        self.assertRegex(*self.shown("error"), "taken back.*there is no table nosuch")
        self.wait_until_current("shop")
        self.assertEqual(self.shown("tables", "healthy"), [["item", "sales.item"], False])
        self.feed_command("resume", "shop")
        self.wait_until_healthy()

        go_away()
        self.alter("--add-table=other")
        come_back()
        self.wait_until_scanned("eu", "other")

        go_away()
        self.alter("--add-table=nosuch", "--drop-table=public.item")
        come_back()
        feed = self.wait_for_state("shop", "paused")
        self.assertEqual(feed["tables"], ["sales.item", "other", "nosuch"], "what was dropped came back")

    def test_under_run(self):
        path = self.folder / "run.sock"
        feed = self.start_feed("--table=item", "--control", path, *FAST)
        self.wait_for_feed(feed)
        alter = ("feed", "alter", "default", "--control", path)
        self.assertIn("no table nosuch", self.tidemark(*alter, "--add-table=nosuch", status=1).log)
        self.tidemark(*alter, "--add-table=other", "--drop-table=public.item")
        feed.wait_until(lambda: Sink(self.sink).of("other"), "the added table is scanned")
        feed.stop()
