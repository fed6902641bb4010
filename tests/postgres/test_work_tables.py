"""The tables that maintenance tools make for themselves."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink

# Building the index waits for an advisory lock, but only in pg_repack's sessions.
TABLES = """CREATE EXTENSION pg_repack;
    CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
        IF current_setting('application_name') = 'pg_repack' THEN PERFORM pg_advisory_xact_lock(1); END IF;
        RETURN $1; END $$;
    CREATE TABLE t (id int PRIMARY KEY, v text); CREATE INDEX ON t (gate(id));
    INSERT INTO t VALUES (1, 'old'), (2, 'old');
    CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)"""


def tables(*names):
    return "".join(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1);"
                   for name in names)


class WorkTablesTest(DatabaseTest):
    def topics(self):
        return {topic for _, topic in Sink(self.sink).tables()}

    def verify(self):
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def repack_beside(self, *flags):
        feed = self.start_feed(*FAST, *flags)
        self.wait_for_feed(feed)
        gate = self.database.connect()
        self.addCleanup(gate.close)
        gate.cursor().execute("SELECT pg_advisory_lock(1)")
        repack = self.spawn(self.cluster.programs / "pg_repack", "-h", "127.0.0.1", "-p", self.cluster.port,
                            "-U", "postgres", "-d", self.database.name, "-t", "t", "--no-order")
        repack.wait_until(lambda: self.database.query("SELECT FROM pg_locks WHERE locktype = 'advisory' "
                                                      "AND NOT granted"), "it has copied the table")
        self.database.query("INSERT INTO t VALUES (3, 'new')")
        self.wait_for_feed(feed)
        gate.close()
        repack.wait()
        self.database.query("UPDATE t SET v = 'newer' WHERE id = 1")
        self.assertNotIn("repack.", feed.stop().log)
        self.catch_up(*flags)
        self.verify()

    def test_repacking_an_excluded_table_leaks_nothing(self):
        self.database.script(TABLES)
        self.repack_beside("--exclude", "t")
        self.assertEqual(self.topics(), {"u"})

    def test_repacking_a_table_of_the_feed(self):
        self.database.script(TABLES)
        self.repack_beside()
        self.check()
        self.assertEqual(self.topics(), {"t", "u"})

    def test_repacking_under_a_publication_of_all_tables(self):
        self.database.script(f"{TABLES}; CREATE PUBLICATION everything FOR ALL TABLES")
        self.repack_beside("--with", "publication=everything")
        self.check()
        self.assertEqual(self.topics(), {"t", "u"})

    def test_work_tables_are_taken_only_by_name(self):
        work = ["repack.log_7", "repack.table_7", "pgosc_at_t_0a1b2c", "pgosc_st_t_0a1b2c",
                "pgosc_op_table_t", "roll.migrations"]
        self.database.script(f"""CREATE EXTENSION pg_repack; CREATE SCHEMA roll;
            CREATE FUNCTION roll.raw_migration() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
            CREATE EVENT TRIGGER pg_roll_handle_ddl ON ddl_command_end EXECUTE FUNCTION roll.raw_migration();
            {tables("repack.notes", "migrations", *work)}""")
        log = self.catch_up().log
        self.assertEqual(self.topics(), {"repack.notes", "migrations"})
        for name in work:
            self.assertIn(f"{name} is a work table", log)
        self.verify()
        self.catch_up(*(f"--table={name}" for name in work))
        self.check(work)

    def test_a_schema_that_is_only_called_repack_is_taken(self):
        self.database.script(f"CREATE SCHEMA repack; {tables('repack.log_7')}")
        self.catch_up()
        self.assertEqual(self.topics(), {"repack.log_7"})

    def test_those_that_a_feed_has_leave_it_before_their_log_is_read(self):
        self.database.script(f"CREATE EXTENSION pg_repack; {tables('t', 'repack.log_7', 'repack.log_8')}")
        self.catch_up("--table=t", "--table=repack.log_7", "--table=repack.log_8")
        self.database.script("INSERT INTO repack.log_7 VALUES (2); INSERT INTO repack.log_8 VALUES (2);"
                             "DROP TABLE repack.log_8")
        self.assertEqual(self.catch_up().log.count("leaves the feed"), 2)
        self.assertEqual([row.fields["key"] for row in Sink(self.sink).rows], [[1]] * 3)
        self.verify()
