"""What migrations do to private columns. Each has a schema of its own, with the table t.

The rules exclude `card` and hash `mail`. `expected` has the last rows by table, and `kept` the plain values
that must be in changes of the log, as well as in any scan.
"""

from collections import namedtuple

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink
from tests.privacy.planted import PRIVATE_SQL, Planted, excluding, hashed, hashing, private

Migration = namedtuple("Migration", "sql expected kept table", defaults=((), ""))
COLUMNS = "id int PRIMARY KEY, note text, mail text, card text"
ONE, TWO, THREE = (hashed(private(number)) for number in (1, 2, 3))


def insert(number, table="t"):
    return f"INSERT INTO {table} VALUES ({number}, 'open {number}', private({number}), private({number}))"


def rename(old, new):
    return f"ALTER TABLE t RENAME {old} TO {new}"


def rows(*numbers, note="note", mail="mail", **more):
    return [{"id": number, note: f"open {number}", mail: hashed(private(number)), **more}
            for number in numbers]


PARTITIONED = f"""CREATE TABLE t ({COLUMNS}) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2);
    CREATE TABLE rest PARTITION OF t FOR VALUES FROM (2) TO (3)"""
MIGRATIONS = {
    "renamed": Migration(
        [rename("card", "pan"), rename("mail", "address"), insert(2)], {"t": rows(1, 2, mail="address")},
        ["open 2"]),
    "renamed_twice": Migration(
        [rename("card", "a"), insert(2), rename("a", "b"), insert(3)], {"t": rows(1, 2, 3)},
        ["open 2", "open 3"]),
    "renamed_and_back": Migration(
        [rename("card", "a"), insert(2), rename("a", "card")], {"t": rows(1, 2)}, ["open 2"]),
    "renamed_and_dropped": Migration(
        [rename("card", "a"), insert(2), "ALTER TABLE t DROP a"], {"t": rows(1, 2)}, ["open 2"]),
    "swapped": Migration(
        [f"BEGIN; {rename('card', 'x')}; {rename('note', 'card')}; {rename('x', 'note')}; "
         f"{insert(2)}; COMMIT"],
        {"t": [{"id": 1, "mail": ONE}, {"id": 2, "mail": TWO}]}),
    "added_again": Migration(
        ["ALTER TABLE t DROP card", "ALTER TABLE t ADD card text", insert(2)], {"t": rows(1, 2)}, ["open 2"]),
    "added_again_renamed": Migration(
        ["ALTER TABLE t DROP card", "ALTER TABLE t ADD card text", insert(2), rename("card", "pan"),
         insert(3)],
        {"t": rows(1, 2, 3)}, ["open 2", "open 3"]),
    "replaced_by_plain": Migration(
        [insert(2), "ALTER TABLE t DROP card, ADD color text", "UPDATE t SET color = 'red'"],
        {"t": rows(1, 2, color="red")}, ["open 2"]),
    # The log describes the table just as it did before.
    "shifted": Migration(
        [f"BEGIN; {insert(2)}; ALTER TABLE t DROP note; {rename('mail', 'note')}; {rename('card', 'mail')}; "
         "ALTER TABLE t ADD card text; INSERT INTO t VALUES (3, private(3), private(3), private(3)); COMMIT"],
        {"t": [{"id": 1, "note": ONE}, {"id": 2, "note": TWO}, {"id": 3, "note": THREE}]}),
    "others_change": Migration(
        [insert(2), "ALTER TABLE t DROP note, ADD color text", "UPDATE t SET color = 'red'"],
        {"t": [{"id": 1, "mail": ONE, "color": "red"}, {"id": 2, "mail": TWO, "color": "red"}]},
        ["open 2", "red"]),
    "table_renamed": Migration(
        ["ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME card TO pan", insert(2, "u")],
        {"t": [], "u": rows(1, 2)}),
    "table_replaced": Migration(
        [insert(2), f"BEGIN; DROP TABLE t; CREATE TABLE t ({COLUMNS}); {insert(3)}; COMMIT"], {"t": rows(3)},
        ["open 2"]),
    "pattern_matches_later": Migration(
        ["ALTER TABLE t ADD color text, ADD top_secret text",
         "UPDATE t SET color = 'red', top_secret = private(0)",
         rename("top_secret", "harmless"), "CREATE TABLE u (id int PRIMARY KEY, secret text)",
         "INSERT INTO u VALUES (1, private(1))"], {"t": rows(1, color="red"), "u": [{"id": 1}]}, ["red"]),
    "hashed_joins_key": Migration(
        ["ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, mail)", insert(2),
         "DELETE FROM t WHERE id = 1"],
        {"t": rows(2)}),
    "retyped": Migration(
        ["ALTER TABLE t ALTER mail TYPE varchar(99), ALTER card TYPE bytea USING card::bytea",
         "INSERT INTO t VALUES (2, 'open 2', private(2), private(2)::bytea)"], {"t": rows(1, 2)}, ["open 2"]),
    "child": Migration(
        ["CREATE TABLE u (PRIMARY KEY (id)) INHERITS (t)", insert(2, "u")], {"t": rows(1), "u": rows(2)}),
    "detached": Migration(
        [insert(2), "ALTER TABLE t DETACH PARTITION low"], {"t": rows(2), "low": rows(1)}, ["open 2"],
        PARTITIONED),
    "made_and_detached": Migration(
        [f"BEGIN; CREATE TABLE u PARTITION OF t FOR VALUES FROM (3) TO (4); {insert(3)}; "
         "ALTER TABLE t DETACH PARTITION u; COMMIT"], {"t": rows(1), "u": rows(3)}, (), PARTITIONED),
    "attached_elsewhere": Migration(
        [f"BEGIN; CREATE TABLE u ({COLUMNS}) PARTITION BY RANGE (id); "
         "ALTER TABLE u ATTACH PARTITION t DEFAULT; COMMIT",
         insert(2, "u")], {"t": [], "u": rows(1, 2)}),
}
RULES = [*excluding("*.*secret", *(f"{name}.t.card" for name in MIGRATIONS)),
         *hashing(*(f"{name}.t.mail" for name in MIGRATIONS))]
