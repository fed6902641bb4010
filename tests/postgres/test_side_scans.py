"""Scans that run beside the log."""

import random
import threading

from tests.harness.sink import resolved_times
from tests.postgres.held_scan import BACKFILL, FLAGS, ROWS, HeldScan


class SideScansTest(HeldScan):
    def test_other_tables_go_on_and_the_log_is_released(self):
        self.hold_later_scan()
        held, position = self.complete_times()["t"], self.database.value("SELECT pg_current_wal_lsn()")
        self.ping()
        self.assertEqual(self.complete_times()["t"], held)
        self.assertLessEqual(resolved_times(self.sink)[-1][0], held)
        self.feed.wait_until(lambda: self.database.value(
            "SELECT bool_and(confirmed_flush_lsn > %s) FROM pg_replication_slots "
            "WHERE database = current_database()", [position]), "the slot moves on")
        status = self.tidemark("status", "--control", self.folder / "control").output
        self.assertRegex(status, r"t \(scanning\) +\d{4}-.*\n.*not scanning +\d{4}-")
        self.finish()

    def test_a_first_scan_lets_finished_tables_go_on(self):
        self.follow()
        self.ping()
        self.assertEqual(self.complete_times()["t"], 0)
        self.assertEqual([row.fields["key"] for row in self.rows("small")], [[1]])
        self.assertEqual(resolved_times(self.sink), [])
        self.finish()

    def test_rows_that_the_log_overtakes(self):
        """After a truncate, so that only this scan has the large values."""
        self.hold_later_scan("--rescan-table", "t", change="SELECT")
        self.database.script(r"""
            UPDATE t SET n = 1 WHERE id IN (1, 100, 2901, 2900); DELETE FROM t WHERE id IN (2, 2902, 2800);
            UPDATE t SET pad = E'tab\there\nand \\N' WHERE id = 2700; UPDATE t SET n = NULL WHERE id = 2700;
            UPDATE t SET id = -1 WHERE id = 2600; UPDATE t SET id = 2600 WHERE id = 2500;
            UPDATE t SET id = -2, n = 3 WHERE id = -1; INSERT INTO t VALUES (2500, 4), (2800, 5);
            UPDATE t SET n = 6 WHERE id = 2400; UPDATE t SET body = large('new') WHERE id = 2400;
            UPDATE t SET n = 7 WHERE id = 2300; DELETE FROM t WHERE id = 2300""")
        self.ping()
        sink = self.finish()
        self.assertEqual(self.truncates(sink), 1)
        self.assertEqual(sum(row.fields["key"] == [2901] for row in sink.of("t")), 2, "a scan, an update")

    def test_a_truncate_in_the_log_ends_the_scan(self):
        self.hold_later_scan()
        self.database.query("TRUNCATE t; INSERT INTO t VALUES (2999, 1)")
        self.ping()
        self.assertEqual(self.truncates(self.finish()), 1)

    def test_new_columns_start_the_table_again(self):
        self.hold_later_scan("--with", "schema_change_policy=minimal")
        self.database.query("ALTER TABLE t ADD y int; UPDATE t SET y = 1 WHERE id = 2900")
        self.ping()
        self.finish()

    def test_a_table_without_a_key_takes_inserts(self):
        self.hold_later_scan(change="ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
        self.database.query("INSERT INTO t SELECT * FROM t WHERE id IN (1, 2999)")
        self.ping()
        self.assertEqual(self.truncates(self.finish()), 1)

    def test_a_table_without_a_key_that_loses_a_row_is_read_again(self):
        self.hold_later_scan(change="ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
        self.database.query("DELETE FROM t WHERE id = 2999")
        self.ping()
        self.assertEqual(self.truncates(self.finish()), 2)
        self.assertIn("all changes will wait while it is read", self.feed.log)

    def test_other_tables_migrate_and_join_meanwhile(self):
        self.hold_later_scan()
        self.database.query("ALTER TABLE small ADD x int DEFAULT 3; CREATE TABLE fresh (id int PRIMARY KEY);"
                            "INSERT INTO fresh VALUES (1)")
        self.feed.wait_until(lambda: "fresh" in self.complete_times(), "the migration is noticed")
        now = self.database.now_ns()
        self.feed.wait_until(lambda: all(self.complete_times()[table] > now for table in ("fresh", "small")),
                             "both are complete")
        self.assertEqual(self.rows("small")[-1].fields["after"], {"id": 1, "x": 3})
        self.assertLess(self.complete_times()["t"], now)
        self.finish()

    def test_a_snapshot_is_given_up_once_no_transaction_would_delay_the_next(self):
        self.hold_later_scan("--with", "snapshot_lifetime=300ms")
        self.feed.wait_until(lambda: self.valve.held >= 6, "two more snapshots were taken")
        writer = self.database.connect()
        self.addCleanup(writer.close)
        writer.cursor().execute("BEGIN; INSERT INTO small VALUES (2)")
        self.database.query("UPDATE t SET n = 1 WHERE id = 2900")
        self.ping()
        writer.cursor().execute("COMMIT")
        self.assertEqual(self.truncates(self.finish()), 0)

    def write_at_random(self, seed, has_ended):
        chance = random.Random(seed)
        connection = self.database.connect()
        while not has_ended.wait(0.003):
            key, other = (chance.choice([chance.randint(1, ROWS), 100 * chance.randint(1, 30)]) for _ in "ab")
            connection.cursor().execute(chance.choice([
                f"UPDATE t SET n = n + 1 WHERE id = {key}", f"DELETE FROM t WHERE id = {other}",
                f"UPDATE t SET body = large('{other}') WHERE id = {key}",
                f"UPDATE t SET pad = repeat('q', {other % 900}) WHERE id = {key}",
                f"UPDATE t SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM t)",
                f"INSERT INTO t VALUES ({key}, 0, 'r', large('{key}')) ON CONFLICT DO NOTHING"]))
        connection.close()

    def test_kills_and_ddl_under_load(self):
        self.catch_up(*FLAGS)
        has_ended = threading.Event()
        writer = threading.Thread(target=self.write_at_random, args=[1, has_ended])
        writer.start()
        self.addCleanup(writer.join)
        self.addCleanup(has_ended.set)
        for number, (ddl, flags) in enumerate([
                ("SELECT", ["--rescan-table", "t"]), ("ALTER TABLE small ADD a int DEFAULT 1", []),
                ("SELECT", []), (BACKFILL, []), ("ALTER TABLE t RENAME x TO y", []), ("SELECT", [])]):
            self.follow("--with", "file_size=16KiB", *flags, after_chunks=6 + number)
            self.database.query(ddl)
            self.ping()
            self.feed.kill()
        self.follow("--with", "snapshot_lifetime=100ms")
        self.valve.open()
        self.wait_for_feed(self.feed)
        has_ended.set()
        writer.join()
        self.finish()
