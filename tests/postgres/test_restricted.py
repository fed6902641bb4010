"""A DBA's publication with column lists and row filters, read by a role that has only column grants."""

import re
from collections import Counter

from tests.harness.database import DatabaseTest, newest_programs
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, decode, frozen
from tests.postgres.cases import LARGE_SQL
from tests.postgres.valve import Valve

SECRET = "hush"
LAKE = ("--with", "publication=lake")
LOGIN = f"""CREATE TABLE login (secret text DEFAULT '{SECRET}', id int PRIMARY KEY, name text);
    INSERT INTO login (id, name) VALUES (1, 'a'), (2, 'b'), (-1, '{SECRET}')"""
PUBLISHED = "SELECT id, name FROM login WHERE id > 0"
# The second partition has its columns in another order.
PARTED = f"""CREATE TABLE {{0}} (a int, secret text DEFAULT '{SECRET}', b int, v text, PRIMARY KEY (a, b))
        PARTITION BY RANGE (a);
    CREATE TABLE {{0}}_low PARTITION OF {{0}} FOR VALUES FROM (0) TO (10);
    CREATE TABLE {{0}}_rest (v text, b int NOT NULL, a int NOT NULL, secret text);
    ALTER TABLE {{0}} ATTACH PARTITION {{0}}_rest DEFAULT;
    INSERT INTO {{0}} (a, b, v) VALUES (1, 1, 'x'), (11, 1, 'y'), (2, -1, '{SECRET}'), (12, -1, '{SECRET}')"""


