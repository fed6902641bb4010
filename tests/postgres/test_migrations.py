"""schema_change_policy=minimal, and where it has to scan after all. See also test_frameworks.py."""

import re

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.cases import LARGE_SQL

MINIMAL = ("--with", "schema_change_policy=minimal")
TABLE = """CREATE TABLE t (id int PRIMARY KEY, n int, name varchar(9), body text, last int) {};
    INSERT INTO t SELECT id, id, 'x', CASE id WHEN 1 THEN large('a') END, 4 FROM generate_series(1, 4) id"""
PARTITIONS = "PARTITION BY LIST (id); CREATE TABLE t_leaf PARTITION OF t DEFAULT"
WRITE = "UPDATE t SET id = id WHERE id = 1"
FREE = {
    "add": "ALTER TABLE t ADD x text",
    "add_parted": "ALTER TABLE t ADD x text",
    "add_then_default": "ALTER TABLE t ADD x int; ALTER TABLE t ALTER x SET DEFAULT 1",
    "add_fill_require": "ALTER TABLE t ADD x int; UPDATE t SET x = 1; ALTER TABLE t ALTER x SET NOT NULL",
    "add_reference": "ALTER TABLE t ADD parent int REFERENCES t DEFERRABLE; CREATE INDEX ON t (parent)",
    "remove": "ALTER TABLE t DROP name CASCADE",
    "rename": "ALTER TABLE t RENAME body TO words",
    "widen": "ALTER TABLE t ALTER name TYPE varchar(99)",
    "to_text": "ALTER TABLE t ALTER name TYPE text USING name::text",
    "constraints": "ALTER TABLE t ADD UNIQUE (n), ADD CHECK (n > 0)",
    "several": f"""ALTER TABLE t ADD x int; {WRITE}; ALTER TABLE t DROP n; UPDATE t SET x = 1 WHERE id = 2;
        ALTER TABLE t RENAME body TO words; UPDATE t SET id = 9 WHERE id = 1; ALTER TABLE t ADD y date""",
}
SCANNED = {
    "rails_default": "ALTER TABLE t ADD x bool DEFAULT false NOT NULL",
    "django_default": "ALTER TABLE t ADD x int DEFAULT 0 NOT NULL; ALTER TABLE t ALTER x DROP DEFAULT",
    "default_parted": "ALTER TABLE t ADD x int DEFAULT 1",
    "default_vacuumed": "ALTER TABLE t ADD x int DEFAULT 1; VACUUM FULL t",
    "volatile": "ALTER TABLE t ADD x uuid DEFAULT gen_random_uuid()",
    "retype": "ALTER TABLE t ALTER n TYPE bigint USING n + 1",
    "replace": "ALTER TABLE t DROP n; ALTER TABLE t ADD n int",
    "swap": "ALTER TABLE t RENAME n TO x; ALTER TABLE t RENAME last TO n; ALTER TABLE t RENAME x TO last",
    "add_twice": "ALTER TABLE t ADD x int; UPDATE t SET x = 1; ALTER TABLE t DROP x; ALTER TABLE t ADD x int",
    "borrowed_name": f"ALTER TABLE t RENAME last TO x; {WRITE}; ALTER TABLE t DROP x, ADD x int",
    "rename_undone": f"ALTER TABLE t RENAME n TO x; {WRITE}; ALTER TABLE t RENAME x TO n",
}
MIGRATIONS = {**FREE, **SCANNED}


def scanned(log):
    return set(re.findall(r"scanning table public\.m_(\w+) again", log))


def on_own_table(name, sql):
    return re.sub(r"\bt(?=\b|_leaf)", f"m_{name}", sql) + ";\n"


class MigrationsTest(DatabaseTest):
    def create(self, names):
        self.database.script(f"{LARGE_SQL};" + "".join(
            on_own_table(name, TABLE.format(PARTITIONS if "parted" in name else "")) for name in names))

    def migrate(self, steps):
        self.database.script("".join(on_own_table(name, f"{sql}; {WRITE}") for name, sql in steps.items()))

    def verify(self, status=0):
        return self.start("verify", "--sink", self.sink, "--source", self.database.url).wait(status).log

    def test_only_changed_values_cost_a_scan(self):
        self.create(MIGRATIONS)
        self.catch_up(*MINIMAL)
        self.migrate(MIGRATIONS)
        log = self.catch_up(*MINIMAL).log
        self.assertEqual(scanned(log), set(SCANNED))
        self.assertIn('"body" is now "words"', log)
        self.assertEqual(len(Sink(self.sink).of("m_add")), 4 + 1)
        self.verify()

        # A name that old rows still have cannot be given to another column.
        self.migrate({"remove": "ALTER TABLE t ADD name text", "rename": "ALTER TABLE t RENAME words TO z"})
        self.assertEqual(scanned(self.catch_up(*MINIMAL).log), {"remove"})
        self.assertEqual(scanned(self.catch_up().log), set())
        self.database.query("UPDATE m_add SET x = 'a' WHERE id = 2; UPDATE m_rename SET z = 'a' WHERE id = 3")
        log = self.verify(status=1)
        self.assertRegex(log, r"m_add, key \[2\]: differs in x \(no value in the feed\)\n")
        self.assertRegex(log, r"m_rename, key \[3\]: differs in z\n")
        self.assertIn("differ in 2 rows", log)

    def test_beside_a_running_feed(self):
        self.create(FREE)
        feed = self.start_feed(*FAST, *MINIMAL)
        self.wait_for_feed(feed)
        self.migrate(FREE)
        self.wait_for_feed(feed)
        self.assertEqual(scanned(feed.stop().log + self.catch_up(*MINIMAL).log), set())
        self.verify()
