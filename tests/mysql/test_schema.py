"""DDL, the tools that do it online, and private columns through it."""

import hashlib
import hmac
import json
import time

from tests.harness import lake
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.mysql.cases import ITEM, FeedTest, afters, truncates
from tests.mysql.expected import Expected
from tests.mysql.servers import MARIADB, run

PARTS = """CREATE TABLE item (id int PRIMARY KEY, name varchar(40)) PARTITION BY RANGE (id) (
        PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN (3), PARTITION c VALUES LESS THAN (9));
    INSERT INTO item VALUES (1, 'a'), (2, 'b'), (3, 'c')"""
GH_OST = """CREATE TABLE _item_ghc (id int PRIMARY KEY, hint text); INSERT INTO _item_ghc VALUES (1, 'state');
    CREATE /* gh-ost */ TABLE `_item_gho` LIKE item; ALTER /* gh-ost */ TABLE _item_gho {};
    INSERT INTO _item_gho ({}) SELECT * FROM item; CREATE TABLE _item_del (id int PRIMARY KEY)"""
GH_OST_SWAP = """DROP /* gh-ost */ TABLE IF EXISTS _item_del;
    RENAME /* gh-ost */ TABLE item TO _item_del, _item_gho TO item; DROP TABLE _item_ghc"""
PT_OSC = """CREATE TABLE _item_new LIKE item; ALTER TABLE _item_new MODIFY id bigint;
    CREATE TRIGGER pt_osc_ins AFTER INSERT ON item FOR EACH ROW
        REPLACE INTO _item_new VALUES (NEW.id, NEW.name);
    INSERT LOW_PRIORITY IGNORE INTO _item_new SELECT * FROM item LOCK IN SHARE MODE;
    INSERT INTO item VALUES (3, 'c'); ANALYZE TABLE _item_new;
    RENAME TABLE item TO _item_old, _item_new TO item; DROP TABLE _item_old;
    INSERT INTO item VALUES (4, 'd')"""
PERSON = "CREATE TABLE item (id int PRIMARY KEY, card varchar(40), mail varchar(40)); " \
         "INSERT INTO item VALUES (1, 'secret1', 'm')"
MINIMAL = "--with=schema_change_policy=minimal"


