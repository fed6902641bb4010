"""More of column lists and row filters: on the newest PostgreSQL, in every format, and under load."""

import threading

from tests.harness import lake
from tests.harness.database import newest_programs
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink
from tests.lake.tables import counted, rows_in
from tests.postgres import test_restricted
from tests.postgres.test_restricted import PUBLISHED, RestrictedCase
from tests.postgres.valve import Valve


class NewestTest(test_restricted.RestrictedTest):
    programs = staticmethod(newest_programs)


class MoreTest(RestrictedCase):
    def test_every_format(self):
        lake.start()
        self.publish_login()
        self.database.query("UPDATE login SET name = large('a') WHERE id = -1")

        def catch_up(name):
            self.sink = self.folder / name
            self.catch_up("--with", f"format={name}", *("--with", "initial_scan=only") * (name == "csv"))

        for name in ("csv", "parquet", "iceberg"):
            catch_up(name)
        exported, = (self.folder / "csv").rglob("*.csv")
        self.assertEqual(exported.read_text().splitlines()[-2:], ["1,a", "2,b"])
        for sql, query in (("UPDATE login SET id = -2 WHERE id = 2; "
                            "UPDATE login SET id = 5 WHERE id = -1", PUBLISHED),
                           ("ALTER PUBLICATION lake SET TABLE login (id) WHERE (id < 5)",
                            "SELECT id FROM login WHERE id < 5")):
            self.database.script(sql)
            for name in ("parquet", "iceberg"):
                catch_up(name)
                self.verify()
            self.assertEqual(counted(lake.table_rows(self.sink / "public/login")),
                             counted(rows_in(self.database, f"({query})")))

    def test_a_scan_is_planned_anew_when_its_pages_may_no_longer_be_read(self):
        self.publish_login()
        self.database.query(f"""INSERT INTO login SELECT '', n, 'n' FROM generate_series(3, 5000) n;
            GRANT SELECT (ctid, xmin) ON login TO {self.role}""")
        valve = Valve(self.database, lambda number, sql: number >= 3)
        self.addCleanup(valve.close)
        flags = (*FAST, "--with", "file_size=64KiB")
        feed = self.start_feed(*flags, url=valve.url.replace("postgres@", f"{self.role}@"))
        feed.wait_until(lambda: valve.held and Sink(self.sink).rows, "some chunks are published")
        feed.kill()
        valve.open()
        self.database.query(f"REVOKE SELECT (ctid) ON login FROM {self.role}")
        self.catch_up(*flags)
        self.expect(login=PUBLISHED)

    def test_pieces_beside_the_log_and_edits_during_a_scan(self):
        self.publish_login()
        self.database.query("""CREATE TABLE twin (LIKE login INCLUDING ALL);
            INSERT INTO login (id, name) SELECT n, repeat('n', 300) FROM generate_series(3, 120000) n;
            INSERT INTO twin SELECT * FROM login WHERE id < 30000""")
        done = threading.Event()

        def write():
            while not done.wait(0.02):
                self.database.query("""DO $$ DECLARE k int = 3 + random() * 119000; BEGIN
                    UPDATE login SET name = md5(name) WHERE id = k; DELETE FROM twin WHERE id = k / 4;
                    UPDATE login SET id = -id WHERE abs(id) = k + 1; END $$""")

        def edit(condition):
            self.database.query(f"""GRANT SELECT (id, name) ON twin TO {self.role};
                ALTER PUBLICATION lake SET TABLE login (id, name) WHERE ({condition}), twin (id, name)""")

        flags = (*FAST, *spread_over(2), "--with", "file_size=256KiB")
        self.catch_up(*flags, "--with", "initial_scan=no")
        feed = self.start_feed(*flags)
        writer = threading.Thread(target=write)
        writer.start()
        try:
            for count, condition in enumerate(("id > 10", "id % 2 = 0"), 1):
                edit(condition)
                feed.wait_until(lambda: feed.log.count("scanning table public.login") >= count, "it scans")
            self.wait_for_feed(feed)
        finally:
            done.set()
            writer.join()
        self.wait_for_feed(feed)
        feed.stop()
        self.expect(login="SELECT id, name FROM login WHERE id % 2 = 0", twin="SELECT id, name FROM twin")
