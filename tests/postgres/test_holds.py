"""What feeds leave in a database: slots without their state, and the remains of killed sessions."""

import shutil
import socket

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, wait_until

SLOT = "FROM pg_replication_slots WHERE database = current_database()"


class HoldsTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

    def drop(self, *flags, status=0):
        flags = flags or ("--sink", self.sink)
        return self.tidemark("drop", "--source", self.database.url, *flags, status=status)

    def new_feed(self, *flags):
        """Returns the name of its slot."""
        before = set(self.database.holdings())
        self.log = self.catch_up(*flags).log
        wait_until(lambda: not self.database.query(f"SELECT {SLOT} AND active"), "its reader is gone")
        name, = set(self.database.holdings()) - before
        return name

    def label(self):
        return f"{socket.gethostname()}:{self.sink.resolve()}"

    def test_drop_without_state_or_with_damaged_state(self):
        def of_state(pattern, action):
            return lambda: [action(path) for path in (self.sink / ".tidemark").glob(pattern)]
        other = self.new_feed()
        for name, harm in {
                "no folder": lambda: shutil.rmtree(self.sink),
                "no state": lambda: shutil.rmtree(self.sink / ".tidemark"),
                "no checkpoint": of_state("checkpoint*", lambda path: path.unlink()),
                "no catalog": of_state("catalog-*", lambda path: path.unlink()),
                "bad checkpoint": of_state("checkpoint*", lambda path: path.write_bytes(b"damaged")),
                "bad catalog": of_state("catalog-*", lambda path: path.write_bytes(b"damaged"))}.items():
            with self.subTest(name):
                self.sink = self.folder / name
                self.new_feed()
                harm()
                self.tidemark("drop", "--sink", self.sink, "--source", self.cluster.url(), status=1)
                self.drop()
                self.assertEqual(self.database.holdings(), [other, other])

    def test_with_the_publication_of_a_dba_the_slot_is_found_by_its_name(self):
        self.database.query("CREATE PUBLICATION theirs FOR TABLE t")
        self.new_feed("--with", "publication=theirs")
        self.assertIsNone(self.database.value("SELECT obj_description(oid) FROM pg_publication"))
        shutil.rmtree(self.sink)
        self.drop()
        self.assertEqual(self.database.holdings(), ["theirs"])

    def test_a_feed_that_was_moved_is_known_by_its_new_sink(self):
        name, old = self.new_feed(), self.sink
        self.sink = old.rename(self.folder / "it's \\ moved; --")
        self.catch_up()
        self.assertIn(f"{name}, for {self.label()}", self.drop("--sink", old, status=1).log)
        shutil.rmtree(self.sink)
        self.drop()
        self.assertEqual(self.database.holdings(), [])

    def test_a_new_feed_names_an_idle_slot_and_drop_does_not_choose_between_two(self):
        first = self.new_feed()
        self.assertNotIn("another feed", self.log)
        shutil.rmtree(self.sink)
        second = self.new_feed()
        warning, = (line for line in self.log.splitlines() if "another feed" in line)
        self.assertIn(self.label(), warning)
        self.assertIn(f"tidemark drop --source URL --slot {first}", warning)
        self.assertNotIn("another feed", self.catch_up().log)
        shutil.rmtree(self.sink)
        log = self.drop(status=1).log
        self.assertRegex(log, "several slots.*--slot NAME")
        self.assertTrue(first in log and second in log, log)
        self.drop("--slot", first)
        self.assertEqual(self.database.holdings(), [second, second])

    def test_a_slot_in_use_or_of_another_program_is_left_alone(self):
        name = self.new_feed()
        self.database.query("SELECT pg_create_logical_replication_slot('tidemark_other', 'pgoutput')")
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.assertIn("is in use", self.drop("--slot", name, status=1).log)
        self.assertIn("no feed holds a slot", self.drop("--slot", "tidemark_other", status=1).log)
        self.wait_for_feed(feed)
        self.sink = self.folder / "second"
        self.assertNotIn("another feed", self.catch_up().log)

    def test_an_event_trigger_that_refuses_the_comment_stops_nothing(self):
        self.new_feed()
        self.database.query("""CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS
                $$ BEGIN RAISE 'no comments'; END $$;
            CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('COMMENT')
                EXECUTE FUNCTION refuse();
            INSERT INTO t VALUES (2)""")
        self.sink = self.sink.rename(self.folder / "moved")
        self.assertNotIn("trying again", self.catch_up().log)
        self.assertIn("no comments", self.cluster.log.read_text())
        self.check()

    def kill_while_a_slot_waits(self, slots):
        """Each start replaces the process that waits, so no more than `slots` are ever left."""
        holder = self.database.connect()
        self.addCleanup(holder.close)
        holder.cursor().execute("BEGIN; SELECT pg_current_xact_id()")
        seen = []
        for _ in range(3):
            feed = self.start_feed(*FAST)
            seen += feed.wait_until(lambda: self.database.query(
                f"SELECT active_pid {SLOT} AND confirmed_flush_lsn IS NULL AND active_pid <> ALL (%s::int[])",
                [seen]), "it waits for a slot")[0]
            feed.kill()
            self.assertEqual(self.database.value(f"SELECT count(*) {SLOT}"), slots)
        self.drop()
        self.assertEqual(self.database.holdings(), [])
        processes = "SELECT FROM pg_stat_activity WHERE pid = ANY (%s)"
        wait_until(lambda: not self.database.query(processes, [seen]), "the processes are gone")

    def test_kills_before_the_first_scan_leave_no_pile(self):
        self.kill_while_a_slot_waits(slots=1)

    def test_kills_before_a_later_scan_leave_no_pile(self):
        self.new_feed()
        self.database.query("ALTER TABLE t ADD x int DEFAULT 5")
        self.kill_while_a_slot_waits(slots=2)
