"""One table's trouble beside others that are sound: it is set aside, loudly, and rejoins by itself."""

import re

from tests.dashboards.watched import Site
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink

TABLES = """CREATE TABLE sound (id serial PRIMARY KEY); INSERT INTO sound DEFAULT VALUES;
    CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)"""
LOSE_KEY = "ALTER TABLE t DROP CONSTRAINT t_pkey"
WRITE = "INSERT INTO sound DEFAULT VALUES; UPDATE t SET id = id + 10"
FULL = "ALTER TABLE public.t REPLICA IDENTITY FULL;"


def remedies_at_the_end(run):
    """The SQL in what a run says of its tables once it has reached its end."""
    return re.findall(r"run: (.*;)$", run.log.partition("it ends without")[2], re.MULTILINE)


class SetAsideTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(TABLES)

    def published(self):
        return sorted(name for name, in self.database.query("SELECT tablename FROM pg_publication_tables"))

    def keys(self, topic="t"):
        """None stands for a truncate."""
        return [row.fields["key"] for row in sorted(Sink(self.sink).of(topic), key=lambda row: row.time)]

    def verify(self, *flags, status):
        return self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, *flags,
                             status=status)

    def follow(self, *flags):
        path = self.folder / "control"
        feed = self.start_feed(*FAST, "--control", path, *flags)
        self.wait_for_feed(feed)
        return feed, connect(self, feed, path)

    def await_set_aside(self, feed, control, *topics):
        feed.wait_until(lambda: tuple(table["table"] for table in control.feed()["set_aside"]) == topics,
                        f"{topics} are set aside")
        self.wait_for_feed(feed)

    def test_a_running_feed_says_so_everywhere_and_takes_the_table_back(self):
        site = Site()
        feed, control = site.run(self, f"--source=eu={self.database.url}")
        self.wait_for_feed(feed)
        self.assertEqual(site.values("feed_tables_set_aside"), [0])
        self.database.query(LOSE_KEY)
        self.await_set_aside(feed, control, "t")
        self.assertEqual(self.published(), ["sound"])
        self.database.query(WRITE)
        self.wait_for_feed(feed)
        self.assertEqual((self.keys("sound"), sorted(self.keys())), ([[1], [2]], [[1], [2]]))

        def output(*words):
            return self.tidemark(*words, "--control", self.folder / "control.sock").output
        line = f"feed default: set aside in source eu: table public.t has no usable key .*{FULL}\n"
        self.assertRegex(output("status"), f"^Not healthy:\n  {line}\n")
        self.assertRegex(output("feed", "show", "default"), line)
        self.assertIn("tables set aside: 1", output("top", "--once"))
        self.assertRegex(feed.log, f"set aside.*{FULL}")
        self.assertEqual([site.values(name) for name in ("healthy", "feed_healthy", "feed_tables_set_aside")],
                         [[0], [0], [1]])
        self.assertEqual(site.values("table_set_aside", feed="default", source="eu", table="t"), [1])

        self.database.query("ALTER TABLE t ADD PRIMARY KEY (v, id)")
        self.await_set_aside(feed, control)
        self.assertRegex(output("status"), "^Healthy.\n\n")
        self.assertEqual(site.values("table_set_aside"), [])
        self.database.query("DELETE FROM t WHERE v = 1")
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(self.keys()[2:], [None, [1, 11], [2, 12], [1, 11]])
        Sink(self.sink).compare({"eu": self.database.url})

    def test_it_stays_aside_across_runs_and_verify_does_not_call_it_equal(self):
        for flags in [(), ("--table=t", "--table=sound"), ("--with", "schema_change_policy=stop")]:
            self.sink = self.folder / f"lake{flags}"
            self.catch_up(*flags)
            self.database.query(f"INSERT INTO t SELECT max(id) + 1 FROM t; {LOSE_KEY}")
            for _ in range(2):
                self.assertEqual(remedies_at_the_end(self.catch_up(*flags)), [FULL])
            self.assertCountEqual(self.keys(), map(list, self.database.query("SELECT id FROM t")))
            verdict = self.verify(status=1)
            self.assertRegex(verdict.log, f"(?s){FULL}.*has set 1 table aside")
            self.assertEqual(verdict.output, "")
            self.assertIn("of 1 tables equal", self.verify("--exclude=t", status=0).output)
            self.database.query(f"{WRITE}; ALTER TABLE t ADD PRIMARY KEY (id)")
            self.assertNotIn("set aside", self.catch_up(*flags).log)
            self.assertEqual(self.keys().count(None), 1)
            self.verify(status=0)
            self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)

    def test_a_new_feed_starts_without_it_unless_it_is_named_or_exported(self):
        self.database.query(LOSE_KEY)
        for flags in [("--table=t", "--table=sound"), ("--with", "initial_scan=only")]:
            self.assertIn(FULL, self.catch_up(*flags, status=1).log)
            self.assertEqual(self.database.holdings(), [])
        self.assertEqual(remedies_at_the_end(self.catch_up()), [FULL])
        self.database.query(WRITE)
        self.verify(status=1)
        self.assertNotIn("set aside", self.catch_up("--exclude=t").log)
        self.assertIn(FULL, self.catch_up("--table=t", "--table=sound", status=1).log)
        self.assertEqual(self.check(["sound"]).of("t"), [])

    def test_one_that_is_dropped_ends_and_one_that_is_excluded_keeps_its_files(self):
        self.database.query("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
        self.catch_up()
        self.database.query(f"{LOSE_KEY}; ALTER TABLE u REPLICA IDENTITY NOTHING")
        self.assertIn("without 2 tables", self.catch_up().log)
        self.assertIn("without 1 table ", self.catch_up("--exclude=u").log)
        self.database.query("DROP TABLE t, u")
        self.assertNotIn("it ends without", self.catch_up().log)
        self.assertEqual((self.keys()[2:], self.keys("u")), ([None], [[1]]))
        self.verify(status=0)

    def test_a_lock_on_it_holds_up_no_other(self):
        feed, control = self.follow()
        control.ask("feed.pause", name="default")
        feed.wait_until(lambda: not control.feed()["settling"], "it is paused")
        self.database.query(LOSE_KEY)
        holder = self.database.connect()
        self.addCleanup(holder.close)
        holder.cursor().execute("BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
        control.ask("feed.resume", name="default")
        self.await_set_aside(feed, control, "t")
        self.assertEqual(self.published(), ["sound", "t"])
        holder.close()
        feed.wait_until(lambda: self.published() == ["sound"], "it is unpublished")
        control.ask("feed.pause", name="default")
        feed.wait_until(lambda: not control.feed()["settling"], "it is paused")
        self.assertEqual((control.feed()["healthy"], control.feed()["tables_set_aside"]), (False, 1))

    def test_keys_that_come_and_go_between_kills(self):
        for turn in range(3):
            feed, _ = self.follow()
            for _ in range(3):
                self.database.script(f"""{LOSE_KEY}; INSERT INTO t SELECT max(id) + 1 FROM t;
                    SELECT pg_sleep(0.06 * {turn + 1}); ALTER TABLE t ADD PRIMARY KEY (id);
                    UPDATE t SET v = id; INSERT INTO sound DEFAULT VALUES; SELECT pg_sleep(0.06 * {turn})""")
            feed.kill()
        self.assertNotIn("it ends without", self.catch_up().log)
        self.assertEqual(len(self.check().of("sound")), 10)

    def test_under_the_publication_of_a_dba_and_under_diff(self):
        self.database.query(f"""CREATE PUBLICATION pub FOR TABLE t, sound; {FULL}
            ALTER TABLE sound REPLICA IDENTITY FULL""")
        feed, control = self.follow("--with", "publication=pub", "--with", "diff")
        self.database.query(f"ALTER TABLE t REPLICA IDENTITY DEFAULT; {WRITE}")
        self.await_set_aside(feed, control, "t")
        self.assertEqual(self.published(), ["sound", "t"])
        self.check(["sound"])
        self.database.query(FULL)
        self.await_set_aside(feed, control)
        self.assertEqual(self.keys()[2:], [None, [11], [12]])
        self.check()

    def test_a_table_that_owes_a_scan_and_may_not_be_read(self):
        role = f"reader_{self.database.name}"
        self.database.query(f"""CREATE ROLE {role} LOGIN REPLICATION; GRANT SELECT ON t, sound TO {role};
            CREATE PUBLICATION pub FOR TABLE t, sound""")
        flags, url = ("--with", "publication=pub"), self.cluster.url(self.database.name, role)
        self.catch_up(*flags, url=url)
        self.database.query(f"REVOKE SELECT ON t FROM {role}; {WRITE}")
        self.assertNotIn("set aside", self.catch_up(*flags, url=url).log)
        self.database.query("ALTER TABLE t ADD w int DEFAULT 5; ALTER TABLE sound ADD w int DEFAULT 6")
        remedies = remedies_at_the_end(self.catch_up(*flags, url=url))
        self.assertEqual(remedies, [f"GRANT SELECT ON public.t TO {role};"])
        self.check(["sound"])
        self.database.query(remedies[0])
        self.catch_up(*flags, url=url)
        self.check()

    def test_the_remedy_offers_an_index_only_where_it_would_do(self):
        self.database.script("""CREATE TABLE a (x int NOT NULL, y int NOT NULL, z int, UNIQUE (x, y));
            CREATE UNIQUE INDEX "Least" ON a (y) INCLUDE (z);
            CREATE TABLE b (x int NOT NULL UNIQUE DEFERRABLE, y int UNIQUE); CREATE INDEX ON b (x);
            CREATE UNIQUE INDEX ON b (x) WHERE x > 0; CREATE UNIQUE INDEX ON b (x, abs(x));
            CREATE UNIQUE INDEX ON b (x, x);
            CREATE TABLE p (x int NOT NULL UNIQUE, y int NOT NULL) PARTITION BY LIST (x);
            CREATE TABLE one (y int NOT NULL UNIQUE, x int NOT NULL);
            ALTER TABLE p ATTACH PARTITION one FOR VALUES IN (1);
            INSERT INTO a VALUES (1, 2); INSERT INTO p VALUES (1, 2)""")
        using = "ALTER TABLE public.{} REPLICA IDENTITY USING INDEX {};".format
        remedies = remedies_at_the_end(self.catch_up())
        self.assertEqual(remedies, [using("a", '"Least"'), "ALTER TABLE public.b REPLICA IDENTITY FULL;",
                                    f"{using('p', 'p_x_key')} {using('one', 'one_x_key')}"])
        self.database.script("".join(remedies))
        self.assertNotIn("set aside", self.catch_up().log)
        self.database.query("CREATE TABLE two PARTITION OF p DEFAULT; INSERT INTO p VALUES (2, 3)")
        self.assertEqual(remedies_at_the_end(self.catch_up()), [using("two", "two_x_key")])
        self.database.query(f"UPDATE p SET y = y + 5; {using('two', 'two_x_key')}")
        self.catch_up()
        self.assertEqual(self.check().of("a")[0].fields["key"], [2])
