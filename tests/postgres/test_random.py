"""Random schemas, values, DML and DDL against to_json. TIDEMARK_SEEDS=FIRST-LAST tries other seeds."""

import os

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.postgres.random_database import RandomDatabase


class RandomTest(DatabaseTest):
    seeds = "1-2"

    def try_seed(self, seed):
        connection = self.database.connect()
        self.addCleanup(connection.close)
        workload = RandomDatabase(connection, seed)
        flags = spread_over(1 + seed % 3)
        for ddl_share in (0, 0.1, 0.1):
            workload.run_transactions(80, ddl_share)
            self.catch_up(*flags)
            self.check()
        for _ in range(2):
            feed = self.start_feed(*FAST, *flags)
            self.wait_for_feed(feed)
            workload.run_transactions(120, 0.1)
            feed.kill()
        self.catch_up(*flags)
        self.assertGreater(len(self.check().rows), 500)
        self.assertGreater(min(workload.done[kind] for kind in ("insert", "update", "move", "delete", "ddl")),
                           20)

    def test_seeds(self):
        first, last = map(int, os.environ.get("TIDEMARK_SEEDS", self.seeds).split("-"))
        for seed in range(first, last + 1):
            with self.subTest(seed=seed):
                self.database, self.sink = self.new_database(), self.folder / str(seed)
                self.try_seed(seed)
            self.database.drop_slots()