BEFORE = "".join(f"CREATE SCHEMA {name}; SET search_path = {name}, public; "
                 f"{migration.table or f'CREATE TABLE t ({COLUMNS})'}; {insert(1)};\n"
                 for name, migration in MIGRATIONS.items())
AFTER = "".join(f"SET search_path = {name}, public; {'; '.join(migration.sql)};\n"
                for name, migration in MIGRATIONS.items())


class MigratingTest(Planted, DatabaseTest):
    def migrate(self, *flags, is_running=False):
        flags = (*FAST, *spread_over(2), *RULES, self.key_flag(), *flags)
        self.database.script(f"{PRIVATE_SQL}; {BEFORE}")
        self.catch_up(*flags)
        feed = self.start_feed(*flags) if is_running else None
        if is_running:
            self.wait_for_feed(feed)
        self.database.script(AFTER)
        if is_running:
            self.wait_for_feed(feed)
            feed.stop()
        self.catch_up(*flags)
        self.assertNotIn("starts again", self.catch_up(*flags).log)
        self.verify(self.key_flag())
        self.assert_nothing_leaked()

    def judge_migrations(self):
        sink = Sink(self.sink)
        tables = sink.tables()
        for name, migration in MIGRATIONS.items():
            with self.subTest(name):
                for table, rows in migration.expected.items():
                    self.assertEqual([row for _,
                                      row in sorted(tables[None, f"{name}.{table}"].keyed.items())], rows)
                history = [row.fields for row in sorted(sink.of(f"{name}.t"), key=lambda row: row.time)]
                values = [value for fields in history for value in (fields["after"] or {}).values()]
                scanned = [value for row in migration.expected["t"] for value in row.values()]
                for value in migration.kept:
                    self.assertGreater(values.count(value), scanned.count(value))