class Schemas:
    def test_ddl_that_changes_no_row_costs_nothing(self):
        self.begin()
        time.sleep(1)  # these change the time at which the table was made, which has whole seconds
        self.follow("OPTIMIZE TABLE item")
        time.sleep(1)
        self.follow("CREATE INDEX by_both ON item (name, id)")
        self.follow("ALTER TABLE item ADD INDEX by_name (name), COMMENT 'drop name, add x int'; "
                    "CREATE TABLE IF NOT EXISTS item (a int); ALTER TABLE item MODIFY name varchar(50); "
                    "ALTER TABLE item ALTER name SET DEFAULT 'z', RENAME INDEX by_name TO other; "
                    "OPTIMIZE TABLE item; CREATE VIEW seen AS SELECT 1; DROP VIEW seen; "
                    "ALTER TABLE item ADD INDEX engine (name); ALTER TABLE item DROP INDEX engine; "
                    "ALTER TABLE item ENGINE = InnoDB; INSERT INTO item VALUES (3, 'c')")
        self.assertEqual(len(self.rows()), 3)

    def test_columns_change(self):
        self.begin()
        for ddl in ["ADD n int NOT NULL DEFAULT 4 FIRST", "RENAME COLUMN name TO title",
                    "MODIFY n decimal(5,2)", "DROP n, ADD (n text, `add` int DEFAULT 2)"]:
            self.follow(f"ALTER TABLE item {ddl}; UPDATE item SET id = id + 10 ORDER BY id DESC LIMIT 1")
        self.assertEqual(truncates(self.rows()), 0)
        self.follow("ALTER TABLE item DROP PRIMARY KEY, ADD PRIMARY KEY (title); "
                    "DELETE FROM item WHERE id = 1")
        self.assertEqual(self.rows()[-1].fields["key"], ["b"])

    def test_a_type_that_is_changed_and_changed_back(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, n decimal(5,2)); "
                   "INSERT INTO item VALUES (1, 1.25)")
        self.follow("ALTER TABLE item MODIFY n decimal(5,0); ALTER TABLE item MODIFY n decimal(5,2)")

    def test_types_that_look_alike_and_change_values(self):
        changes = [("decimal(5,2)", "-1", "decimal(5,2) unsigned"), ("double", "-1", "double unsigned"),
                   ("double", "1.23456", "double(8,2)"), ("tinytext", "REPEAT('a', 200)", "varchar(64)"),
                   ("enum('😀', 'x')", "1", "enum('😁', 'x')"),
                   ("enum('x', 'y'), g int AS (c + 0) STORED", "1", "enum('w', 'x', 'y')"),
                   ("varchar(9) COLLATE utf8mb4_bin, g int AS (c = 'X') VIRTUAL", "'x'",
                    "varchar(9) COLLATE utf8mb4_general_ci")]
        self.begin("; ".join(f"CREATE TABLE t{n} (id int PRIMARY KEY, c {before}); "
                             f"INSERT INTO t{n} (id, c) VALUES (1, {value})"
                             for n, (before, value, _) in enumerate(changes)))
        self.follow("SET sql_mode = ''; " + "; ".join(f"ALTER TABLE t{n} MODIFY c {after}"
                                                      for n, (_, _, after) in enumerate(changes)))

    def test_tables_come_and_go(self):
        self.begin()
        self.follow("TRUNCATE item; INSERT INTO item VALUES (5, 'e'); CREATE TABLE copy LIKE item; "
                    "INSERT INTO copy VALUES (1, 'x'); CREATE TABLE made SELECT * FROM item")
        self.assertEqual(len(self.rows()), 4)
        self.follow("RENAME TABLE item TO spare, copy TO item, spare TO copy; "
                    "ALTER TABLE made RENAME TO moved")
        self.follow("DROP TABLE item, moved; CREATE TABLE item (other text); INSERT INTO item VALUES ('x')")
        self.follow(f"DROP DATABASE {self.database.name}; CREATE DATABASE {self.database.name}")

    def test_statements_as_clients_write_them(self):
        self.begin("CREATE TABLE `é` (id int PRIMARY KEY)")
        with self.database.connect() as connection:
            for statement in [b"/* a */ truncate -- b\n table # c\n`\xc3\xa9`",
                              b'TRUNCATE /*!50000 "\xc3\xa9" */',
                              b"SET NAMES latin1; TRUNCATE " + self.database.name.encode() + b" . \xe9"]:
                run(connection, "SET sql_mode = ANSI_QUOTES; INSERT INTO `é` VALUES (1)")
                run(connection, statement)
        self.follow("DO 1")
        self.assertEqual((len(self.rows("é")), truncates(self.rows("é"))), (6, 3))

    def test_partitions_go(self):
        self.begin(f"{PARTS}; CREATE TABLE spare (id int PRIMARY KEY, name varchar(40)); "
                   "INSERT INTO spare VALUES (4, 'd')")
        for ddl in ["DROP PARTITION a", "TRUNCATE PARTITION b", "EXCHANGE PARTITION c WITH TABLE spare"]:
            self.assertIn("can add or remove rows", self.follow(f"ALTER TABLE item {ddl}"))
        self.follow("ALTER TABLE item ADD PARTITION (PARTITION d VALUES LESS THAN (20))")
        self.assertEqual(truncates(self.rows()), 3)

    def test_policies(self):
        self.begin()
        self.database.query("INSERT INTO item VALUES (3, 'c'); ALTER TABLE item ADD n int DEFAULT 4; "
                            "INSERT INTO item VALUES (4, 'd', 5)")
        self.assertIn('has the new column "n"',
                      self.catch_up("--with=schema_change_policy=stop", status=1).log)
        self.assertEqual(len(self.rows()), 3)
        self.assertIn("stay as they were sent", self.catch_up("--with=schema_change_policy=nobackfill").log)
        self.assertEqual(afters(self.rows()[3:]), [{"id": 4, "name": "d", "n": 5}])

    def test_minimal_scans_nothing_and_readers_follow(self):
        self.begin(f"{ITEM}; ALTER TABLE item ADD old int DEFAULT 1", MINIMAL)
        self.begin("ALTER TABLE item CHANGE name title varchar(40), DROP old, ADD n int; "
                   "INSERT INTO item VALUES (3, 'c', 5)", MINIMAL)
        self.assertEqual(len(self.rows()), 3)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
        current = self.tidemark("cat", self.sink, "--current", "--table=item").output
        self.assertIn({"id": 1, "title": "a", "n": None}, [json.loads(line) for line in current.splitlines()])

    def test_iceberg_follows_renames_in_its_namespace(self):
        lake.start()
        self.begin(ITEM, "--with=format=iceberg")
        for sql in ["ALTER TABLE item RENAME COLUMN name TO b; INSERT INTO item VALUES (3, 'c')",
                    "ALTER TABLE item RENAME COLUMN b TO c; INSERT INTO item VALUES (4, 'd'); "
                    "ALTER TABLE item RENAME COLUMN c TO d"]:
            self.begin(sql, "--with=format=iceberg")
            Expected(self.database, "item").compare_iceberg(self.sink)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_online_schema_changes_and_their_work_tables(self):
        self.database.query(f"{ITEM}; {GH_OST.format('ADD n int DEFAULT 4', 'id, name')}")
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        self.assertIn(f"leaving out the work tables {self.database.name}._item_", feed.log)
        self.database.query(f"{GH_OST_SWAP}; DROP TABLE _item_del")
        self.wait_for_feed(feed)
        self.check()
        self.database.query(f"ALTER TABLE item DROP n; {PT_OSC}")
        self.wait_for_feed(feed)
        self.assertEqual({row.topic for row in self.check().rows}, {"item"})
        feed.stop()
        self.begin("CREATE TABLE _item_new LIKE item; INSERT INTO _item_new VALUES (1, 'a')",
                   "--table=*", "--table=_item_new")
        self.check()


