"""The same migrations beside a feed, and under other policies."""

import json

from tests.privacy import migrations


class OtherFeedsTest(migrations.MigratingTest):
    def test_migrations_beside_the_feed(self):
        self.migrate(is_running=True)
        self.judge_migrations()

    def test_migrations_of_iceberg_tables(self):
        self.migrate("--with=format=iceberg")
        printed = self.tidemark("cat", self.sink, "--current", "--table=renamed.t").output
        self.assertCountEqual(map(json.loads, printed.splitlines()),
                              migrations.MIGRATIONS["renamed"].expected["t"])

    def test_migrations_without_scans(self):
        self.migrate("--with=schema_change_policy=minimal")
        printed = self.tidemark("cat", self.sink, "--current", "--table=renamed.t").output
        self.assertCountEqual(map(json.loads, printed.splitlines()),
                              migrations.MIGRATIONS["renamed"].expected["t"])
