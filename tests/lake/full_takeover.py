"""Many takeovers of a feed to tables, and those in the middle of long work. TIDEMARK_ROUNDS sets how many."""

import unittest

from tests.harness import lake
from tests.lake.bank import BankTest, rounds
from tests.lake.remote import RemoteMixin, start_server
from tests.lake.tables import TablesTest
from tests.lake.takeovers import TableTakeovers


def setUpModule():
    RemoteMixin.server = start_server(unittest.addModuleCleanup)


class ManyFaultsTest(TableTakeovers, BankTest):
    flags = (*TableTakeovers.flags, "--with=snapshot_interval=500ms")

    def test_the_bank(self):
        self.suffer(rounds(20))
        self.check_the_end()
        print(f"\n{rounds(20)} faults, {len(self.versions)} snapshots", flush=True)


class LongWorkTest(TableTakeovers, TablesTest):
    flags = (*TableTakeovers.flags, "--with=spool_size=256KiB", "--with=file_size=256KiB")
    rows = 300000  # a machine saves up to 50,000 before it dies, and the last must find work too

    def die_again_and_again(self):
        """Each machine has saved some changes, and made no snapshot of them."""
        for _ in range(3):
            machine = self.machine()
            machine.start().wait_until(
                lambda: sum(seen.kind == "state" and seen.method == "PUT" and seen.name[16:17] == "-"
                            for seen in machine.proxy.requests) >= 3, "it has saved changes")
            machine.feed.kill()
        self.machine().catch_up()

    def test_a_scan_and_a_transaction_of_many_spools(self):
        self.database.script(f"""CREATE TABLE t (id int PRIMARY KEY, n int, note text);
            INSERT INTO t SELECT n, 0, md5(n::text) || md5(n || 'x')
            FROM generate_series(1, {self.rows}) n""")
        self.die_again_and_again()
        self.database.script("UPDATE t SET n = 1; ALTER TABLE t ADD tag text")
        self.die_again_and_again()
        self.check_table()
        for snapshot in lake.table_metadata(self.table())["snapshots"]:
            rows = lake.table_rows(self.table(), snapshot=snapshot["snapshot-id"])
            self.assertEqual((len(rows), len({row["n"] for row in rows})), (self.rows, 1), snapshot)
        self.assertEqual([key for key in self.server.keys(self.prefix) if "/kept/" in key], [])