class Privacy:
    def assert_no_secret(self, *logs):
        for path in self.sink.rglob("*"):
            self.assertFalse(path.is_file() and b"secret" in path.read_bytes(), path)
        self.assertNotIn("secret", "".join(logs))

    def current(self, topic="item"):
        return sorted(Sink(self.sink).tables()[None, topic].keyed.values(), key=lambda row: row["id"])

    def test_rules_follow_renames(self):
        key = self.folder / "key"
        key.write_bytes(b"k" * 32)
        key.chmod(0o600)
        rules = "--exclude-column=item.Card", "--hash-column=item.mail", f"--hash-key-file={key}"
        self.begin(PERSON, *rules)
        log = self.begin("ALTER TABLE item RENAME COLUMN card TO pan; "
                         "INSERT INTO item VALUES (2, 'secret2', 'm'); "
                         "RENAME TABLE item TO person; ALTER TABLE person CHANGE pan `no` text; "
                         "INSERT INTO person VALUES (3, 'secret3', 'm')", *rules).log
        self.begin("INSERT INTO person VALUES (4, 'secret4', 'm')", *rules)
        hashed = hmac.new(b"k" * 32, b"m", hashlib.sha256).hexdigest()
        self.assertEqual(self.current("person"), [{"id": n, "mail": hashed} for n in range(1, 5)])
        self.assert_no_secret(log)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, f"--hash-key-file={key}")
        self.assertIn("--drop-column-rule", self.start_feed("--until=now", *rules[1:]).wait(1).log)

    def test_renames_that_the_log_does_not_explain(self):
        self.begin(PERSON, "--exclude-column=item.card")
        self.begin(f"{GH_OST.format('CHANGE card pan text', 'id, pan, mail')}; {GH_OST_SWAP}; "
                   "INSERT INTO item VALUES (2, 'secret2', 'm')", "--exclude-column=item.card")
        self.begin("SET sql_log_bin = 0; ALTER TABLE item RENAME COLUMN pan TO code; SET sql_log_bin = 1; "
                   "INSERT INTO item VALUES (3, 'secret3', 'm')", "--exclude-column=item.card")
        self.begin("ALTER TABLE item RENAME COLUMN code TO mail, RENAME COLUMN mail TO code; "
                   "INSERT INTO item VALUES (4, 'secret4', 'm')", "--exclude-column=item.card")
        self.assertEqual(self.current(), [{"id": n} for n in range(1, 5)])
        self.assert_no_secret()

    def test_a_new_column_takes_the_private_name(self):
        rule = "--exclude-column=item.card"
        self.begin(PERSON, rule)
        change = "RENAME COLUMN card TO pan, ADD card text AFTER pan, ADD n int FIRST"
        log = self.begin(f"{GH_OST.format(change, 'id, pan, mail')}; {GH_OST_SWAP}", rule).log
        self.assertIn('the new column "n"', log)
        self.begin("RENAME TABLE item TO person; INSERT INTO person (id, pan) VALUES (2, 'secret2')", rule)
        self.assertEqual([list(row) for row in self.current("person")], [["n", "id", "mail"]] * 2)
        self.assert_no_secret()

    def test_a_gap_hides_that_a_name_was_taken_again(self):
        rule = "--exclude-column=item.card"
        self.begin(PERSON, rule)
        for ddl in ["RENAME TABLE item TO past; CREATE TABLE item LIKE past; INSERT item SELECT * FROM past",
                    "ALTER TABLE item RENAME COLUMN card TO pan, ADD card text"]:
            self.database.query(ddl)
            self.server.purge_log()
            self.assertIn('may be the private "card"', self.catch_up(rule, "--with=on_gap=rescan").log)
        self.assertEqual([self.current(), self.current("past")], [[{"id": 1, "mail": "m"}]] * 2)
        self.assert_no_secret()

    def test_a_table_is_renamed_unseen(self):
        rule = "--exclude-column=item.card"
        self.begin(PERSON, rule)
        log = self.begin("SET sql_log_bin = 0; RENAME TABLE item TO client; SET sql_log_bin = 1; "
                         "INSERT INTO client VALUES (2, 'secret2', 'm')", rule).log
        self.assertIn('may be the private "card"', log)
        self.assertEqual([list(row) for row in self.current("client")], [["id", "mail"]] * 2)
        self.database.query("""ALTER TABLE client RENAME COLUMN card TO pan, RENAME TO buyer;
            CREATE TABLE other (id int PRIMARY KEY, n int); INSERT INTO other VALUES (1, 1)""")
        self.server.purge_log()
        self.catch_up(rule, status=1)
        self.catch_up(rule, "--rescan")
        self.assertEqual([list(row) for row in self.current("buyer")], [["id", "mail"]] * 2)
        self.assertEqual(self.current("other"), [{"id": 1, "n": 1}])
        self.assert_no_secret()

    def test_a_new_rule_holds_for_the_backlog(self):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, card text)")
        self.begin("INSERT INTO item VALUES (1, 'secret1'); ALTER TABLE item RENAME COLUMN card TO pan",
                   "--exclude-column=item.pan")
        self.assertEqual(self.current(), [{"id": 1}])
        self.assert_no_secret()

    def test_rules_that_are_refused(self):
        self.database.query(PERSON)
        self.assertIn("matches no column", self.catch_up("--exclude-column=item.cart", status=1).log)
        self.assertIn("in its key", self.catch_up("--exclude-column=item.id", status=1).log)
        self.database.query("CREATE USER narrow; GRANT SELECT (id, mail) ON item TO narrow; "
                            "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow")
        self.assertIn("GRANT SELECT ON", self.catch_up("--exclude-column=item.card", status=1,
                                                       url=self.server.url(self.database.name, "narrow")).log)


class MysqlTest(Schemas, Privacy, FeedTest):
    pass


class MariadbTest(Schemas, Privacy, FeedTest):
    flavour = MARIADB

    def test_its_own_ddl(self):
        self.begin(PARTS)
        self.follow("ALTER TABLE item CONVERT PARTITION a TO TABLE spare; "
                    "SET STATEMENT lock_wait_timeout = 9 FOR TRUNCATE spare")
        self.follow("ALTER TABLE item ADD IF NOT EXISTS doc json; UPDATE item SET doc = '[1]'; "
                    "CREATE OR REPLACE TABLE spare SELECT * FROM item")
        self.follow("SET binlog_alter_two_phase = ON; ALTER TABLE item RENAME COLUMN name TO title, FORCE; "
                    "ALTER IGNORE TABLE spare ADD UNIQUE (doc(5))")


class FoldedNamesTest(FeedTest):
    flavour = MARIADB
    settings = {"lower_case_table_names": 1}

    def test_a_statement_spells_a_table_otherwise(self):
        self.begin()
        self.follow(f"TRUNCATE {self.database.name.upper()}.ITEM; INSERT INTO Item VALUES (3, 'c')")
