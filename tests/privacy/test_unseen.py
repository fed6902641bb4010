"""Columns and tables that had a private name only while the feed was not looking."""

import re

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.privacy.planted import PRIVATE_SQL, Planted, excluding, hashed, hashing, private

NEW_TABLE = """CREATE TABLE fresh (id int PRIMARY KEY, ssn text, note text DEFAULT 'open');
    INSERT INTO fresh VALUES (1, private(1)); ALTER TABLE fresh RENAME ssn TO x;"""
RENAMED_TABLE = """CREATE TABLE audit_1 (id int PRIMARY KEY, card text);
    INSERT INTO audit_1 VALUES (1, private(1)); ALTER TABLE audit_1 RENAME TO archive;"""
UNWRITTEN = "ALTER TABLE t ADD ssn text; ALTER TABLE t RENAME ssn TO x; UPDATE t SET x = private(1);"


def doubted(log):
    return set(re.findall(r'the column public\.(\w+)\."(\w+)" is left out', log))


class UnseenTest(Planted, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(f"{PRIVATE_SQL}; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

    def test_the_log_shows_the_former_names(self):
        self.database.query("CREATE PUBLICATION every FOR ALL TABLES")
        flags = ("--with=publication=every", *hashing("*.ssn", "audit_*.card"), self.key_flag())
        self.catch_up(*flags)
        self.database.script(f"""{NEW_TABLE} ALTER TABLE fresh ADD later int; {RENAMED_TABLE}
            ALTER TABLE t ADD ssn text; UPDATE t SET ssn = private(1); ALTER TABLE t RENAME ssn TO x""")
        self.catch_up(*flags)
        self.assertEqual(doubted(self.catch_up(*flags).log), set())
        one = hashed(private(1))
        self.assertEqual([self.current(topic) for topic in ("t", "fresh", "archive")],
                         [[{"id": 1, "x": one}], [{"id": 1, "x": one, "note": "open", "later": None}],
                          [{"id": 1, "card": one}]])
        self.verify(self.key_flag())
        self.assert_nothing_leaked()

    def test_a_column_in_doubt_is_left_out_until_it_is_settled(self):
        flags = excluding("*.ssn", "audit_*.card")
        self.catch_up(*flags)
        self.database.script(f"""{NEW_TABLE} {RENAMED_TABLE} {UNWRITTEN}
            BEGIN; CREATE TABLE once (id int PRIMARY KEY, ssn text); INSERT INTO once VALUES (1, private(1));
                ALTER TABLE once RENAME ssn TO x; COMMIT;
            CREATE TABLE plain (id serial, card text DEFAULT 'open', n int NOT NULL);
            ALTER TABLE plain ADD PRIMARY KEY (id), ADD later int DEFAULT 2; INSERT INTO plain (n) VALUES (1);
            ALTER TABLE plain ALTER n DROP NOT NULL""")
        doubts = {("t", "x"), ("fresh", "x"), ("once", "x"), ("archive", "card"), ("plain", "n")}
        for _ in range(2):
            self.assertEqual(doubted(self.catch_up(*flags).log), doubts)
        self.assertEqual([self.current(topic) for topic in ("t", "fresh", "plain")],
                         [[{"id": 1}], [{"id": 1, "note": "open"}], [{"id": 1, "card": "open", "later": 2}]])
        self.assertIn("public_columns cannot have",
                      self.catch_up(*flags, "--with=public_columns=n", status=1).log)

        flags += [*hashing("*.x"), self.key_flag()]
        log = self.catch_up(*flags, '--with=public_columns=other."a,b", plain.n').log
        self.assertNotIn("has lost", log)
        self.assertEqual(doubted(self.catch_up(*flags).log), {("archive", "card")})
        self.assertEqual([self.current("t"), self.current("plain")],
                         [[{"id": 1, "x": hashed(private(1))}],
                          [{"id": 1, "card": "open", "n": 1, "later": 2}]])
        self.verify(self.key_flag())
        self.assert_nothing_leaked()

    def test_a_later_column_hides_the_renaming(self):
        self.database.query("CREATE TABLE u (id int PRIMARY KEY)")
        flags = excluding("t.ssn*", "*.card")
        self.catch_up(*flags)
        self.database.script(f"""{UNWRITTEN} ALTER TABLE t ADD later int;
            ALTER TABLE u ADD first int; ALTER TABLE u ADD second int""")
        log = self.catch_up(*flags).log
        self.assertEqual(doubted(log), {("t", "x")})
        self.assertEqual(re.findall(r'the new column "(\w+)" of table public.u', log), ["first"])
        self.assert_nothing_leaked()

    def test_the_log_has_the_column_before_any_look(self):
        socket = self.folder / "control"
        feed = self.start_feed(*FAST, *excluding("*.ssn"), "--control", socket)
        self.wait_for_feed(feed)
        self.database.query(UNWRITTEN)
        control = connect(self, feed, socket)
        feed.wait_until(lambda: control.feed()["slowest_source"].get("gauges") == {"doubted_columns": 1},
                        "the column is counted")
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(self.current("t"), [{"id": 1}])
        self.assert_nothing_leaked()
