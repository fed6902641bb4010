"""Patterns in --table and --exclude."""

from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink


class PatternTest(DatabaseTest):
    def create(self, *names):
        for name in names:
            self.database.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")

    def topics(self):
        return {row.topic for row in Sink(self.sink).rows}

    def test_an_excluded_table_that_is_renamed_joins_with_a_warning(self):
        self.create("kept", "vault")
        self.catch_up("--exclude=vault")
        self.database.query("ALTER TABLE vault RENAME TO safe")
        self.assertIn("warning: the excluded table vault has been renamed to public.safe, and so joins",
                      self.catch_up("--exclude=vault").log)
        self.assertNotIn("renamed", self.catch_up("--exclude=vault").log)
        self.assertEqual(self.topics(), {"kept", "safe"})

    def test_an_exclusion_can_follow_its_table(self):
        self.database.query(f"""CREATE SCHEMA sales; CREATE PUBLICATION every FOR ALL TABLES;
            ALTER DATABASE {self.database.name} SET search_path = public, sales""")
        self.create("kept", "ending", "sales.vault", "a_old")
        flags = ("--with=follow_excluded", "--with=publication=every", "--exclude=*_old")
        self.catch_up(*flags, "--exclude=vault")
        self.database.script("""ALTER TABLE sales.vault RENAME TO safe; INSERT INTO sales.safe VALUES (2);
            ALTER TABLE a_old RENAME TO a; ALTER TABLE ending RENAME TO ending_old""")
        for _ in range(2):
            self.assertIn("sales.vault has been renamed to sales.safe, and stays out",
                          self.catch_up(*flags, "--exclude=vault").log)
        self.assertEqual(self.topics(), {"kept", "ending"})
        self.assertTrue(any(row.fields.get("truncate") for row in Sink(self.sink).of("ending")))
        self.catch_up(*flags)
        self.assertEqual(self.topics(), {"kept", "ending", "sales.safe"})

    def test_patterns_choose_among_the_tables_of_today_and_of_later(self):
        self.database.query("CREATE SCHEMA sales; CREATE VIEW sales.view AS SELECT 1")
        self.create("sales.a", "sales.a_old", "other", '"x*"', "xy", "sales.pgosc_at_a")
        flags = ("--table=Sales.*", '--table="x*"', "--table=later_*", "--exclude=*_old")
        log = self.catch_up(*flags).log
        self.assertIn("matches later_* yet", log)
        self.assertNotIn("set aside", log)
        self.assertEqual(self.topics(), {"sales.a", "x%2A"})

        self.create("sales.b", "sales.b_old", "sales.later_1", "later_2", "another")
        self.database.query("CREATE TABLE sales.keyless (id int)")
        self.assertRegex(self.catch_up(*flags).log, "set aside.*sales.keyless")
        taken = ["sales.a", "x%2A", "sales.b", "sales.later_1", "later_2"]
        self.assertEqual(self.topics(), set(taken))
        self.check(taken)

        def count(*flags):
            return len(self.tidemark("cat", self.sink, *flags).output.splitlines())
        self.assertEqual([count("--table=sales.*"), count("--table=later*"), count('--table="x*"')],
                         [3, 2, 1])
        self.assertIn("no pattern", self.tidemark("cat", self.sink, "--current", "--table=x*", status=2).log)
        verified = self.tidemark("verify", "--sink", self.sink, "--source", self.database.url,
                                 "--table=sales.*",
                                 "--exclude=*_old", "--exclude=key*")
        self.assertIn("3 rows of 3 tables equal", verified.output)

        self.assertIn("sales.later_1 leaves the feed", self.catch_up(*flags, "--exclude=sales.l*").log)

    def test_a_malformed_pattern_is_refused(self):
        self.create("t")
        for flag in ("--table=a.b.*", "--exclude=a-*", '--table=*"'):
            self.assertIn("is not a table's name", self.catch_up(flag, status=2).log)
        self.assertEqual(self.database.holdings(), [])
