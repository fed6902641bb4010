"""Iceberg tables under `serve`."""

from tests.harness import lake
from tests.harness.program import wait_until
from tests.lake.tables import ICEBERG, OFTEN, TablesTest, files_in, snapshots_of
from tests.network.appliance import Appliance


class ServedTest(TablesTest):
    def test_a_feed_gains_a_shard_rescans_a_table_and_leaves_its_tables_behind(self):
        other = self.new_database()
        for shard in (self.database, other):
            shard.script("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        appliance = Appliance(self).start()
        appliance.join("relay", {"eu": self.database.url, "us": other.url})

        def await_rows(*wanted):
            appliance.wait_until(lambda: snapshots_of(self.table()) and list(wanted) == sorted(
                (row["__source__"], row["id"]) for row in lake.table_rows(self.table())), "it has the rows")
        appliance.create_feed("shop", ["eu"], self.sink, *ICEBERG, *OFTEN)
        await_rows(("eu", 1))
        appliance.command("feed", "alter", "shop", "--add-source", "us")
        await_rows(("eu", 1), ("us", 1))
        appliance.command("feed", "pause", "shop")
        other.script("INSERT INTO t VALUES (2)")
        self.table().rename(self.folder / "lost")
        appliance.command("feed", "resume", "shop")
        appliance.wait_until(lambda: "is stopped" in (appliance.feed("shop")["error"] or ""), "it is loud")
        appliance.command("feed", "rescan", "shop", "--table", "t")
        await_rows(("eu", 1), ("us", 1), ("us", 2))
        appliance.command("feed", "cancel", "shop")
        wait_until(lambda: not self.database.holdings() and not other.holdings(), "the sources are released")
        before = files_in(self.sink / "public")
        appliance.wait_until(lambda: not appliance.feed("shop")["releasing"], "it knows that")
        appliance.create_feed("shop", ["eu"], self.folder / "other")
        self.assertEqual(files_in(self.sink / "public"), before)
