"""A database that numbers its own transactions, so that a lost or doubled change shows."""

from tests.harness.database import DatabaseTest
from tests.harness.sink import resolved_times

SCHEMA = """
    CREATE TABLE accounts (id int PRIMARY KEY, visits int, note text);
    INSERT INTO accounts SELECT n, 0, md5(n::text) FROM generate_series(1, 5000) n;
    CREATE TABLE counter (id int PRIMARY KEY, n int);
    INSERT INTO counter VALUES (1, 0);
    CREATE TABLE events (n int PRIMARY KEY)"""
TRANSACTION = """\\set id random(1, 5000)
    BEGIN;
    UPDATE accounts SET visits = visits + 1 WHERE id = :id;
    UPDATE counter SET n = n + 1;
    INSERT INTO events SELECT n FROM counter;
    END;"""


class CountingTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(SCHEMA)
        (self.folder / "transaction.sql").write_text(TRANSACTION)
        self.start_load()
        self.addCleanup(self.stop_load)

    def start_load(self):
        self.load = self.cluster.pgbench(self.database.url, "--no-vacuum", "--client=2", "--rate=400",
                                         "--time=3600", f"--file={self.folder / 'transaction.sql'}")

    def stop_load(self):
        self.load.terminate()
        self.load.wait()

    def await_progress(self, feed, steps=1):
        before = len(resolved_times(self.sink))
        feed.wait_until(lambda: len(resolved_times(self.sink)) >= before + steps, "it makes progress")

    def check_counts(self):
        """From the first streamed transaction on, each came once and whole. Returns how many there were."""
        self.stop_load()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")
        self.catch_up()
        sink = self.check()
        counted, inserted = ([(row.time[0], row.fields["after"]["n"]) for row in sink.of(topic)
                              if row.time[1] == logical]
                             for topic, logical in (("counter", 4), ("events", 6)))
        self.assertTrue(counted == sorted(inserted))
        last = self.database.value("SELECT n FROM counter")
        self.assertTrue([n for _, n in counted] == list(range(counted[0][1], last + 1)))
        for time, tables in sink.states():
            events = tables[None, "events"].keyed
            self.assertEqual(tables[None, "counter"].keyed[1,]["n"], len(events), f"at {time}")
        return len(counted)