class RestrictedCase(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.role = f"reader_{self.database.name}"
        self.url = self.cluster.url(self.database.name, self.role)
        self.database.script(f"{LARGE_SQL}; CREATE ROLE {self.role} LOGIN REPLICATION")

    def publish(self, tables, *grants):
        self.database.query(f"CREATE PUBLICATION lake FOR TABLE {tables} WITH (publish_via_partition_root);" +
                            "".join(f"GRANT SELECT {grant} TO {self.role};" for grant in grants))

    def publish_login(self):
        self.database.script(LOGIN)
        self.publish("login (id, name) WHERE (id > 0)", "(id, name) ON login")

    def start_feed(self, *flags, url=None):
        return super().start_feed(*LAKE, *flags, url=url or self.url)

    def verify(self, status=0):
        return self.tidemark("verify", "--sink", self.sink, "--source", self.url, status=status)

    def expect(self, **queries):
        """Each topic has the rows of its query, and `verify` agrees."""
        sink = Sink(self.sink)
        tables = sink.tables()
        for topic, query in queries.items():
            rows = self.database.query(f"SELECT to_json(entire)::text FROM ({query}) entire")
            self.assertEqual(tables[None, topic].contents(), Counter(frozen(decode(row)) for row, in rows))
        self.verify()
        return sink

    def assert_no_secret(self):
        for path in self.sink.rglob("*"):
            self.assertFalse(path.is_file() and SECRET.encode() in path.read_bytes(), path)

    def truncates(self):
        return Counter(row.topic for row in Sink(self.sink).rows if row.fields.get("truncate"))


class RestrictedTest(RestrictedCase):
    def test_scans_changes_and_checks_leave_out_the_same(self):
        self.database.script(f"""{LOGIN}; {PARTED.format("whole")}; {PARTED.format("each")};
            CREATE TABLE "o'dd" (id int PRIMARY KEY, "a%s" text, day date);
            ALTER TABLE "o'dd" REPLICA IDENTITY FULL;
            INSERT INTO "o'dd" VALUES (1, '50%\\', '2020-01-02'), (2, '{SECRET}', '2020-01-02'),
                (3, '50%', NULL)""")
        odd = """("a%s" LIKE '50%' AND day > '2020-01-01')"""
        self.publish(f"""login (id, name) WHERE (id > 0), whole (a, b, v) WHERE (b > 0),
                         each (a, b, v) WHERE (b > 0), "o'dd" WHERE {odd}""",
                     "(id, name) ON login", "(a, b, v) ON whole, each, each_low",
                     "(a, b, v, ctid, xmin) ON each_rest", """ON "o'dd" """)
        queries = {"login": PUBLISHED, "o%27dd": f"""SELECT * FROM "o'dd" WHERE {odd}""",
                   **{name: f"SELECT a, b, v FROM {name} WHERE b > 0" for name in ("whole", "each")}}
        doctor = self.start("doctor", "--source", self.url, *LAKE, "--sink", self.folder)
        doctor.child.wait()
        self.assertIn("ready for a new feed", doctor.output)
        self.catch_up(*spread_over(2))
        self.assertEqual(len(self.expect(**queries).rows), 7)
        self.database.script(f"""INSERT INTO login (id, name) VALUES (3, 'c'), (-3, '{SECRET}');
            UPDATE login SET id = -2 WHERE id = 2; UPDATE login SET id = 4, name = 'in' WHERE id = -1;
            ALTER TABLE login ADD later text DEFAULT '{SECRET}'; ALTER TABLE login RENAME secret TO other;
            UPDATE login SET name = 'z' WHERE id = 1; DELETE FROM login WHERE id IN (3, -3);
            UPDATE "o'dd" SET day = '2021-01-01' WHERE id = 3; UPDATE "o'dd" SET "a%s" = '' WHERE id = 1;
            """ + "".join(f"""UPDATE {name} SET v = 'in', b = 2 WHERE a = 12;
            UPDATE {name} SET b = -2 WHERE a = 11; UPDATE {name} SET a = 15 WHERE a = 1;
            UPDATE {name} SET v = 'w' WHERE a = 15;
            DELETE FROM {name} WHERE a = 12;""" for name in ("whole", "each")))
        self.assertNotIn("scanning table", self.catch_up(*spread_over(2)).log)
        self.expect(**queries)
        self.assert_no_secret()
        self.database.query("UPDATE login SET name = 'unsent'")
        self.verify(status=1)

    def test_a_list_or_a_filter_that_changes_costs_only_its_table_a_scan(self):
        self.database.query(f"{LOGIN}; CREATE TABLE plain (id int PRIMARY KEY); INSERT INTO plain VALUES (1)")
        self.publish("login, plain", "ON login, plain")
        flags = (*FAST, "--with", "schema_change_policy=nobackfill")

        def edit(columns, condition):
            listed = f"({columns})" if columns != "*" else ""
            where = f"WHERE ({condition})" if condition else ""
            self.database.script(f"""UPDATE login SET name = name || '.';
                ALTER PUBLICATION lake SET TABLE plain, login {listed} {where};
                UPDATE login SET name = name || '!' WHERE id = 1""")
            return f"SELECT {columns} FROM login WHERE {condition or 'true'}"

        self.catch_up(*flags)
        for step in (("*", "id > 0"), ("id, name", "id < 2"), ("*", "")):
            query = edit(*step)
            self.assertIn("another column list or row filter", self.catch_up(*flags).log)
            self.expect(login=query)
        feed = self.start_feed(*flags)
        for count, step in enumerate((("id", ""), ("id, name", "id <> 1"), ("id, name", "id = 1")), 4):
            self.wait_for_feed(feed)
            query = edit(*step)
            feed.wait_until(lambda: self.truncates()["login"] >= count, "it is scanned again")
            self.wait_for_feed(feed)
            self.expect(login=query)
        feed.stop()
        edit("*", "")
        self.database.query("DELETE FROM login WHERE id = 1")
        query = edit("id, name", "id = 1")
        self.catch_up(*flags)
        self.expect(login=query)
        self.assertEqual(set(self.truncates()), {"login"})

    def test_a_filter_does_not_apply_while_the_schema_is_published(self):
        self.database.script(LOGIN)
        self.publish("login WHERE (id > 0)", "ON login")
        self.catch_up()
        for verb, condition in (("ADD", "true"), ("DROP", "id > 0")):
            self.database.query(f"ALTER PUBLICATION lake {verb} TABLES IN SCHEMA public")
            self.catch_up()
            self.expect(login=f"SELECT * FROM login WHERE {condition}")

    def test_a_schema_that_is_published_and_withdrawn_between_two_looks(self):
        self.database.script(f"""{LOGIN}; CREATE TABLE calm (region text PRIMARY KEY);
            CREATE TABLE late (id int PRIMARY KEY); CREATE TABLE empty (id int PRIMARY KEY)""")
        self.publish("""login WHERE (id > 0), calm WHERE (region COLLATE "C" LIKE 'e%'), late WHERE (id > 0),
                        empty WHERE (false)""", "ON login, calm, late, empty")
        self.catch_up()
        self.database.script("""INSERT INTO late VALUES (1);
            ALTER PUBLICATION lake ADD TABLES IN SCHEMA public;
            UPDATE login SET id = -2 WHERE id = 2; INSERT INTO calm VALUES ('e''u'), ('e\\');
            INSERT INTO late VALUES (2); INSERT INTO late VALUES (-1); INSERT INTO empty VALUES (1);
            ALTER PUBLICATION lake DROP TABLES IN SCHEMA public; INSERT INTO calm VALUES ('us'), ('es')""")
        self.assertIn("public.login that may lie outside its row filter", self.catch_up().log)
        self.expect(login="SELECT * FROM login WHERE id > 0", calm="SELECT * FROM calm WHERE region <> 'us'",
                    late="SELECT * FROM late WHERE id > 0", empty="SELECT * FROM empty WHERE false")
        self.assertEqual(self.truncates(), {"login": 1, "late": 1, "empty": 1})

    def test_a_row_that_enters_the_filter_has_its_large_values(self):
        self.database.script("""CREATE TABLE keyed (id int PRIMARY KEY, body text);
            CREATE TABLE whole (LIKE keyed INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
            INSERT INTO keyed VALUES (-1, large('a')), (2, large('b')); INSERT INTO whole TABLE keyed""")
        self.publish("keyed WHERE (id > 0), whole WHERE (id > 0)", "ON keyed, whole")
        self.catch_up()
        self.database.script("UPDATE keyed SET id = 3 WHERE id = 2; UPDATE whole SET id = 1 WHERE id = -1")
        self.catch_up()
        self.assertEqual(self.truncates(), {})
        self.database.script("UPDATE keyed SET id = 1 WHERE id = -1; UPDATE keyed SET id = 4 WHERE id = 1")
        self.assertIn("brought a row of table public.keyed into its row filter", self.catch_up().log)
        self.expect(keyed="TABLE keyed", whole="TABLE whole")
        self.assertEqual(self.truncates(), {"keyed": 1})

    def test_no_remedy_widens_what_is_published(self):
        self.database.script(f"""{LOGIN}; {PARTED.format("p")}; {PARTED.format("q")};
            CREATE TABLE nokey (LIKE login INCLUDING ALL); CREATE TABLE bag (n int, secret text);
            CREATE PUBLICATION lake FOR TABLE login (id, name), nokey (name), bag (n), p_low (a, b), q;
            GRANT SELECT ON nokey, bag, p, p_low, p_rest, q, q_low, q_rest TO {self.role}""")
        log = self.catch_up(status=1).log
        self.assertIn("its partition public.p_low is, with a column list", log)
        self.assertIn("table public.q is published under its partitions' names", log)
        logs = [log, self.catch_up("--table=login", "--with=diff", status=1).log]
        self.assertIn("leave out --with diff", logs[-1])
        logs.append(self.catch_up("--exclude=p", "--exclude=q").log)
        self.assertIn('nokey is published without its key column "id"', logs[-1])
        self.assertIn("bag would have to log whole rows", logs[-1])
        remedy, = set(re.findall(r"run: (.*;)$", "".join(logs), re.MULTILINE))
        self.assertEqual(remedy, f'GRANT SELECT ("id", "name", ctid, xmin) ON public.login TO {self.role};')
        self.database.query(remedy)
        self.catch_up("--table=login")
        self.expect(login="SELECT id, name FROM login")

    def test_a_large_table_without_its_ctid_is_given_in_pieces(self):
        self.publish_login()
        self.database.query("INSERT INTO login SELECT '', n, repeat('n', 200) FROM generate_series(3,5000) n")
        valve = Valve(self.database, answer_limit=600000, stalls=True)
        self.addCleanup(valve.close)
        flags = (*FAST, *spread_over(2), "--with", "file_size=64KiB")
        feed = self.start_feed(*flags, url=valve.url.replace("postgres@", f"{self.role}@"))
        feed.wait_until(lambda: len(Sink(self.sink).rows) > 1000, "some pieces are published")
        feed.kill()
        valve.open()
        self.assertEqual(Sink(self.sink).resolved, [])
        self.database.query("DELETE FROM login WHERE id % 9 = 5; UPDATE login SET id = -id WHERE id % 9 = 7")
        self.catch_up(*flags)
        self.expect(login=PUBLISHED)
        self.assertNotIn("scanning", self.catch_up(*flags).log)


class NewestTest(RestrictedCase):
    programs = staticmethod(newest_programs)
    test_scans_changes_and_checks_leave_out_the_same = \
        RestrictedTest.test_scans_changes_and_checks_leave_out_the_same

    def test_a_generated_column_is_taken_if_it_is_listed(self):
        self.database.script("""CREATE TABLE t (id int PRIMARY KEY,
            twice int GENERATED ALWAYS AS (2 * id) STORED, thrice int GENERATED ALWAYS AS (3 * id) STORED);
            INSERT INTO t VALUES (1)""")
        self.publish("t (id, twice)", "(id, twice) ON t")
        self.catch_up()
        self.database.query("INSERT INTO t VALUES (2)")
        self.assertNotIn("scanning table", self.catch_up().log)
        self.expect(t="SELECT id, twice FROM t")
