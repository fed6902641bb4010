"""`feed alter` with a relay of the last release, which cannot be asked beforehand."""

from tests.service.test_alter import AlterCase
from tests.upgrade.released import released


class OldRelayTest(AlterCase):
    def start_relay(self):
        with released():
            return super().start_relay()

    def test_a_wrong_change_is_taken_back_before_the_answer(self):
        self.begin("--table=item", "--table=sales.item")
        for pattern, *words in (("there is no table nosuch", "--add-table=nosuch", "--drop-table=item"),
                                ("too old", "--with=schema_change_policy=minimal"),
                                ("too old", "--exclude-column=*.secret"),
                                ("source us: there is no table sales.item", "--add-source=us")):
            self.refuse(pattern, *words)
            self.wait_until_healthy()
        self.assertEqual(self.alter("--add-table=other", '--drop-table="sales".item').log, "")
        self.wait_until_scanned("eu", "other")
        self.wait_until_current("shop")
        sink = self.compare(self.sink, "eu", topics=["item", "other"])
        self.assertEqual([row for row in sink.rows if row.fields.get("truncate")], [])

    def test_names_are_looked_up_in_its_catalog(self):
        self.begin("--exclude=bag")
        self.appliance.wait_until(lambda: self.control.source("eu", "shop")["activity"] == "streaming",
                                  "it has caught up")
        self.refuse("has no table nosuch", "--drop-table=nosuch")
        self.alter("--drop-table=public.other")
        self.alter("--add-table=other")
        self.assertEqual(self.shown("excluded"), [["bag"]])

    def test_its_remedy_for_a_column_list_is_not_passed_on(self):
        self.database.query("CREATE PUBLICATION lake FOR TABLE item (id)")
        self.control.ask("feed.create", name="shop", sources=["eu"], sink=str(self.sink),
                         options=["publication=lake"])
        self.assertRegex(self.wait_for_state("shop", "paused")["error"], "column list; .* upgrade it\n?$")
        self.assertNotIn("ALTER PUBLICATION", self.appliance.process.log)
