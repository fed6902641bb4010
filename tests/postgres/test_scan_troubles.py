"""One table that changes under a scan, or cannot be read, beside others that are sound."""

import contextlib

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import resolved_times
from tests.postgres.valve import Valve

ROWS = 2000
FLAGS = (*FAST, "--with", "file_size=32768")
OF_ALL_TABLES = ("--with", "publication=everything")
SMALL = "CREATE TABLE s.t (id int PRIMARY KEY, v text); INSERT INTO s.t VALUES (1, 'a'), (2, 'b');"
REFILL = "TRUNCATE s.t; INSERT INTO s.t VALUES (3, 'c');"


class ScanTroublesTest(DatabaseTest):
    """The table s.t is scanned between two bags, which any restart would truncate and repeat."""

    def setUp(self):
        super().setUp()
        self.database.script(f"CREATE SCHEMA s; CREATE SCHEMA z; {SMALL}" + "".join(
            f"CREATE TABLE {bag} AS SELECT generate_series(1, {ROWS}) n;"
            f"ALTER TABLE {bag} REPLICA IDENTITY FULL;" for bag in ("bag", "z.bag")) +
            "CREATE PUBLICATION everything FOR ALL TABLES")

    def hold(self, holds, *flags):
        valve = Valve(self.database, lambda number, sql: holds(sql))
        self.addCleanup(valve.close)
        feed = self.start_feed(*FLAGS, *flags, url=valve.url)
        feed.wait_until(lambda: valve.held, "a chunk is held")
        return feed, valve

    def check_bags_were_read_once(self):
        sink = self.check()
        self.assertEqual((len(sink.of("bag")), len(sink.of("z.bag"))), (ROWS, ROWS))
        return sink

    def scan_across(self, change, *flags):
        """Returns how often the table's scan began."""
        self.sink = self.folder / f"lake{len(list(self.folder.iterdir()))}"
        feed, valve = self.hold(lambda sql: b"s.t" in sql, "--until", "now", *flags)
        self.database.script(change)
        valve.open()
        self.assertIn("s.t was rewritten or altered during its scan", feed.wait().log)
        states = [{topic: table.keyed for (_, topic), table in tables.items()}
                  for _, tables in self.check_bags_were_read_once().states()]
        self.assertEqual(states[0], states[-1], "the first RESOLVED is already right")
        self.database.script(f"SET client_min_messages = error; DROP SCHEMA IF EXISTS s, r CASCADE;"
                             f"CREATE SCHEMA s; {SMALL}")
        return sum(b"s.t" in sql for sql in valve.queries)

    def test_only_the_changed_table_is_scanned_again(self):
        for change in ["VACUUM FULL s.t", "ALTER TABLE s.t DROP v", "ALTER TABLE s.t DROP v, ADD v int",
                       f"{REFILL} ALTER TABLE s.t ALTER v TYPE int USING 5", f"DROP TABLE s.t; {SMALL}"]:
            with self.subTest(change):
                self.assertEqual(self.scan_across(change), 2)

    def test_the_next_table_is_read_from_its_start(self):
        self.assertEqual(self.scan_across("VACUUM FULL s.t", "--with", "scan_connections=1"), 2)

    def test_a_table_that_is_gone(self):
        for change in ["DROP TABLE s.t", "ALTER SCHEMA s RENAME TO r"]:
            with self.subTest(change):
                self.assertEqual(self.scan_across(change), 1)

    def test_a_truncated_table_is_whole_from_the_log(self):
        self.assertEqual(self.scan_across(REFILL), 1)
        self.assertEqual(self.scan_across(REFILL, *OF_ALL_TABLES), 1)

    def test_a_truncate_does_not_vouch_for_what_was_written_unlogged(self):
        for write in ["INSERT INTO s.t VALUES (4, 'd')", "DELETE FROM s.t"]:
            change = f"BEGIN; {REFILL} ALTER TABLE s.t SET UNLOGGED; {write}; ALTER TABLE s.t SET LOGGED; END"
            with self.subTest(write):
                self.assertEqual(self.scan_across(change, *OF_ALL_TABLES), 2)

    def test_a_kill_after_the_table_was_given_up(self):
        for moment in ("in the same scan", "in the next"):
            self.sink = self.folder / moment
            asked = []

            def holds(sql):
                asked.extend([sql] * (b"s.t" in sql))
                if b"s.t" in sql and len(asked) == 1:
                    self.database.script("VACUUM FULL s.t")
                return len(asked) == 2 if moment == "in the next" else b"z.bag" in sql
            feed, _ = self.hold(holds)
            feed.wait_until(lambda: "altered during its scan" in feed.log, "it is given up")
            feed.kill()
            self.assertEqual(resolved_times(self.sink), [])
            self.catch_up(*FLAGS)
            for _, tables in self.check().states():
                self.assertEqual(len(tables[None, "s.t"].keyed), 2)

    def test_a_table_that_is_truncated_before_each_of_its_chunks(self):
        for flags in [(), OF_ALL_TABLES]:
            self.sink = self.folder / f"lake{len(flags)}"
            valve = Valve(self.database,
                          lambda number, sql: b"s.t" in sql and bool(self.database.query(REFILL)))
            self.addCleanup(valve.close)
            self.catch_up(*FLAGS, *flags, url=valve.url)
            self.check_bags_were_read_once()

    def test_a_run_ends_beside_a_table_that_is_truncated_all_the_time(self):
        script = self.folder / "refill.sql"
        script.write_text(f"BEGIN; {REFILL} END;\n\\sleep 2 ms\n")
        load = self.cluster.pgbench(self.database.url, "--no-vacuum", "--time=600", f"--file={script}")
        self.addCleanup(load.wait)
        self.addCleanup(load.terminate)
        self.catch_up(*FLAGS)
        self.assertIsNone(load.poll())
        load.terminate()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")
        self.catch_up(*FLAGS)
        self.check_bags_were_read_once()

    def test_a_row_that_the_server_cannot_send(self):
        # A large value that has lost a part gives an internal error, as one whose text is over 1 GB does.
        self.database.script("""DROP PUBLICATION everything;
            ALTER TABLE s.t ALTER v SET STORAGE EXTERNAL, DROP CONSTRAINT t_pkey,
                REPLICA IDENTITY FULL;
            INSERT INTO s.t SELECT generate_series(10, 2000);
            INSERT INTO s.t VALUES (3, repeat('x', 9000))""")
        toast = self.database.value("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'")
        self.database.query(f"UPDATE pg_class SET relkind = 'r' WHERE oid = '{toast}'::regclass;"
                            f"DELETE FROM {toast} WHERE chunk_seq = 1;"
                            f"UPDATE pg_class SET relkind = 't' WHERE oid = '{toast}'::regclass")
        log = self.catch_up(*FLAGS).log
        self.assertRegex(log, "ends without.*\n.*table s.t cannot be read: .*chunk.*mend the row.*--exclude")
        self.assertNotIn("scanning", self.catch_up(*FLAGS).log)
        self.assertEqual(len(self.check(["bag", "z.bag"]).of("bag")), ROWS)
        self.database.query("ALTER TABLE s.t ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT;"
                            "DELETE FROM s.t WHERE id = 3")
        self.catch_up(*FLAGS)
        self.check_bags_were_read_once()

    def test_a_table_that_is_locked_or_hidden_after_the_snapshot(self):
        self.database.script("CREATE ROLE reader LOGIN REPLICATION IN ROLE pg_read_all_data")
        self.addCleanup(self.database.script, "DROP ROLE reader")
        flags = (*FLAGS, *OF_ALL_TABLES, "--with", "lock_timeout=100ms", "--until", "now")
        other = self.enterContext(contextlib.closing(self.database.connect())).cursor()
        for harm, finding, mend in [
                ("BEGIN; LOCK s.t", "has been locked", "END"),
                ("ALTER TABLE s.t ENABLE ROW LEVEL SECURITY", "row.level security",
                 "ALTER TABLE s.t DISABLE ROW LEVEL SECURITY")]:
            self.sink = self.folder / finding
            valve = Valve(self.database, lambda number, sql: b"s.t" in sql)
            self.addCleanup(valve.close)
            url = valve.url.replace("postgres@", "reader@")
            feed = self.start_feed(*flags, url=url)
            feed.wait_until(lambda: valve.held, "a chunk is held")
            other.execute(harm)
            valve.open()
            self.assertRegex(feed.wait().log.partition("it ends without")[2], f"table s.t .*{finding}")
            other.execute(mend)
            self.start_feed(*flags, url=url).wait()
            self.check_bags_were_read_once()
            self.database.drop_slots()
