"""Transfers between accounts, by which any snapshot shows whether it is a state that the database had."""

import os
import random
import time

from tests.harness import lake
from tests.harness.program import spread_over
from tests.lake.tables import OFTEN, TablesTest, operations_of, snapshots_of

ACCOUNTS = 200
BALLAST = 30000
BANK = f"""CREATE TABLE account (id int PRIMARY KEY, version int, balance int, story text);
    ALTER TABLE account ALTER story SET STORAGE EXTERNAL;
    INSERT INTO account SELECT n, 0, 0, repeat(md5(n::text), 80) FROM generate_series(1, {ACCOUNTS}) n;
    CREATE TABLE transfer (amount int); ALTER TABLE transfer REPLICA IDENTITY FULL"""
TRANSFER = f"""\\set a random(1, {ACCOUNTS // 2})
\\set b random({ACCOUNTS // 2 + 1}, {ACCOUNTS})
\\set n random(1, 99)
BEGIN;
UPDATE account SET version = version + 1, balance = balance - :n WHERE id = :a;
UPDATE account SET version = version + 1, balance = balance + :n WHERE id = :b;
INSERT INTO transfer VALUES (:n);
COMMIT;
"""


def rounds(default):
    return int(os.environ.get("TIDEMARK_ROUNDS", default))


def sum_up(table, known):
    """Of each new snapshot: its accounts, the different ones, their balances and their versions."""
    opened, sums = open_table(table), {}  # noqa: F821
    for snapshot in sorted(opened.snapshots(), key=lambda each: each.sequence_number):
        if snapshot.snapshot_id not in known:
            rows = opened.scan(snapshot_id=snapshot.snapshot_id,
                               selected_fields=("id", "balance", "version")).to_arrow().to_pydict()
            sums[snapshot.snapshot_id] = (len(rows["id"]), len(set(rows["id"])), sum(rows["balance"]),
                                          sum(rows["version"]))
    return sums


class BankTest(TablesTest):
    def setUp(self):
        super().setUp()
        self.database.script(BANK)
        (self.folder / "transfer.sql").write_text(TRANSFER)
        self.load = self.spawn(self.cluster.programs / "pgbench", "-n", "-c2", "-R200", "-T3600", "-f",
                               self.folder / "transfer.sql", self.database.url)
        self.versions = {}

    def check_snapshots(self):
        new = lake.call(sum_up, self.table("account"), set(self.versions))
        for snapshot, (*sums, versions) in new.items():
            self.assertEqual(sums, [ACCOUNTS, ACCOUNTS, 0])
            self.assertGreaterEqual(versions, max(self.versions.values(), default=0))
            self.versions[snapshot] = versions

    def check_cut(self):
        snapshots = {table["table"]: int(table["snapshot"]) for table in self.cut()["tables"]}
        transfers = lake.table_rows(self.table("transfer"), snapshot=snapshots["transfer"])
        self.assertEqual(2 * len(transfers), self.versions[snapshots["account"]])

    def check_the_end(self):
        self.load.discard()
        self.catch_up()
        self.check_snapshots()
        self.check_cut()
        self.check_table("account")
        self.check_table("transfer")

    def crash_again_and_again(self, count, after_kill=lambda: None):
        """The first rounds are short, to fall in the set-up and the scan."""
        moments = random.Random(count)
        for number in range(count):
            before = len(snapshots_of(self.table("account")))
            feed = self.start_feed(*OFTEN, *spread_over(moments.choice([1, 2, 3])), "--with=file_size=64KiB")
            if number >= 2 and number % 4 != 0:
                feed.wait_until(lambda: len(snapshots_of(self.table("account"))) > before, "it has gone on")
            time.sleep(moments.uniform(0, 0.3))
            feed.kill()
            after_kill()
            if (self.sink / "cut.json").exists() and number % 3 == 0:
                self.check_snapshots()
                self.check_cut()
        self.check_the_end()
        print(f"\n{count} rounds, {len(self.versions)} snapshots", flush=True)

    def kill_in_compactions(self, count):
        """A change to a third of a table's rows makes its file due, right after the snapshot."""
        self.database.script(f"""CREATE TABLE t (id int PRIMARY KEY, n int, note text);
            INSERT INTO t SELECT n, 0, md5(n::text) FROM generate_series(1, {BALLAST}) n""")
        self.catch_up()
        hint, cut_short, moments = self.table() / "metadata/version-hint.text", 0, random.Random(count)
        for number in range(count):
            feed = self.start_feed(*OFTEN)
            self.await_snapshot(feed, "UPDATE t SET n = n + 1 WHERE id = 1")
            before = hint.read_text()
            self.database.query(f"UPDATE t SET n = n + 1 WHERE id % 5 IN ({number % 5}, {(number + 2) % 5})")
            while hint.read_text() == before and feed.child.poll() is None:
                time.sleep(0.001)
            time.sleep(moments.uniform(0, 0.01))
            feed.kill()
            cut_short += operations_of(self.table())[-1] != "replace"
        self.check_the_end()
        self.check_table()
        print(f"\n{cut_short} of {count} kills came before a compaction's commit", flush=True)
