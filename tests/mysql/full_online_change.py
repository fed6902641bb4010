"""The real pt-online-schema-change, beside writes."""

import subprocess

from tests.harness import lake
from tests.harness.program import FAST
from tests.mysql.cases import FeedTest, Writer, numbers
from tests.mysql.expected import Expected
from tests.mysql.servers import MARIADB

ROWS = 2000
CHANGES = ["ADD n int NOT NULL DEFAULT 4", "MODIFY id bigint NOT NULL, MODIFY name text", "DROP n",
           "ENGINE = InnoDB"]


def write(step):
    return [f"UPDATE item SET name = 'step {step}' WHERE id = {step * 7 % ROWS}",
            f"INSERT INTO item (id, name) VALUES ({ROWS + step}, 'new')",
            f"DELETE FROM item WHERE id = {step * 13 % ROWS}"][step % 3]


class MysqlTest(FeedTest):
    def migrate(self, change):
        """Its version check would report to its makers."""
        done = subprocess.run(
            ["pt-online-schema-change", "--no-version-check", "--execute", "--recursion-method=none",
             "--chunk-size=200", "--alter", change,
             f"F=/dev/null,S={self.server.socket},u=root,D={self.database.name},t=item"],
            capture_output=True, text=True, timeout=300)
        self.assertIn("Successfully altered", done.stdout, done.stderr)

    def test_a_running_feed_and_a_stopped_one(self):
        lake.start()
        self.database.query("CREATE TABLE item (id int PRIMARY KEY, name varchar(40)); "
                            f"INSERT INTO item SELECT n, 'old' FROM {numbers(ROWS)}")
        tables = self.folder / "tables"
        to_tables = ("run", "--source", self.database.url, "--sink", tables, "--with=format=iceberg",
                     "--until=now")
        self.tidemark(*to_tables)
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        with Writer(self.database, write) as writer:
            for change in CHANGES:
                self.migrate(change)
                writer.await_writes()
        self.wait_for_feed(feed)
        self.assertEqual({row.topic for row in self.check().rows}, {"item"})
        self.tidemark(*to_tables)
        Expected(self.database, "item").compare_iceberg(tables)
        self.assertEqual([path.name for path in (tables / self.database.name).iterdir()], ["item"])


class MariadbTest(MysqlTest):
    flavour = MARIADB
