"""A log that changes more of a table, during its scan, than the relay may remember."""

from tests.postgres.held_scan import HeldScan


class OvertakenTest(HeldScan):
    def test_the_scan_goes_on_at_a_new_snapshot(self):
        self.database.query("ALTER TABLE t ALTER pad SET STORAGE PLAIN, ALTER body SET STORAGE EXTERNAL;"
                            "INSERT INTO t SELECT n, 0, '', repeat('b', 2100) "
                            "FROM generate_series(5000, 15000) n")
        self.hold_later_scan("--rescan-table", "t", change="SELECT")
        self.database.query("UPDATE t SET pad = repeat('p', 7000)")
        self.feed.wait_until(lambda: self.valve.held >= 4, "another snapshot is read")
        self.assertEqual(self.truncates(self.finish()), 1)
