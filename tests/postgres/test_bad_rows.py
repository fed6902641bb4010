"""A row that cannot be sent sets its table aside. The others go on, and it rejoins once it is mended."""

import contextlib

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink

# Its output function fails for a number that is no timestamp. Its binary form always works.
TABLES = """SET client_min_messages = error; CREATE TYPE odd;
    CREATE FUNCTION odd_in(cstring) RETURNS odd LANGUAGE internal STRICT AS 'int8in';
    CREATE FUNCTION odd_out(odd) RETURNS cstring LANGUAGE internal STRICT AS 'timestamp_out';
    CREATE FUNCTION odd_send(odd) RETURNS bytea LANGUAGE internal STRICT AS 'int8send';
    CREATE TYPE odd (INPUT = odd_in, OUTPUT = odd_out, SEND = odd_send, LIKE = int8);
    CREATE TABLE sound (id int PRIMARY KEY); CREATE TABLE near (id int PRIMARY KEY);
    CREATE TABLE t (id int PRIMARY KEY, v odd, body text) PARTITION BY HASH (id);
    CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO t SELECT generate_series(1, 50); INSERT INTO near VALUES (0)"""
UNDECODABLE = "INSERT INTO t VALUES ({}, '-9000000000000000000')"
LARGE = "INSERT INTO t VALUES ({}, NULL, repeat('x', 5000))"
FAULTS = {UNDECODABLE: "timestamp out of range", LARGE: r"key \[51\].*max_row_size"}
MEND = "DELETE FROM t WHERE id > 50"
FLAGS = (*FAST, *spread_over(2), "--with", "max_row_size=4KiB")


class BadRowsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.script(TABLES)

    def keys(self, topic):
        """None stands for a truncate."""
        return [row.fields["key"] for row in sorted(Sink(self.sink).of(topic), key=lambda row: row.time)]

    def expect_set_aside(self, finding):
        self.assertRegex(self.catch_up(*FLAGS).log.partition("it ends without 1 table")[2],
                         f"table public.t .*{finding}.*--exclude")
        self.check(["sound", "near"])

    def test_in_a_scan(self):
        for number, (fault, finding) in enumerate(FAULTS.items()):
            self.sink = self.folder / str(number)
            self.database.query(fault.format(51))
            for _ in range(2):
                self.expect_set_aside(finding)
            self.assertEqual(self.keys("t"), [], "no part of the chunk, and no second try, is published")
            self.database.query(MEND)
            self.assertNotIn("ends without", self.catch_up(*FLAGS).log)
            self.check()

    def test_in_the_log(self):
        for number, (fault, finding) in enumerate(FAULTS.items()):
            self.sink = self.folder / str(number)
            self.catch_up(*FLAGS)
            self.database.script(f"""BEGIN; INSERT INTO sound VALUES (1); {fault.format(51)}; END;
                INSERT INTO sound VALUES (2); {fault.format(52)}; INSERT INTO sound VALUES (3)""")
            self.expect_set_aside(finding)
            self.assertFalse(self.database.query("SELECT FROM pg_publication_tables WHERE tablename = 't'"))
            self.database.query(MEND)
            self.catch_up(*FLAGS)
            self.check()
            self.assertEqual(self.keys("sound"), [[1], [2], [3]])
            self.tidemark("drop", "--source", self.database.url, "--sink", self.sink)
            self.database.query("DELETE FROM sound")

    def test_a_table_later_in_the_same_transaction_is_scanned(self):
        self.catch_up(*FLAGS)
        self.database.script(f"""BEGIN; SELECT pg_logical_emit_message(false, 'a', '');
            SELECT pg_logical_emit_message(true, 'a', ''); INSERT INTO sound VALUES (1);
            {UNDECODABLE.format(51)}; TRUNCATE near; END; {MEND}""")
        log = self.catch_up(*FLAGS).log
        self.assertIn("public.near was changed in one transaction", log)
        self.assertNotIn("ends without", log)
        self.assertEqual((self.keys("sound"), self.keys("near")), ([[1]], [[0], None]))
        self.check()

    def test_an_excluded_table_is_passed_over(self):
        self.catch_up(*FLAGS)
        self.database.script(f"{UNDECODABLE.format(51)}; INSERT INTO sound VALUES (1)")
        self.assertNotIn("ends without", self.catch_up(*FLAGS, "--exclude", "t").log)
        self.assertEqual(self.keys("sound"), [[1]])

    def test_a_running_feed_takes_the_table_back(self):
        feed = self.start_feed(*FLAGS)
        self.wait_for_feed(feed)
        self.database.query(UNDECODABLE.format(51))
        feed.wait_until(lambda: "is set aside" in feed.log, "it is set aside")
        self.database.query(MEND)
        feed.wait_until(lambda: "public.t joins" in feed.log, "it rejoins")
        self.wait_for_feed(feed)
        self.check()

    def test_a_log_that_has_no_binary_form_either_needs_a_rescan(self):
        self.catch_up(*FLAGS)
        self.database.script(f"ALTER TYPE odd SET (SEND = NONE); {UNDECODABLE.format(51)}; {MEND}")
        self.assertRegex(self.catch_up(*FLAGS, status=1).log, "at a change to table public.t: .*--rescan")
        self.catch_up(*FLAGS, "--with", "on_gap=rescan")
        self.check()

    def test_a_locked_table_that_leaves_does_not_hold_the_feed(self):
        self.catch_up()
        with contextlib.closing(self.database.connect()) as other:
            other.cursor().execute("BEGIN; LOCK t")
            self.database.query("INSERT INTO sound VALUES (1)")
            self.catch_up("--exclude", "t")
        self.check(["sound"])

    def test_an_export_is_refused(self):
        self.database.query(UNDECODABLE.format(51))
        self.assertIn("public.t cannot be read", self.catch_up("--with", "initial_scan=only", status=1).log)

    def test_a_new_feed_starts_without_a_table_that_it_cannot_lock(self):
        """A long VACUUM holds this lock too, and has no transaction for a snapshot to wait for."""
        flags = ("--with", "lock_timeout=100ms")
        with contextlib.closing(self.database.connect()) as other:
            other.cursor().execute("BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
            self.assertRegex(self.catch_up(*flags).log, "it ends without.*\n.*public.t has been locked")
            self.check(["near"])
        self.catch_up(*flags)
        self.check()
