"""A partition that is made and written to by one transaction, which may also truncate it."""

from tests.harness.database import DatabaseTest

KEYED = "CREATE TABLE {t} (id int PRIMARY KEY) PARTITION BY RANGE (id)"
BAG = "CREATE TABLE {t} (id int) PARTITION BY RANGE (id); ALTER TABLE {t} REPLICA IDENTITY FULL"
MAKE = "CREATE TABLE {t}_1 PARTITION OF {t} DEFAULT; ALTER TABLE {t}_1 REPLICA IDENTITY FULL"
FILL = "INSERT INTO {t} VALUES (1), (2)"
EMPTY = "TRUNCATE {t}_1"
REFILL = "INSERT INTO {t} VALUES (1)"


class NewPartitionsTest(DatabaseTest):
    def run_each(self, cases):
        """A case is a table, and the statements of a transaction. Returns the feed's log."""
        for number, (table, *_) in enumerate(cases):
            self.database.query(table.format(t=f"t{number}"))
        self.catch_up()
        for number, (_, *statements) in enumerate(cases):
            self.database.query("; ".join(["BEGIN", *statements, "COMMIT"]).format(t=f"t{number}"))
        log = self.catch_up().log
        self.check()
        return log

    def test_rows_that_it_truncates_leave_the_feed(self):
        self.run_each([(table, *statements) for table in (KEYED, BAG) for statements in [
            (MAKE, FILL, EMPTY),
            (MAKE, FILL, EMPTY, REFILL),
            ("SAVEPOINT a", MAKE, FILL, EMPTY, REFILL, "RELEASE a"),
            (MAKE, "SAVEPOINT a", FILL, "RELEASE a", EMPTY)]])

    def test_without_a_truncate_nothing_is_scanned(self):
        self.assertNotIn("scanning", self.run_each([
            (KEYED, MAKE, FILL),
            (KEYED, MAKE, EMPTY, FILL, "DELETE FROM {t} WHERE id = 1"),
            (KEYED, "SAVEPOINT a", MAKE, FILL, "RELEASE a"),
            (BAG, MAKE, "COMMIT; BEGIN", FILL)]))
