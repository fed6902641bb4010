"""Scans that are killed, or whose table changes under them."""

import random
import time
from collections import Counter

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, published_files, resolved_times
from tests.postgres.cases import LARGE_SQL
from tests.postgres.valve import Valve

ROWS = 3000
FILE_SIZE = 64 * 1024
FLAGS = (*FAST, *spread_over(2), "--with", f"file_size={FILE_SIZE}")
REREAD = b"age(xmin)"


class ScansTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.script(f"""{LARGE_SQL};
            CREATE TABLE t (id int PRIMARY KEY, n int, pad text, body text) WITH (autovacuum_enabled = off);
            INSERT INTO t SELECT n, 0, repeat('p', 200), CASE WHEN n % 200 = 0 THEN large(n::text) END
                FROM generate_series(-19, {ROWS}) n;
            DELETE FROM t WHERE id <= 0; VACUUM ANALYZE t""")

    def valve(self, holds):
        valve = Valve(self.database, holds)
        self.addCleanup(valve.close)
        return valve

    def data_files(self):
        return [path for path in published_files(self.sink) if path.suffix == ".ndjson"]

    def hold_scan(self, chunks, *flags, name=""):
        """A feed that has published some chunks, and whose two connections wait to read more."""
        before = len(self.data_files())
        valve = self.valve(lambda number, sql: number >= chunks)
        feed = self.start_feed(*FLAGS, *flags, url=name + valve.url)
        feed.wait_until(lambda: valve.held == 2 and len(self.data_files()) >= before + chunks,
                        "the scan is held")
        return feed, valve

    def move_a_large_row_into_the_first_chunk(self):
        self.assertEqual(self.database.query("UPDATE t SET n = 1 "
                                             "WHERE id = 2800 RETURNING (ctid::text::point)[0]"),
                         [(0,)])

    def truncates(self, sink):
        return sum("truncate" in row.fields for row in sink.rows)

    def test_chunks_are_about_a_file_each_and_read_by_several_connections(self):
        self.database.script("UPDATE t SET body = NULL; VACUUM FULL ANALYZE t")
        valve = self.valve(lambda number, sql: True)
        feed = self.start_feed(*FLAGS, "--with", "scan_connections=3", "--until", "now", url=valve.url)
        feed.wait_until(lambda: valve.held == 3, "three chunks are asked for at once")
        valve.open()
        feed.wait()
        self.assertEqual(len({row.time for row in self.check().rows}), 1)
        sizes = sorted(path.stat().st_size for path in self.data_files())
        self.assertTrue(FILE_SIZE / 2 < sizes[len(sizes) // 2] <= FILE_SIZE, sizes)

    def test_resume_sends_only_missing_chunks_and_changed_rows(self):
        self.hold_scan(6)[0].kill()
        first = Sink(self.sink)
        self.assertEqual(first.resolved, [])
        self.assertTrue(100 < len(first.rows) < ROWS / 2)
        self.move_a_large_row_into_the_first_chunk()
        self.database.query("DELETE FROM t WHERE id IN (50, 2950); UPDATE t SET id = -1 WHERE id = 2600")
        self.catch_up(*FLAGS)
        sink = self.check()
        last_stamp = sink.rows[-1].time
        logged = {row.time[0] for row in sink.rows if "unchanged" in row.fields}
        self.assertEqual(len(logged), 2)
        scanned = Counter(row.fields["key"][0] for row in sink.rows if row.time[0] not in logged)
        self.assertEqual(set(scanned.values()), {1})
        self.assertEqual(len(scanned), ROWS - 1)
        self.assertGreater(sink.resolved[0], last_stamp)
        self.assertEqual(self.truncates(sink), 0)

    def test_second_kill_while_finished_chunks_are_read_again(self):
        self.hold_scan(6)[0].kill()
        self.move_a_large_row_into_the_first_chunk()
        valve = self.valve(lambda number, sql: REREAD in sql and b">= '(0,0)'" in sql)
        feed = self.start_feed(*FLAGS, url=valve.url)
        feed.wait_until(lambda: valve.held and sum(REREAD in sql for sql in valve.queries) >= 4,
                        "the first chunk is held")
        time.sleep(1)  # in which the other connection must not finish the table
        feed.kill()
        self.assertTrue(all(b"ctid < " in sql for sql in valve.queries), "the last chunk was asked for")
        self.catch_up(*FLAGS)
        self.check()

    def test_vacuum_full_restarts_the_table(self):
        self.hold_scan(6)[0].kill()
        self.database.script("DELETE FROM t WHERE id < 500; VACUUM FULL t")
        self.catch_up(*FLAGS)
        self.assertEqual(self.truncates(self.check()), 1)

    def test_a_table_without_a_key_restarts(self):
        self.database.query("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
        self.hold_scan(6)[0].kill()
        self.database.query("UPDATE t SET n = 1 WHERE id % 100 = 0")
        self.catch_up(*FLAGS)
        self.assertEqual(self.truncates(self.check()), 1)

    def test_ddl_between_snapshot_and_read(self):
        for number, ddl in enumerate(["ALTER TABLE t ALTER n TYPE int8 USING 5",
                                      "ALTER TABLE t DROP pad, ADD pad int",
                                      "ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u INCLUDING ALL)"]):
            self.sink = self.folder / f"lake{number}"
            feed, valve = self.hold_scan(0, "--until", "now")
            self.database.query(ddl)
            valve.open()
            self.assertIn("altered during its scan", feed.wait().log)
            self.assertEqual(sum(len(table.keyed) for table in next(self.check().states())[1].values()), ROWS)

    def test_ddl_queued_between_connections(self):
        feed, valve = self.hold_scan(4, "--until", "now")
        holder = self.database.connect()
        self.addCleanup(holder.close)
        holder.cursor().execute("BEGIN; LOCK t")
        valve.open()
        feed.wait_until(lambda: self.database.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2,
                        "both connections wait for the lock")
        holder.cursor().execute("ALTER TABLE t ADD x int DEFAULT 7; COMMIT")
        feed.wait()
        self.check()

    def test_a_slower_shard_puts_no_resolved_into_a_hole(self):
        slow = self.new_database()
        other = ("--source", f"slow={slow.url}")
        self.catch_up(*other, url=f"a={self.database.url}")
        self.database.query("ALTER TABLE t ALTER id TYPE int USING id + 10000")
        feed, _ = self.hold_scan(6, *other, name="a=")
        position = slow.value("SELECT pg_current_wal_lsn()")
        feed.wait_until(lambda: slow.value("SELECT bool_and(confirmed_flush_lsn > %s) "
                                           "FROM pg_replication_slots "
                                           "WHERE database = current_database()", [position]),
                        "the other shard is inside the hole")
        feed.kill()
        self.database.query(f"ALTER DATABASE {slow.name} ALLOW_CONNECTIONS false")
        try:
            feed = self.start_feed(*FLAGS, *other, url=f"a={self.database.url}")
            feed.wait_until(lambda: self.database.value(
                "SELECT bool_and(confirmed_flush_lsn > %s) FROM pg_replication_slots "
                "WHERE database = current_database()", [position]) and
                len(Sink(self.sink).rows) > 2 * ROWS, "the scan has ended")
            feed.stop()
        finally:
            self.database.query(f"ALTER DATABASE {slow.name} ALLOW_CONNECTIONS true")
        self.catch_up(*other, url=f"a={self.database.url}")
        for resolved, tables in Sink(self.sink).compare({"a": self.database.url}).states():
            self.assertEqual(len(tables["a", "t"].keyed), ROWS, f"at {resolved}")

    def test_kills_under_writes(self):
        script = self.folder / "transfer.sql"
        script.write_text(f"""\\set a random(1, {ROWS // 100}) * 100
            \\set b random(1, {ROWS})
            \\set sign CASE WHEN random(1, 20) = 1 THEN -1 ELSE 1 END
            BEGIN;
            UPDATE t SET n = n + 1, id = id * :sign WHERE id IN (:a, - :a);
            UPDATE t SET n = n - 1 WHERE id IN (:b, - :b);
            END;""")
        load = self.cluster.pgbench(self.database.url, "--no-vacuum", "--rate=300", "--time=600",
                                    f"--file={script}")
        self.addCleanup(load.wait)
        self.addCleanup(load.terminate)
        moments = random.Random(2)
        for _ in range(5):
            chunks = moments.randint(1, 4)
            valve = self.valve(lambda number,
                               sql: sum(REREAD not in sent for sent in valve.queries) >= chunks)
            feed = self.start_feed(*FLAGS, url=valve.url)
            feed.wait_until(lambda: valve.held, "the scan is held")
            time.sleep(moments.uniform(0, 0.2))
            feed.kill()
            self.database.script("VACUUM t")
        self.assertEqual(resolved_times(self.sink), [])
        feed = self.start_feed(*FLAGS)
        feed.wait_until(lambda: len(resolved_times(self.sink)) >= 5, "it streams")
        self.assertIsNone(load.poll())
        load.terminate()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")
        self.wait_for_feed(feed)
        feed.stop()
        for resolved, tables in self.check().states():
            rows = tables[None, "t"].keyed.values()
            self.assertEqual((len(rows), sum(row["n"] for row in rows), sum("body" in row for row in rows)),
                             (ROWS, 0, ROWS), f"at {resolved}")
