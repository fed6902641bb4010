"""A later scan that waits for its snapshot, because a transaction is open in another database."""

import contextlib
import datetime
import itertools
import os
import signal

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over, wait_until
from tests.harness.sink import Sink, resolved_times

SCHEMA = """CREATE TABLE ping (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t SELECT generate_series(1, 50), 0;
    CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (0)"""
FRESH = "CREATE TABLE fresh AS SELECT 1 AS id; ALTER TABLE fresh ADD PRIMARY KEY (id)"
WAITING = "waiting for open transactions"
MAKERS = ("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walsender' AND "
          "wait_event = 'transactionid' AND datname = current_database()")


class ScanWaitsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.elsewhere = self.new_database()
        self.database.query(SCHEMA)
        self.pings = itertools.count()

    def follow(self, *flags, url=None):
        self.feed = self.start_feed(*FAST, "--control", self.folder / "control", *flags, url=url)
        self.control = connect(self, self.feed, self.folder / "control")

    def open_transaction(self):
        connection = self.elsewhere.connect()
        self.addCleanup(connection.close)
        connection.cursor().execute("BEGIN; SELECT pg_current_xact_id()")
        return connection

    def await_wait(self):
        self.feed.wait_until(lambda: self.control.source("").get("activity") == WAITING, "its scan waits")

    def block_scan(self, change, *flags, url=None):
        self.follow(*flags, url=url)
        self.wait_for_feed(self.feed)
        blocker = self.open_transaction()
        self.database.query(change)
        self.await_wait()
        return blocker

    def ping(self):
        """Until a change to a table that is not scanned is published."""
        key = next(self.pings)
        self.database.query(f"INSERT INTO ping VALUES ({key})")
        self.feed.wait_until(lambda: [key] in [row.fields["key"] for row in Sink(self.sink).of("ping")],
                             "another table's row is published")

    def finish(self):
        self.wait_for_feed(self.feed)
        self.feed.stop()
        return self.check()

    def test_resolved_waits_for_a_scan_that_the_server_refuses(self):
        role = f"{self.database.name}_limited"
        self.database.query(f"CREATE ROLE {role} LOGIN REPLICATION IN ROLE postgres")
        self.follow(url=f"{self.database.url}{'&' if '?' in self.database.url else '?'}user={role}")
        self.wait_for_feed(self.feed)
        slots = f"FROM pg_replication_slots WHERE slot_name LIKE '{role}%'"
        fill = (f"SELECT pg_create_physical_replication_slot('{role}' || n) FROM generate_series(1, "
                "current_setting('max_replication_slots')::int - "
                "(SELECT count(*) FROM pg_replication_slots)) n")
        free = f"SELECT pg_drop_replication_slot(slot_name) {slots}"
        self.addCleanup(self.database.query, free)
        limit = f"ALTER ROLE {role} CONNECTION LIMIT"
        for column, refuse, remedy, allow in [
                ("a", fill, "raise max_replication_slots", free),
                ("b", f"{limit} 1", "raise its CONNECTION LIMIT", f"{limit} -1")]:
            wait_until(lambda: not self.database.query("SELECT FROM pg_replication_slots WHERE temporary"),
                       "the last scan's slot is gone")
            self.database.query(refuse)
            self.database.query(f"ALTER TABLE t ADD {column} int DEFAULT 5")
            self.feed.wait_until(lambda: remedy in self.feed.log, "the scan is refused")
            since = self.database.now_ns(), 0
            self.ping()
            self.ping()
            self.assertLess(resolved_times(self.sink)[-1], since)
            self.database.query(allow)
            self.wait_for_feed(self.feed)
        self.finish()

    def test_changes_go_on_and_resolved_waits(self):
        blocker = self.block_scan(FRESH)
        since = self.database.now_ns(), 0
        self.ping()
        self.feed.stop()
        wait_until(lambda: not self.database.query(MAKERS), "the slot is given up")
        self.follow()
        self.await_wait()
        self.ping()
        self.database.query("INSERT INTO fresh VALUES (2)")
        self.ping()
        self.assertLess(resolved_times(self.sink)[-1], since)
        blocker.close()
        self.feed.wait_until(lambda: self.control.source("")["activity"] == "streaming", "the wait is over")
        for time, tables in self.finish().states():
            if time >= since:
                self.assertEqual(len(tables[None, "fresh"].keyed), 2)

    def test_under_a_role_that_cannot_see_the_wait(self):
        role = f"{self.database.name}_reader"
        self.database.query(f"CREATE ROLE {role} REPLICATION; GRANT SELECT ON ping, t, bag TO {role};"
                            "CREATE PUBLICATION lake FOR TABLE ping, t, bag")
        url = f"{self.database.url}{'&' if '?' in self.database.url else '?'}options=-crole%3D{role}"
        blocker = self.block_scan("ALTER TABLE t ADD x int DEFAULT 5", "--with", "publication=lake", url=url)
        self.ping()
        blocker.close()
        self.finish()

    def test_resolved_goes_on_if_the_scan_is_not_needed_after_a_kill(self):
        self.block_scan(FRESH)
        self.ping()
        self.feed.kill()
        self.database.query("DROP TABLE fresh")
        self.follow()
        self.finish()

    def test_a_snapshot_that_is_behind_what_was_published_is_not_used(self):
        blocker = self.block_scan("ALTER TABLE bag ADD x int DEFAULT 5")
        # Frozen, it still seems to wait, while checkpoints log the moments at which it can take its snapshot.
        maker = self.database.value(MAKERS)
        os.kill(maker, signal.SIGSTOP)
        try:
            blocker.cursor().execute("COMMIT")
            self.database.script("CHECKPOINT; CHECKPOINT; CHECKPOINT; INSERT INTO bag VALUES (1)")
            self.ping()
        finally:
            os.kill(maker, signal.SIGCONT)
        self.assertEqual(len(self.finish().of("ping")), 1)

    def block_scan_again(self, first):
        """In its second wait, the server no longer waits for transactions that begin."""
        second = self.open_transaction()
        first.close()
        wait_until(lambda: self.database.query(f"{MAKERS} AND %s = ANY (pg_blocking_pids(pid))",
                                               [second.get_backend_pid()]), "it waits again")
        return second

    def write_to_a_late_table(self):
        writer = self.database.connect()
        self.addCleanup(writer.close)
        writer.cursor().execute("CREATE TABLE late (id int PRIMARY KEY)")
        writer.cursor().execute("BEGIN; INSERT INTO late VALUES (1)")
        return writer

    def commit_after_the_snapshot(self, blocker, writer):
        blocker.close()
        self.feed.wait_until(lambda: Sink(self.sink).of("fresh"), "the first table is scanned")
        writer.cursor().execute("COMMIT")
        self.feed.wait_until(lambda: "table public.late joins" in self.feed.log, "the second joins")
        self.finish()

    def test_a_table_that_is_made_during_the_wait_has_its_open_transaction(self):
        blocker = self.block_scan_again(self.block_scan(FRESH))
        self.feed.child.send_signal(signal.SIGSTOP)
        writer = self.write_to_a_late_table()
        self.feed.child.send_signal(signal.SIGCONT)
        self.ping()
        published = "SELECT FROM pg_publication_tables WHERE tablename = 'late'"
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.database.query(published), "it is published too early", patience_s=2)
        self.commit_after_the_snapshot(blocker, writer)

    def test_so_has_one_that_the_dba_publishes(self):
        self.database.query("CREATE PUBLICATION lake FOR TABLE ping, t, bag")
        blocker = self.block_scan_again(
            self.block_scan(f"{FRESH}; ALTER PUBLICATION lake ADD TABLE fresh", "--with", "publication=lake"))
        writer = self.write_to_a_late_table()
        self.database.query("ALTER PUBLICATION lake ADD TABLE late")
        self.commit_after_the_snapshot(blocker, writer)

    def test_so_has_one_that_is_published_while_the_first_slot_is_made(self):
        self.database.query(f"{FRESH}; CREATE PUBLICATION lake FOR TABLE ping, t, bag, fresh")
        first = self.open_transaction()
        self.follow("--with", "publication=lake")
        wait_until(lambda: self.database.query(MAKERS), "it waits")
        blocker = self.block_scan_again(first)
        writer = self.write_to_a_late_table()
        self.database.query("ALTER PUBLICATION lake ADD TABLE late")
        blocker.close()
        self.feed.wait_until(lambda: Sink(self.sink).of("fresh"), "the first scan is made")
        writer.cursor().execute("COMMIT")
        self.feed.stop()
        self.catch_up("--with", "publication=lake")
        self.assertEqual(len(self.check().of("late")), 1)

    def test_the_process_that_waits_is_ended(self):
        blocker = self.block_scan(FRESH)
        self.database.query(f"SELECT pg_terminate_backend(pid) FROM ({MAKERS}) makers")
        self.feed.wait_until(lambda: "trying again" in self.feed.log, "it notices")
        self.ping()
        blocker.close()
        self.finish()

    def test_a_feed_reaches_its_end_time(self):
        self.catch_up()
        blocker = self.open_transaction()
        self.database.query(FRESH)
        end = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=1)
        feed = self.start_feed(*FAST, "--until", end.strftime("%Y-%m-%dT%H:%M:%S.%fZ"))
        wait_until(lambda: datetime.datetime.now(datetime.timezone.utc) > end, "the end has come")
        blocker.close()
        feed.wait()
        self.catch_up()
        self.check()

    def test_a_feed_does_not_end_without_a_scan_that_the_server_refuses(self):
        role = f"{self.database.name}_limited"
        url = f"{self.database.url}{'&' if '?' in self.database.url else '?'}user={role}"
        self.database.query(f"CREATE ROLE {role} LOGIN REPLICATION IN ROLE postgres")
        self.catch_up(url=url)
        self.database.query(f"ALTER ROLE {role} CONNECTION LIMIT 1; ALTER TABLE t ADD x int DEFAULT 5")
        self.follow("--until", "2200-01-01T00:00:00Z", url=url)
        self.feed.wait_until(lambda: self.feed.log.count("CONNECTION LIMIT") >= 2, "two tries have failed")
        self.feed.stop()
        end = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=1)
        feed = self.start_feed(*FAST, "--until", end.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), url=url)
        self.assertIn("before the feed's end", feed.wait(1).log)

    def test_kills_and_ddl_under_load(self):
        script = self.folder / "load.sql"
        script.write_text("\\set id random(1, 50)\n"
                          "BEGIN; UPDATE t SET n = n + 1 WHERE id = :id; INSERT INTO bag VALUES (1); END;\n")
        blocker = self.block_scan(FRESH, *spread_over(2))
        load = self.cluster.pgbench(self.database.url, "--no-vacuum", "--time=600", "--rate=200",
                                    f"--file={script}")
        self.addCleanup(load.wait)
        self.addCleanup(load.terminate)
        for change in ["ALTER TABLE bag ADD x int DEFAULT 5", "ALTER TABLE t ALTER n TYPE int8",
                       "ALTER TABLE fresh RENAME TO renamed", "VACUUM FULL t"]:
            self.database.query(change)
            self.ping()
            if "TABLE t" not in change:
                self.feed.kill()
                self.follow(*spread_over(2))
                self.await_wait()
        # The server then waits a second time.
        later = self.open_transaction()
        blocker.close()
        self.ping()
        later.close()
        self.wait_for_feed(self.feed)
        self.assertIsNone(load.poll())
        load.terminate()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")
        for _, tables in self.finish().states():
            updates = sum(row["n"] for row in tables[None, "t"].keyed.values())
            self.assertEqual(updates + 1, sum(tables[None, "bag"].contents().values()))
