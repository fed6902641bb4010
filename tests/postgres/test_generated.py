"""Generated columns on a server that can send them, and that fails UPDATEs where it must and does not."""

from tests.harness.database import DatabaseTest, newest_programs
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.valve import Valve

TABLES = """CREATE TABLE t (twice int GENERATED ALWAYS AS (n * 2) STORED, id int PRIMARY KEY, n int);
    CREATE TABLE other (id int PRIMARY KEY, minus int GENERATED ALWAYS AS (-id) STORED,
                        same int GENERATED ALWAYS AS (id) VIRTUAL);
    INSERT INTO t (id, n) VALUES (1, 1), (2, 2); INSERT INTO other VALUES (1)"""
FULL = "ALTER TABLE t REPLICA IDENTITY FULL"
WRITES = "UPDATE t SET n = 5 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO other VALUES (2)"


class GeneratedColumnsTest(DatabaseTest):
    programs = staticmethod(newest_programs)

    def are_sent(self):
        return self.database.value("SELECT pubgencols = 's' FROM pg_publication")

    def verify(self):
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_under_full_they_are_sent_and_left_out(self):
        self.database.query(f"""{TABLES}; {FULL};
            CREATE TABLE p (n int, g int GENERATED ALWAYS AS (n) STORED) PARTITION BY LIST (n);
            CREATE TABLE leaf PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (1);
            ALTER TABLE p REPLICA IDENTITY FULL; ALTER TABLE leaf REPLICA IDENTITY FULL""")
        self.catch_up()
        self.database.query(f"{WRITES}; UPDATE p SET n = 2")
        self.assertNotIn("scanning", self.catch_up().log)
        self.check()
        self.verify()

    def test_a_running_feed_starts_to_need_them(self):
        self.database.query(TABLES)
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.assertFalse(self.are_sent())
        self.database.query(FULL)
        feed.wait_until(self.are_sent, "they are sent")
        self.database.query(WRITES)
        self.wait_for_feed(feed)
        self.assertNotIn("scanning", feed.stop().log + self.catch_up().log)
        self.check()

    def test_a_crash_before_the_feed_has_stored_its_edit_is_no_gap(self):
        self.database.query(TABLES)
        self.catch_up()
        self.database.query(FULL)
        valve = Valve(self.database, lambda number, sql: self.are_sent(), b"BEGIN ISOLATION")
        self.addCleanup(valve.close)
        feed = self.start_feed(url=valve.url)
        feed.wait_until(lambda: valve.held, "the publication is edited")
        feed.kill()
        self.database.query(WRITES)
        self.assertNotIn("scanning", self.catch_up().log)
        self.check()
        self.database.query(f"ALTER PUBLICATION {self.database.holdings()[0]} SET (publish = 'insert')")
        self.assertIn("was edited", self.catch_up(status=1).log)

    def test_the_option_includes_them(self):
        self.database.query(f"""{TABLES}; INSERT INTO other VALUES (3);
            CREATE TABLE keyed (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY);
            INSERT INTO keyed VALUES (1)""")
        self.catch_up("--exclude=keyed")
        self.catch_up("--with", "generated_columns")
        self.database.query(f"{WRITES}; UPDATE keyed SET n = 7")
        self.assertNotIn("scanning", self.catch_up("--with", "generated_columns").log)
        tables = Sink(self.sink).tables()
        self.assertEqual(list(tables[None, "t"].keyed.values()), [{"twice": 10, "id": 1, "n": 5}])
        self.assertEqual(list(tables[None, "keyed"].keyed.values()), [{"n": 7, "id": 8}])
        self.assertCountEqual(tables[None, "other"].keyed.values(),
                              [{"id": n, "minus": -n} for n in (1, 2, 3)])
        self.verify()

    def test_what_would_fail_updates_is_refused(self):
        self.database.query(f"{TABLES}; {FULL}; CREATE PUBLICATION pub FOR TABLE t")
        flags = ("--with", "publication=pub", "--table=t")
        remedy = 'ALTER PUBLICATION "pub" SET (publish_generated_columns = stored);'
        self.assertIn(remedy, self.catch_up(*flags, status=1).log)
        self.database.query(f"{remedy} ALTER TABLE other REPLICA IDENTITY FULL")
        self.assertIn("virtual generated column", self.catch_up("--table=other", status=1).log)
        self.catch_up(*flags)
        self.database.query(WRITES)
        self.catch_up(*flags)
        self.check(["t"])
