"""What is refused before the source is changed, the SQL that mends it, and roles with few rights."""

import re

import psycopg2

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)"
PARTED = """CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE leaf PARTITION OF p DEFAULT;
    INSERT INTO p VALUES (1)"""


class ChecksTest(DatabaseTest):
    def new_role(self, attributes=""):
        """Its name, and a URL that logs in as it."""
        name = f"reader_{self.database.name}"
        self.database.query(f"CREATE ROLE {name} LOGIN {attributes}")
        return name, self.cluster.url(self.database.name, name)

    def is_at_least(self, version):
        return int(self.database.value("SHOW server_version_num")) >= version * 10000

    def apply_remedies(self, log):
        remedies = re.findall(r"run: (.*;)$", log, re.MULTILINE)
        self.assertTrue(remedies, log)
        self.database.script("\n".join(remedies))
        return remedies

    def mend_until_it_runs(self, *flags, url=None):
        """Returns the SQL that the errors gave, and then the tables that were set aside. No refusal may
        leave anything behind."""
        remedies, holdings = [], self.database.holdings()
        while True:
            run = self.start_feed("--until", "now", *flags, url=url)
            if run.child.wait() != 0:
                self.assertEqual(self.database.holdings(), holdings)
                new = self.apply_remedies(run.wait(1).log)
            elif "set aside" in run.log:
                self.assertFalse([flag for flag in flags if flag.startswith("--table")])
                new = self.apply_remedies(run.log.partition("it ends without")[2])
            else:
                return remedies
            self.assertFalse(set(new) & set(remedies), "a remedy did not work")
            remedies += new

    def test_identities(self):
        self.database.script('''CREATE TABLE "No Key" (v int);
            CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
            CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
            CREATE TABLE lost (id int NOT NULL); CREATE UNIQUE INDEX i ON lost (id);
            ALTER TABLE lost REPLICA IDENTITY USING INDEX i; DROP INDEX i;
            CREATE TABLE p (id int) PARTITION BY LIST (id);
            CREATE UNLOGGED TABLE leaf PARTITION OF p DEFAULT''')
        self.assertEqual(self.mend_until_it_runs(), [
            'ALTER TABLE public."No Key" REPLICA IDENTITY FULL;',
            "ALTER TABLE public.deferred REPLICA IDENTITY FULL;",
            "ALTER TABLE public.lost REPLICA IDENTITY FULL;",
            "ALTER TABLE public.nothing REPLICA IDENTITY DEFAULT;",
            "ALTER TABLE public.leaf SET LOGGED;",
            "ALTER TABLE public.p REPLICA IDENTITY FULL; ALTER TABLE public.leaf REPLICA IDENTITY FULL;"])
        for table in ('"No Key"', "deferred", "nothing", "lost", "p"):
            self.database.query(f"INSERT INTO {table} VALUES (1); DELETE FROM {table}; "
                                f"INSERT INTO {table} VALUES (2)")
        self.catch_up()
        self.assertEqual(len(self.check().rows), 15)

    def test_keys_that_the_log_cannot_give(self):
        self.database.script("""CREATE TABLE twice (a int NOT NULL, "B" int NOT NULL);
            CREATE UNIQUE INDEX i ON twice ("B", "B", a); ALTER TABLE twice REPLICA IDENTITY USING INDEX i;
            CREATE TABLE p (id int NOT NULL) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF p DEFAULT;
            ALTER TABLE ONLY p ADD PRIMARY KEY (id);
            INSERT INTO twice VALUES (1, 2); INSERT INTO p VALUES (3)""")
        self.assertEqual([re.sub(r"key_of_\d+", "k", sql) for sql in self.mend_until_it_runs()], [
            "ALTER TABLE public.p REPLICA IDENTITY FULL; ALTER TABLE public.leaf REPLICA IDENTITY FULL;",
            'CREATE UNIQUE INDEX k ON public.twice ("B", "a"); '
            "ALTER TABLE public.twice REPLICA IDENTITY USING INDEX k;"])
        self.database.query("DELETE FROM twice; DELETE FROM p")
        self.catch_up()
        sink = self.check()
        self.assertEqual([row.fields["key"] for row in sink.of("twice") + sink.of("p")],
                         [[2, 1], [2, 1], [3], [3]])

    def test_an_interrupted_detach(self):
        self.database.query("""CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
            CREATE TABLE leaf PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1)""")
        self.catch_up()
        reader, detacher = self.database.connect(), self.database.connect()
        self.addCleanup(reader.close)
        self.addCleanup(detacher.close)
        reader.cursor().execute("BEGIN; TABLE p")
        detacher.cursor().execute("SET lock_timeout = '50ms'")
        with self.assertRaises(psycopg2.errors.LockNotAvailable):
            detacher.cursor().execute("ALTER TABLE p DETACH PARTITION leaf CONCURRENTLY")
        reader.close()
        self.catch_up()
        self.assertEqual([row.fields["key"] for row in self.check().rows], [[1], None])

    def test_event_triggers(self):
        self.database.script(f"""{KEYED}; CREATE TABLE audit (id serial PRIMARY KEY, tag text);
            CREATE PUBLICATION pub FOR TABLE t; ALTER TABLE audit ADD CONSTRAINT frozen CHECK (false);
            CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS
                'BEGIN INSERT INTO audit (tag) VALUES (tg_tag); END';
            CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()""")
        self.assertRegex(self.catch_up(status=1).log, "an event trigger .*frozen.*--with publication=NAME")
        self.assertEqual(self.database.holdings(), ["pub"])
        self.catch_up("--with", "publication=pub")
        self.check(["t"])
        self.database.query("ALTER TABLE audit DROP CONSTRAINT frozen")
        self.sink = self.folder / "own"
        self.catch_up()
        self.assertEqual([row.fields["after"]["tag"] for row in self.check().of("audit")],
                         ["ALTER TABLE", "CREATE PUBLICATION", "COMMENT", "ALTER PUBLICATION"])

    def test_more_tables_than_a_source_can_have(self):
        """Instead of holding a million tables, this database starts to count values at 999,999."""
        self.database.query(f"""{KEYED}; {PARTED};
            CREATE PUBLICATION both_tables FOR TABLE t, p; CREATE PUBLICATION one_table FOR TABLE t;
            UPDATE pg_aggregate SET agginitval = '999999' WHERE aggfnoid = 'count("any")'::regprocedure""")
        for flags, holder in (((), "database"), (("--with", "publication=both_tables"), "publication")):
            self.assertRegex(self.catch_up(*flags, status=1).log,
                             f"the {holder} has 1000001 tables, .* at most 1000000; .*--table")
        self.assertCountEqual(self.database.holdings(), ["both_tables", "one_table"])
        for number, flag in enumerate(["--with=publication=one_table", "--table=t", "--exclude=p"]):
            self.sink = self.folder / str(number)
            self.catch_up(flag)
            self.assertEqual(len(self.check(["t"]).rows), 2)

    def test_diff_needs_whole_rows(self):
        self.database.query(KEYED)
        self.assertEqual(self.mend_until_it_runs("--with", "diff"),
                         ["ALTER TABLE public.t REPLICA IDENTITY FULL;"])

    def test_what_no_sql_mends(self):
        self.database.script(f"""{PARTED}; CREATE VIEW a_view AS SELECT;
            CREATE TABLE "Mixed" (id int PRIMARY KEY);
            CREATE TABLE made (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY)""")
        log = self.catch_up(*[f"--table={name}" for name in ("leaf", "a_view", "made")],
                            status=1).log
        for finding in ("public.leaf is a partition; name public.p", "public.a_view is a view",
                        'public.made has the generated column "id" in its key'):
            self.assertRegex(log, finding)
        self.assertIn('to mean public."Mixed"', self.catch_up("--table", "Mixed", status=1).log)
        self.assertIn("not a table's name", self.catch_up("--table", "p; DROP TABLE p", status=2).log)
        self.assertEqual(self.database.holdings(), [])
        self.catch_up("--exclude", "made")
        self.check(["p"])

    def test_generated_column_under_full_never_breaks_updates(self):
        self.database.query("""CREATE TABLE t (n int, g int GENERATED ALWAYS AS (n) STORED);
            ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)""")
        log = self.catch_up("--table=t", "--with", "generated_columns").log
        self.assertEqual("generated columns are left out" in log, not self.is_at_least(18))
        self.assertEqual(self.database.value("UPDATE t SET n = 2 RETURNING g"), 2)

    def test_own_publication_from_a_role_with_no_rights(self):
        self.database.script(f"""CREATE SCHEMA s; SET search_path = s; {KEYED};
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON t USING (id = 1);
            SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc
                WHERE proname = 'pg_logical_emit_message' \\gexec""")
        owner = f"owner_{self.database.name}"
        self.database.query(f"CREATE ROLE {owner}; ALTER TABLE s.t OWNER TO {owner}")
        role, url = self.new_role()
        remedies = self.mend_until_it_runs(url=url)
        self.assertRegex(remedies[0], "GRANT EXECUTE ON FUNCTION pg_logical_emit_message")
        self.assertEqual(remedies[1:], [
            f"GRANT CREATE ON DATABASE {self.database.name} TO {role};", f"ALTER ROLE {role} REPLICATION;",
            f"GRANT USAGE ON SCHEMA s TO {role};", f"GRANT SELECT ON s.t TO {role};",
            f"ALTER ROLE {role} BYPASSRLS;",
            f"GRANT {owner} TO {role};"])
        self.assertEqual(len(self.check().rows), 2)
        self.tidemark("drop", "--sink", self.sink, "--source", url)
        self.assertEqual(self.database.holdings(), [])

    def test_least_privilege_with_the_publication_of_a_dba(self):
        role, url = self.new_role("REPLICATION")
        self.database.query(f"""{KEYED}; {PARTED}; CREATE TABLE private (v int);
            GRANT SELECT ON t, p, leaf TO {role}; ALTER ROLE {role} SET default_transaction_read_only = on;
            CREATE PUBLICATION "The DBA's" FOR TABLE t, p WITH (publish_via_partition_root)""")
        flags = ("--with", "publication=The DBA's")
        self.catch_up(*flags, url=url)
        self.database.script(f"""DELETE FROM t WHERE id = 1; INSERT INTO p VALUES (2);
            CREATE TABLE later AS SELECT 1 id; ALTER TABLE later ADD PRIMARY KEY (id);
            GRANT SELECT ON later TO {role}; ALTER PUBLICATION "The DBA's" ADD TABLE later""")
        self.catch_up(*flags, url=url)
        self.assertEqual(len(self.check(["t", "p", "later"]).rows), 6)
        self.tidemark("drop", "--sink", self.sink, "--source", url)
        self.assertEqual(self.database.holdings(), ["The DBA's"])

    def test_a_publication_that_would_lose_changes(self):
        self.database.query(f"{KEYED}; {PARTED}; CREATE TABLE unlisted (id int PRIMARY KEY)")
        flags = ("--with", "publication=pub", "--table=t", "--table=p", "--table=unlisted")
        self.assertIn('CREATE PUBLICATION "pub"', self.catch_up(*flags, status=1).log)
        self.database.query("CREATE PUBLICATION pub FOR TABLE t, p WITH (publish = 'insert')")
        self.assertEqual(len(self.mend_until_it_runs(*flags)), 3)
        self.database.query("DELETE FROM t; DELETE FROM p; INSERT INTO unlisted VALUES (1)")
        self.catch_up(*flags)
        self.assertEqual(len(self.check().rows), 7)

    def test_a_published_partition_is_not_passed_over(self):
        self.database.query(f"{PARTED}; CREATE PUBLICATION pub FOR TABLE leaf")
        self.assertIn('ALTER PUBLICATION "pub" ADD TABLE ONLY public.p;',
                      self.mend_until_it_runs("--with", "publication=pub"))
        self.assertEqual(len(self.check().rows), 1)

    def test_a_member_of_the_owning_role(self):
        owner = f"owner_{self.database.name}"
        self.database.query(f"{KEYED}; CREATE ROLE {owner}; ALTER TABLE t OWNER TO {owner}")
        role, url = self.new_role(f"REPLICATION IN ROLE {owner}")
        self.database.query(f"GRANT CREATE ON DATABASE {self.database.name} TO {role}")
        self.catch_up(url=url)
        self.assertEqual(len(self.check().rows), 2)

    def test_publications_of_all_tables_and_of_a_schema(self):
        self.database.query(f"{KEYED}; CREATE SCHEMA outside")
        kinds = [("whole", "ALL TABLES", "t SET UNLOGGED", "t SET LOGGED")]
        if self.is_at_least(15):
            kinds += [("part", "TABLES IN SCHEMA public", "t SET SCHEMA outside",
                       "outside.t SET SCHEMA public")]
        for name, scope, hide, show in kinds:
            self.sink = self.folder / name
            self.database.query(f"CREATE PUBLICATION {name} FOR {scope}")
            self.catch_up("--with", f"publication={name}")
            self.database.script(f"""SET search_path = public, outside;
                ALTER TABLE {hide}; UPDATE t SET id = id + 10; ALTER TABLE {show};
                CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)""")
            self.catch_up("--with", f"publication={name}")
            self.check()

    def test_a_later_table_without_a_key_is_left_out(self):
        self.database.query(KEYED)
        self.catch_up()
        self.database.query("CREATE TABLE later AS SELECT 1 v")
        log = self.catch_up().log
        self.assertIn("left out of the feed: table public.later", log)
        self.database.query("UPDATE later SET v = 2")
        self.assertEqual(Sink(self.sink).of("later"), [])
        self.apply_remedies(log.partition("it ends without")[2])
        self.catch_up()
        self.assertEqual(self.check().of("later")[0].fields["after"], {"v": 2})

    def test_a_table_that_loses_its_key_is_unpublished(self):
        self.database.query(KEYED)
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.database.query("ALTER TABLE t DROP CONSTRAINT t_pkey")
        feed.wait_until(lambda: "public.t is set aside" in feed.log, "it is set aside")
        self.database.query("UPDATE t SET id = 5")
        log = feed.stop().log
        self.assertEqual(self.apply_remedies(log), ["ALTER TABLE public.t REPLICA IDENTITY FULL;"])
        self.database.query("UPDATE t SET v = 5")
        self.catch_up()
        self.check()

    def test_a_new_partition_of_a_table_without_a_key(self):
        self.database.query("CREATE TABLE p (id int) PARTITION BY LIST (id); "
                            "ALTER TABLE p REPLICA IDENTITY FULL")
        self.catch_up()
        self.database.query("CREATE TABLE leaf PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (1)")
        self.assertEqual(self.mend_until_it_runs(), ["ALTER TABLE public.leaf REPLICA IDENTITY FULL;"])
        self.check()
