"""Random workloads with DDL, over every type, leave JSON and Iceberg equal to the database."""

import random

from tests.harness import lake
from tests.harness.program import FAST
from tests.mysql.expected import Expected, json_tables
from tests.mysql.servers import MARIADB, Database, ServerTest
from tests.mysql.workload import Workload

ROUNDS = 4
STEPS = 40


class RandomWorkloads:
    seeds = range(2)

    def test_json_and_iceberg_equal_the_database(self):
        lake.start()
        for seed in self.seeds:
            with self.subTest(seed=seed):
                workload = Workload(database := Database(self.server), random.Random(seed))
                try:
                    self.follow(database, workload, self.folder / f"json{seed}", self.folder / f"lake{seed}")
                except AssertionError as failure:
                    ddl = [sql[:200] for sql in workload.history
                           if sql.startswith(("ALT", "REN", "TRU", "DRO"))]
                    raise AssertionError("\n".join([str(failure), "after:", *ddl])) from failure
                finally:
                    workload.close()

    def follow(self, database, workload, files, tables):
        """In every other round the feeds run beside the workload. In the rest they find it as a backlog."""
        commands = [("run", "--source", database.url, "--sink", files, *FAST),
                    ("run", "--source", database.url, "--sink", tables, "--with", "format=iceberg", "--with",
                     "snapshot_interval=200ms")]
        for round in range(ROUNDS):
            feeds = [self.start(*command) for command in commands if round % 2 == 1]
            for _ in range(STEPS):
                workload.step()
            for feed in feeds:
                feed.stop()
            for feed in [self.start(*command, "--until", "now") for command in commands]:
                feed.wait()
            found = json_tables(files)
            for table in workload.tables:
                expected = Expected(database, table)
                expected.compare_json(found)
                expected.compare_iceberg(tables)
            for _, topic in found.keys() - {(None, table) for table in workload.tables}:
                self.assertFalse(found[None, topic].contents(), f"{topic} is gone, but JSON has its rows")
            for folder in (tables / database.name).iterdir():
                if folder.name not in workload.tables:
                    self.assertEqual(lake.table_rows(folder), [], f"{folder.name} is gone")
        for sink in (files, tables):
            self.tidemark("verify", "--sink", sink, "--source", database.url)


class MysqlRandomTest(RandomWorkloads, ServerTest):
    pass


class MariadbRandomTest(RandomWorkloads, ServerTest):
    flavour = MARIADB
