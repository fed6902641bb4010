"""Ranges moving between cores on the real binary."""

import itertools
import json
import random
import time

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, ProgramTest, spread_over
from tests.harness.sink import Sink

# Besides updates: keys that move and leave a large value behind, a bag, and truncates.
WORKLOAD = """\\set a random(1, 500)
\\set b random(1, 500)
\\set dice random(1, 100)
BEGIN;
SELECT pg_advisory_xact_lock(1);
UPDATE account SET balance = balance - 7 WHERE abs(id) = :a;
UPDATE account SET balance = balance + 7, id = CASE WHEN :dice < 10 THEN -id ELSE id END WHERE abs(id) = :b;
INSERT INTO journal VALUES (:a);
INSERT INTO scratch VALUES (:a) ON CONFLICT DO NOTHING;
\\if :dice = 50
TRUNCATE scratch;
\\endif
END;
"""


class MovesUnderLoadTest(DatabaseTest):
    def test_ranges_move_every_few_milliseconds_and_the_process_is_killed_meanwhile(self):
        self.database.script("""
            CREATE TABLE account (id int PRIMARY KEY, balance int, contract text);
            ALTER TABLE account ALTER contract SET STORAGE EXTERNAL;
            INSERT INTO account SELECT n, 0, repeat(n::text, 3000) FROM generate_series(1, 500) n;
            CREATE TABLE journal (account int);
            ALTER TABLE journal REPLICA IDENTITY FULL;
            CREATE TABLE scratch (id int PRIMARY KEY);""")
        script = self.folder / "workload.sql"
        script.write_text(WORKLOAD)
        load = self.cluster.pgbench(self.database.url, "-n", "-c2", "--rate=400", "-T600", f"--file={script}")
        self.addCleanup(load.wait)
        self.addCleanup(load.terminate)
        chance = random.Random(5)
        moves = 0
        for _ in range(10):
            cores = chance.choice([2, 3, 4])
            feed = self.start_feed(*FAST, *spread_over(cores), "--control", self.folder / "control")
            control = connect(self, feed, self.folder / "control")
            goal = chance.randrange(15, 45)
            for core in itertools.cycle(range(cores)):
                for verb in ("core.drain", "core.enable"):
                    control.ask(verb, core=core)
                    time.sleep(chance.uniform(0.001, 0.005))
                if control.source("")["moves"] >= goal:
                    break
            control.ask("core.drain", core=0)
            moves += control.source("")["moves"]
            self.assertEqual(control.feed()["refused_reports"], 0)
            feed.kill()
        self.assertIsNone(load.poll())
        load.terminate()
        load.wait()
        self.database.query("SELECT pg_advisory_xact_lock(1)")
        self.catch_up()
        sink = self.check()
        for resolved, tables in sink.states():
            accounts = tables[None, "account"].keyed.values()
            self.assertEqual((len(accounts), sum(row["balance"] for row in accounts)), (500, 0), resolved)
        self.assertTrue(any("moved_from" in row.fields and "unchanged" in row.fields for row in sink.rows))
        self.assertGreaterEqual(moves, 150)


class PlacementTest(ProgramTest):
    def run_feed(self, *flags):
        self.path = self.folder / "control"
        self.feed = self.start("run", "--sink", self.sink, "--control", self.path, *FAST, *flags)
        self.control = connect(self, self.feed, self.path)
        self.feed.wait_until(lambda: self.control.feed()["resolved"], "the feed has begun")

    def ranges(self):
        return [core["ranges"] for core in self.control.ask("status")["cores"]]

    def cli(self, *words):
        return self.tidemark(*words, "--control", self.path).output

    def test_default_keeps_each_source_on_one_core(self):
        self.run_feed("--cores", "3",
                      *(f"--source={name}=gen://?rows=100000&rate=100&tables=2" for name in "abc"))
        owners = {(span["source"], span["core"]) for span in self.control.ask("spans")["spans"]}
        self.assertEqual(owners, {("a", 0), ("b", 1), ("c", 2)})
        self.cli("core", "drain", "1")
        self.cli("core", "enable", "1")
        self.feed.wait_until(lambda: self.ranges() == [512] * 3, "the core has a source again")

    def test_balanced_simple_keeps_to_its_cores_and_its_sensitivity(self):
        self.run_feed("--source", "gen://?rows=100000&rate=1000&tables=3", *spread_over(4),
                      "--with", "cores=1,3", "--with", "balance_sensitivity=0.5")
        self.assertEqual(self.ranges(), [0, 576, 0, 192])
        self.feed.wait_until(lambda: self.control.feed()["rows"] > 200, "rows flow")
        self.assertEqual([core["rows"] > 0 for core in self.control.ask("status")["cores"]],
                         [False, True, False, True])

    def test_drain_empties_a_core_and_enable_gives_it_work_again(self):
        self.run_feed("--source", "gen://?rows=100000&rate=1000", *spread_over(2), "--with",
                      "balance_sensitivity=0")
        self.assertEqual(self.ranges(), [128, 128])
        self.assertIn("owns 0 ranges", self.cli("core", "drain", "0"))
        self.assertEqual(self.ranges(), [0, 256])
        self.assertIn("last one", self.tidemark("core", "drain", "1", "--control", self.path, status=1).log)
        self.cli("core", "enable", "0")
        self.feed.wait_until(lambda: self.ranges() == [128, 128], "the ranges are back")

    def test_a_light_load_is_left_alone_until_a_plan_is_forced(self):
        self.run_feed("--source", "gen://?rows=1000000&rate=2000", "--cores", "2")
        self.feed.wait_until(lambda: self.control.feed()["rows"] > 4000, "several rounds have passed")
        # A plan goes by the last round alone, and on a crowded machine a round can pass with no row.
        moves = self.feed.wait_until(
            lambda: json.loads(self.cli("rebalance", "--dry-run", "--json"))["moves"], "there is a plan")
        self.assertEqual({(move["table"], move["from"], move["to"]) for move in moves}, {("orders", 0, 1)})
        self.assertEqual((self.ranges(), self.control.source("")["moves"]), ([256, 0], 0))
        self.feed.wait_until(lambda: "Moving" in self.cli("rebalance"), "a plan is applied")
        self.feed.wait_until(lambda: min(self.ranges()) > 0, "both cores own ranges")
        self.feed.stop()
        keys = sorted(row.fields["key"][0] for row in Sink(self.sink).rows)
        self.assertEqual(keys, list(range(1, len(keys) + 1)))


class ExportTest(DatabaseTest):
    def test_every_core_takes_chunks_of_one_table(self):
        self.database.query("CREATE TABLE big (id int PRIMARY KEY);"
                            "INSERT INTO big SELECT generate_series(1, 60000)")
        export = self.start_feed("--cores", "3", "--with", "initial_scan=only", "--with", "file_size=64KiB")
        counts = export.wait().log.split("rows by core:")[1].split("\n")[0].split()
        rows = [int(count.replace(",", "")) for count in counts]
        self.assertEqual(sum(rows), 60000)
        self.assertGreater(min(rows), 0)
        self.check()
