"""The main job: pgbench's tables, scanned and then streamed under load."""

import random
import re
import time

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import resolved_times

BALANCES = {"pgbench_accounts": "abalance", "pgbench_tellers": "tbalance", "pgbench_branches": "bbalance"}
LOGICALS = {"pgbench_tellers": 4, "pgbench_branches": 6, "pgbench_history": 8}


class PgbenchTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.cluster.load_pgbench(self.database.url)
        self.database.query("DELETE FROM pgbench_accounts WHERE aid > 20000")
        self.load = self.cluster.pgbench(self.database.url, "--no-vacuum", "--client=3", "--rate=1500",
                                         "--time=600", f"--file={self.transfer_script()}")
        self.addCleanup(self.stop_load)

    def transfer_script(self):
        path = self.folder / "transfer.sql"
        path.write_text("""\\set aid random(1, 20000)
            \\set tid random(1, 10)
            \\set delta random(-5000, 5000)
            BEGIN;
            UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
            UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
            UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;
            INSERT INTO pgbench_history VALUES (:tid, 1, :aid, :delta, now());
            END;""")
        return path

    def stop_load(self):
        self.load.terminate()
        self.load.wait()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")

    def check_every_transaction(self):
        """Each adds one amount to three balances and to the history, so no RESOLVED may show them apart."""
        sink = self.check()
        for resolved, tables in sink.states():
            sums = {sum(row[column] for row in tables[None, topic].keyed.values())
                    for topic, column in BALANCES.items()}
            history = tables[None, "pgbench_history"].bag
            sums.add(sum(dict(row)["delta"] * count for row, count in history.items()))
            self.assertEqual(len(sums), 1, f"at {resolved}")
        streamed = [[row.time[0] for row in sink.of(topic) if row.time[1] == logical]
                    for topic, logical in LOGICALS.items()]
        self.assertGreater(len(streamed[0]), 100)
        self.assertEqual(sorted(streamed[0]), streamed[1])
        self.assertEqual(streamed[1], streamed[2])
        return sink

    def feed_under_load(self, cores):
        feed = self.start_feed(*FAST, *spread_over(cores), "--with", "file_size=256KiB")
        feed.wait_until(lambda: len(resolved_times(self.sink)) >= 30, "30 RESOLVED files exist")
        feed.stop()
        self.stop_load()
        self.catch_up(*spread_over(cores))
        self.check_every_transaction()
        if cores > 1:
            rows_by_core = re.search(r"rows by core: (.*)", feed.log)[1].split()
            self.assertEqual(len(rows_by_core), cores)
            self.assertNotIn("0", rows_by_core)

    def test_one_aggregator(self):
        self.feed_under_load(1)

    def test_two_aggregators(self):
        self.feed_under_load(2)

    def test_four_aggregators(self):
        self.feed_under_load(4)

    def test_sigkill_at_random_moments(self):
        moments = random.Random(1)
        for round_number in range(30):
            before = len(resolved_times(self.sink))
            feed = self.start_feed(*FAST, *spread_over(moments.choice([1, 2, 3])), "--with=file_size=64KiB")
            if round_number > 5 and round_number % 3 != 0:
                feed.wait_until(lambda: len(resolved_times(self.sink)) > before, "it makes progress")
            time.sleep(moments.uniform(0, 0.6))
            feed.kill()
        self.stop_load()
        self.catch_up()
        self.assertGreater(len(self.check_every_transaction().resolved), 15)
