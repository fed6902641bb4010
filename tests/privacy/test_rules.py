"""--exclude-column and --hash-column under `run`."""

import csv
import json
import re

from tests.harness import lake
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import contents_of, published_files
from tests.postgres.cases import LARGE_SQL
from tests.postgres.held_scan import ROWS, HeldScan
from tests.privacy.planted import MARK, PRIVATE_SQL, Planted, dropping, excluding, hashed, hashing, private

PERSON = """CREATE TABLE person (id int PRIMARY KEY, mail text, card text, age int);
    INSERT INTO person VALUES (1, private(1), private(1), 30);
    CREATE TABLE other (id int PRIMARY KEY, card text);
    INSERT INTO other VALUES (1, 'open')"""
TEXTS = {"text": "tab\tline\n\r\b\f\v\\N é😀", "varchar(9)": "", "char(4)": "a   ", "bool": "t",
         "numeric": "1.50",
         "bytea": "\\x00ff", "timestamptz": "2030-01-31 12:00:00+00", "float8": "0.1", "int[]": "{1,NULL}",
         "jsonb": '{"a": "\\n"}', "interval": "1 day", "inet": "127.0.0.1"}


class RulesTest(Planted, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query(f"{PRIVATE_SQL}; {LARGE_SQL}")

    def test_a_scan_and_the_log_hash_the_same_text(self):
        names = [f"c{number}" for number in range(len(TEXTS))]
        self.database.query(f"""ALTER DATABASE {self.database.name} SET timezone = 'Asia/Tokyo';
            CREATE TABLE t (id int PRIMARY KEY, {', '.join(map(' '.join, zip(names, TEXTS)))})""")
        flags = (*hashing("t.c*"), self.key_flag())
        for number in (1, 3):
            self.database.query(f"INSERT INTO t VALUES (%s{', %s' * len(TEXTS)}); INSERT INTO t VALUES (%s)",
                                (number, *TEXTS.values(), number + 1))
            self.catch_up(*flags)
        full, empty = dict(zip(names, map(hashed, TEXTS.values()))), dict.fromkeys(names)
        self.assertEqual(self.current("t"),
                         [{"id": number, **(full if number % 2 else empty)} for number in (1, 2, 3, 4)])
        self.verify(self.key_flag())

    def test_other_encodings(self):
        for encoding, text in (("WIN1252", "€\U0010ff81".encode()), ("SQL_ASCII", b"\x80\x81")):
            self.database = self.new_database(f"TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
            self.sink = self.folder / encoding
            self.database.query("CREATE TABLE t (id int PRIMARY KEY, v text)")
            for number in (1, 2):
                self.database.query(f"INSERT INTO t VALUES ({number}, E'\\x80\\x81')")
                self.catch_up(*hashing("t.v"), self.key_flag())
            self.assertEqual([row["v"] for row in self.current("t")], [hashed(text)] * 2)
            self.verify(self.key_flag())

    def test_keys_old_rows_and_large_values(self):
        self.database.script("""CREATE TABLE t (mail text PRIMARY KEY, body text, card text, n int);
            INSERT INTO t VALUES (private(1), large('a'), repeat(private(large('b')), 9), 0),
                (private(2), 'b', 'c', 0);
            CREATE TABLE bag (mail text, card text); ALTER TABLE bag REPLICA IDENTITY FULL;
            INSERT INTO bag VALUES (private(1), private(1)), (private(1), private(2));
            CREATE TABLE blank (card text); ALTER TABLE blank REPLICA IDENTITY FULL;
            INSERT INTO blank VALUES (private(1))""")
        flags = (*spread_over(2), *hashing("*.mail", "t.body"), *excluding("*.card"), self.key_flag(),
                 "--with=max_row_size=4KiB")
        self.catch_up(*flags)
        self.database.script("""UPDATE t SET n = 1 WHERE mail = private(1);
            UPDATE t SET mail = private(3) WHERE n = 1;
            DELETE FROM t WHERE n = 0; DELETE FROM bag WHERE card = private(2);
            INSERT INTO blank VALUES (private(2));
            INSERT INTO t VALUES (private(4), large('c'), private(large('d')), 4)""")
        self.assertNotIn("set aside", self.catch_up(*flags).log)
        one, two, three, four = ([hashed(private(number))] for number in (1, 2, 3, 4))
        self.assertEqual([(fields["key"], fields["after"] is not None, fields.get("unchanged"))
                          for fields in self.history("t")[2:]],
                         [(one, True, ["body"]), (one, False, None), (three, True, ["body"]),
                          (two, False, None), (four, True, None)])
        self.assertEqual(self.history("bag")[-1]["before"], {"mail": one[0]})
        self.assertEqual([fields["after"] for fields in self.history("blank")], [{}, {}])
        self.verify(self.key_flag())
        self.assertIn("give the feed's --hash-key-file", self.verify(status=1).log)
        self.assert_nothing_leaked()

    def test_the_bounds_of_partitions_stay_private(self):
        self.database.script(f"""CREATE TABLE t (mail text PRIMARY KEY) PARTITION BY LIST (mail);
            CREATE TABLE a PARTITION OF t FOR VALUES IN ('{private(1)}');
            CREATE TABLE b PARTITION OF t FOR VALUES IN ('{private(2)}');
            INSERT INTO t VALUES (private(1)), (private(2))""")
        flags = (*hashing("t.mail"), self.key_flag(), "--with=schema_change_policy=minimal")
        self.catch_up(*flags)
        self.database.query("DROP TABLE a")
        self.catch_up(*flags)
        self.assertEqual(self.current("t"), [{"mail": hashed(private(2))}])
        self.assert_nothing_leaked()

    def test_a_changed_rule_or_key_starts_only_its_table_again(self):
        self.database.query(PERSON)
        other_key = b"a second key, after the first"
        steps = [((), {"mail": private(1), "card": private(1)}),
                 (excluding("person.card"), {"mail": private(1)}),
                 ((*excluding("person.card"), *hashing("person.mail"), self.key_flag()),
                  {"mail": hashed(private(1))}),
                 ((*excluding("person.card"), *hashing("person.mail"), self.key_flag(other_key)),
                  {"mail": hashed(private(1), other_key)}),
                 (dropping("person.card", "person.mail"), {"mail": private(1), "card": private(1)})]
        for turn, (flags, expected) in enumerate(steps):
            self.database.query(f"UPDATE person SET age = {turn}")
            log = self.catch_up(*flags, "--with=schema_change_policy=nobackfill").log
            self.assertEqual(log.count("table public.person has other column rules"), turn > 0)
            self.assertEqual("keep what they had" in log, turn > 0)
            self.assertEqual(re.findall(r'"(\w+)" of table public.person has lost its (\S+), ', log),
                             [("mail", "--hash-column"), ("card", "--exclude-column")] if turn == 4 else [])
            self.assertEqual(self.current("person"), [{"id": 1, "age": turn, **expected}])
            self.assertEqual(sum("truncate" in fields for fields in self.history("person")), turn)
            self.assertEqual([fields["after"] for fields in self.history("person")][-3 if turn else 0],
                             {"id": 1, "age": turn, **expected})
        self.assertEqual(len(self.history("other")), 1)

    def test_a_rule_that_is_lifted_before_the_feed_has_passed_its_drop_is_named(self):
        self.database.query(PERSON)
        self.catch_up(*excluding("person.card"))
        self.database.query("ALTER TABLE person DROP card")
        self.assertIn('"card" of table public.person has lost its',
                      self.catch_up(*dropping("person.card")).log)

    def test_a_rule_is_lifted_only_on_purpose(self):
        self.database.query(PERSON)
        self.catch_up(*excluding("person.card"), *hashing("person.mail"), self.key_flag())
        self.database.query("UPDATE person SET age = 31")
        for flags, status, words in (
                ((), 1, "run with --exclude-column 'person.card' --hash-column 'person.mail', and"),
                (("--rescan", *excluding("*.card")), 1, "run with --hash-column 'person.mail', and"),
                (dropping("person.mail", "person.crad"), 1, "run with --exclude-column 'person.card', and"),
                ((*excluding("person.*a*"), *dropping("person.*a*")), 2, "both given and dropped"),
                (dropping("card"), 2, "--drop-column-rule cannot be")):
            self.assertIn(words, self.catch_up(*flags, status=status).log)
        self.assert_nothing_leaked()
        for flags in (dropping("public.person.mail"), dropping("person.mail"), ()):
            self.catch_up(*excluding("person.card"), *flags)
        self.assertEqual(self.current("person"), [{"id": 1, "mail": private(1), "age": 31}])

    def test_doctor_takes_the_flags_of_the_feed(self):
        self.database.query(PERSON)
        flags = ("--source", self.database.url, "--sink", self.folder, *hashing("person.mail"))
        doctor = self.start("doctor", *flags, self.key_flag())
        doctor.child.wait()
        self.assertIn("ready for a new feed", doctor.output)
        self.assertIn("cannot read the hash key",
                      self.tidemark("doctor", *flags, "--hash-key-file", self.folder, status=2).log)

    def test_a_rule_may_be_spelled_anew_or_outlive_its_column(self):
        self.database.query(PERSON)
        self.catch_up(*excluding("person.card", "person.mail"))
        self.database.query("ALTER TABLE person RENAME card TO pan; ALTER TABLE person DROP mail")
        self.assertIn('also holds for the column "pan"',
                      self.catch_up(*excluding("public.person.card", "person.mail")).log)
        self.assertNotIn("starts again",
                         self.catch_up(*excluding("person.pan"), *dropping("person.card", "person.mail")).log)
        self.assertFalse(any("truncate" in fields for fields in self.history("person")))
        self.assert_nothing_leaked()

    def test_a_wider_pattern_keeps_the_columns_that_a_rule_has_followed(self):
        self.database.query(PERSON)
        self.catch_up(*excluding("public.person.card", "person.mail", "person.age"))
        self.database.query("ALTER TABLE person RENAME card TO pan; ALTER TABLE person RENAME age TO years; "
                            "ALTER TABLE person RENAME mail TO contact")
        for rules in (("*.card", "person.mail*"), ("*.*card*", "public.pers*.mai*")):
            self.catch_up(*excluding(*rules), *dropping("person.age"))
            self.assertEqual(self.current("person"), [{"id": 1, "years": 30}])
        self.assert_nothing_leaked()

    def test_a_new_rule_names_the_columns_that_it_nearly_matches(self):
        self.database.query(f"""{PERSON}; CREATE SCHEMA tenant;
            CREATE TABLE tenant.person (id int PRIMARY KEY, card text, mail text);
            CREATE TABLE "User" (id int PRIMARY KEY, "MailTo" text, "MailFrom" text)""")
        flags = excluding("person.card", "*.mail*", '"User"."MailFrom"')
        self.assertEqual(set(re.findall(r'(\S+) does not match the column "(\w+)" of table (\S+),',
                                        self.catch_up(*flags).log)),
                         {("person.card", "card", "tenant.person"), ("*.mail*", "MailTo", 'public."User"')})
        self.assertNotIn("does not match", self.catch_up(*flags).log)

    def test_a_new_rule_holds_for_the_names_that_the_log_still_has(self):
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, gone int, old text, n int); "
                            "ALTER TABLE t DROP gone")
        self.catch_up()
        self.database.script("INSERT INTO t VALUES (1, private(1), 1); ALTER TABLE t RENAME old TO card")
        self.catch_up(*excluding("t.card"))
        self.assertEqual(self.current("t"), [{"id": 1, "n": 1}])
        self.assert_nothing_leaked()

    def test_a_restore_into_another_database(self):
        self.database.query(PERSON)
        flags = excluding("person.card", "person.mail")
        self.catch_up(*flags)
        self.database.query("ALTER TABLE person RENAME card TO pan")
        self.catch_up(*flags)
        self.database.drop_slots()
        self.database = self.new_database()
        self.database.query(f"""CREATE TABLE person (pan text, mail text, age int, id int PRIMARY KEY);
            INSERT INTO person VALUES ('{private(2)}', '{private(2)}', 40, 2)""")
        self.catch_up(*flags, "--rescan")
        self.assertEqual(self.current("person"), [{"id": 2, "age": 40}])
        self.assert_nothing_leaked()

    def test_an_excluded_column_needs_no_grant_and_a_column_list_holds_too(self):
        role = f"reader_{self.database.name}"
        self.database.query(f"""{PERSON}; CREATE ROLE {role} LOGIN REPLICATION;
            CREATE PUBLICATION listed FOR TABLE person (id, mail, card);
            GRANT SELECT (id, mail) ON person TO {role}""")
        flags = ("--with=publication=listed", *excluding("*.card"), *hashing("*.mail"), self.key_flag())
        url = self.cluster.url(self.database.name, role)
        self.catch_up(*flags, url=url)
        self.database.script("""ALTER TABLE person RENAME card TO pan; ALTER TABLE person ADD later int;
            INSERT INTO person VALUES (2, private(2), private(2), 1)""")
        self.assertNotIn("warning", self.catch_up(*flags, url=url).log)
        self.assertEqual(self.current("person"),
                         [{"id": key, "mail": hashed(private(key))} for key in (1, 2)])
        self.verify(self.key_flag())
        self.assert_nothing_leaked()

    def test_feed_alter_checks_a_rule_first(self):
        self.database.query(PERSON)
        socket = self.folder / "control"
        feed = self.start_feed(*FAST, *excluding("person.card"), "--control", socket)
        control = connect(self, feed, socket)
        self.wait_for_feed(feed)
        for flags, words in ((excluding("person.crad"), "matches no"), (excluding("person.id"), "its key"),
                             (hashing("person.mail"), "--hash-key-file")):
            self.assertIn(words, self.tidemark("feed", "alter", "default", *flags, "--control", socket,
                                               status=1).log)
        shown = control.feed()
        self.assertEqual((shown["state"], shown["excluded_columns"], shown["hashed_columns"]),
                         ("running", ["person.card"], []))
        self.tidemark("feed", "alter", "default", *excluding("person.mail"), "--control", socket)
        self.wait_for_feed(feed)
        self.assertEqual(self.current("person"), [{"id": 1, "age": 30}])

    def test_refusals(self):
        self.database.query(PERSON)
        (self.folder / "empty").touch()
        for flags, status, words in (
                (excluding("person.crad"), 1, "--exclude-column person.crad matches no column"),
                (excluding('person."c*"'), 1, "matches no column"),
                ((*excluding("person.card"), "--table=other"), 1,
                 "matches no column of the tables that the feed takes"),
                (excluding("person.id"), 1, '"id" in its key'), (excluding("*.i*"), 1, '"id" in its key'),
                (excluding("card"), 2, "TABLE.COLUMN"),
                (excluding("person.card,person.mail"), 2, "TABLE.COLUMN"),
                (hashing("person.mail"), 2, "--hash-key-file"),
                (["--hash-key-file", self.folder / "empty"], 2, "is empty"),
                (["--hash-key-file", self.folder], 2, "cannot read the hash key"),
                ([self.key_flag(bytes(70000))], 2, "more than 64 KiB")):
            with self.subTest(flags):
                self.assertIn(words, self.catch_up(*flags, status=status).log)
        self.assertEqual((self.database.holdings(), published_files(self.sink)), ([], []))
        log = self.catch_up(*excluding("*.nothing"), self.key_flag(b"saved by an editor\r\n")).log
        self.assertIn("matches no column yet", log)
        self.assertIn("ends in a line break", log)
        self.assertIn("matches no column",
                      self.catch_up(*excluding("*.nothing", "person.crad"), status=1).log)

    def test_verify_finds_differences_and_shows_no_private_value(self):
        self.database.query(PERSON)
        self.catch_up(*excluding("person.card"), *hashing("person.mail"), self.key_flag())
        self.database.query("UPDATE person SET card = private(2), mail = private(2)")
        self.assertIn("not compared, since there is no --hash-key-file", self.verify().log)
        self.assertIn("differs in mail\n", self.verify(self.key_flag(), status=1).log)
        self.assertIn("under another key",
                      self.verify(self.key_flag(b"not the key of this feed"), status=1).log)
        self.database.query("UPDATE person SET age = 31")
        self.assertIn("differs in age\n", self.verify(status=1).log)
        self.assert_nothing_leaked()

    def test_formats(self):
        lake.start()
        self.database.query(PERSON)
        flags = ("--table=person", *excluding("person.card", "person.mail"),
                 *hashing("person.id", "person.age"), self.key_flag())
        expected = {"id": hashed("1"), "age": hashed("30")}

        def run(name, *options):
            self.sink = self.folder / name
            self.catch_up(*flags, *(f"--with={option}" for option in options))
            return [path for path in published_files(self.sink) if "person" in path.name]
        file, = run("csv", "format=csv", "initial_scan=only", "csv_header")
        self.assertEqual(list(csv.DictReader(contents_of(file).decode().splitlines())), [expected])
        self.assertIn("export to an empty sink",
                      self.catch_up("--with=format=csv", "--with=initial_scan=only", "--with=csv_header",
                                    *excluding("person.card", "person.mail", "person.age"),
                                    *dropping("person.id"), status=1).log)
        file, = run("bare", "envelope=bare")
        self.assertEqual({name: value for name, value in json.loads(contents_of(file)).items()
                          if name != "__crdb__"}, expected)
        row, = lake.parquet_rows(*run("parquet", "format=parquet"))
        self.assertEqual({name: value for name, value in row.items() if not name.startswith("__")}, expected)

        self.sink = self.folder / "iceberg"
        self.catch_up("--table=person", "--with=format=iceberg", *excluding("person.card", "person.mail"))
        self.database.query("UPDATE person SET card = private(2)")
        self.catch_up(*flags, "--with=format=iceberg")
        row, = lake.table_rows(next(self.sink.rglob("version-hint.text")).parents[1])
        self.assertEqual({name: value for name, value in row.items() if not name.startswith("__")}, expected)
        self.verify(self.key_flag())
        self.assert_nothing_leaked()


class SlicedScanTest(Planted, HeldScan):
    def test_rows_that_the_log_overtakes_are_known_by_their_keys(self):
        flags = (*hashing("t.id", "t.body"), *excluding("t.pad"), self.key_flag())
        self.hold_later_scan(*flags)
        self.database.script(f"""UPDATE t SET n = 1, pad = '{MARK}' WHERE id > {ROWS - 300};
            UPDATE t SET id = -id WHERE id > {ROWS - 150}; DELETE FROM t WHERE id % 7 = 0""")
        self.ping()
        self.valve.open()
        self.wait_for_feed(self.feed)
        self.feed.stop()
        self.assertEqual({row["id"]: (row["n"], row["body"]) for row in self.current("t")},
                         {hashed(str(key)): (n, body and hashed(body)) for key, n,
                          body in self.database.query("SELECT id, n, body FROM t")})
        self.assert_nothing_leaked()
