"""Feeds into tables on a real S3 server, and in its REST catalog."""

import random
import shutil
import unittest

from tests.feed.generated import failure_line
from tests.harness import lake
from tests.lake.bank import BankTest, rounds
from tests.lake.remote import InBucketMixin, RemoteMixin, start_server
from tests.lake.tables import ICEBERG, OFTEN, TablesTest, rows_in
from tests.lake.takeovers import TableTakeovers
from tests.sinks.s3_proxy import refusal
from tools.ports import free_ports

TABLE = """CREATE TABLE {0} (id int PRIMARY KEY, n int, body text);
    INSERT INTO {0} SELECT n, 0, large(n::text) FROM generate_series(1, 100) n"""


def setUpModule():
    RemoteMixin.server = start_server(unittest.addModuleCleanup)


class BucketTest(InBucketMixin, TablesTest):
    def test_a_scan_of_many_spools_and_then_changes(self):
        self.step(f"""{TABLE.format("t")};
            INSERT INTO t SELECT n, 0, md5(n::text) FROM generate_series(101, 20000) n""",
                  "--with", "spool_size=64KiB", "--with", "file_size=128KiB")
        first = min(lake.table_metadata(self.table())["snapshots"], key=lambda each: each["sequence-number"])
        self.assertGreater(len(lake.table_files(self.table(), first["snapshot-id"])), 5)
        self.step("UPDATE t SET n = 1 WHERE id < 50; UPDATE t SET id = -id WHERE id % 1000 = 7")

    def test_a_store_that_is_down_loses_nothing(self):
        self.step(TABLE.format("t"))
        self.proxy.rule = lambda asked: refusal(503, "SlowDown") if asked.kind == "put" else asked.forward()
        self.database.script("UPDATE t SET n = 1")
        feed = self.start_feed(*OFTEN)
        feed.wait_until(lambda: "retrying" in feed.log, "it has tried")
        self.assertIn("not yet in", feed.stop().log)
        self.proxy.heal()
        self.feed(self.database.url, command="drop").wait()
        self.check_table()

    def test_a_lost_spool_does_not_write_to_its_tables(self):
        self.step(TABLE.format("t"), "--with", "release=spooled")
        shutil.rmtree(self.state)
        published = list(self.proxy.published)
        self.assertIn("another feed", failure_line(self.catch_up(status=1)))
        self.assertEqual(self.proxy.published, published)

    def test_a_new_feed_reaches_its_catalog_before_its_source(self):
        self.database.script(TABLE.format("t"))
        self.catch_up("--with", f"catalog=http://127.0.0.1:{free_ports(1)}", status=1)
        self.assertEqual(self.database.holdings(), [])

    def test_tables_in_a_catalog(self):
        table = f"{self.namespace}.t"

        def catch_up(*flags, status=0):
            return self.tidemark("run", "--source", f"eu={self.database.url}", "--sink", self.warehouse,
                                 "--state", self.state, "--until", "now", *ICEBERG, *flags,
                                 env=self.environment(), status=status)
        for sql in (f"CREATE SCHEMA {self.namespace}; {TABLE.format(table)}",
                    f"UPDATE {table} SET n = 1 WHERE id < 9",
                    f"ALTER TABLE {table} ADD tags text[] DEFAULT '{{a}}';"
                    f"ALTER TABLE {table} RENAME n TO hits"):
            self.database.script(sql)
            catch_up("--with", f"catalog={self.catalog.url}")
            for reader in lake.TABLE_READERS:
                self.check_rows(lake.table_rows(self.in_catalog(), reader), rows_in(self.database, table))
        self.assertIn("with a catalog", failure_line(catch_up(status=1)))


class LostAnswersTest(InBucketMixin, BankTest):
    losses = 8

    def test_writes_whose_answers_are_lost(self):
        """Half of them are carried out."""
        count, lost, chance = rounds(self.losses), [], random.Random(1)

        def lose_some(request):
            if request.command == "GET" or len(lost) >= count or chance.random() > 0.08:
                return request.forward()
            lost.append(request.name)
            if len(lost) % 2 == 0:
                request.forward()
            return None
        self.proxy.rule = lose_some
        feed = self.start_feed(*OFTEN)
        for number in range(count):
            feed.wait_until(lambda: len(lost) > number, "another answer is lost")
        feed.stop()
        self.proxy.heal()
        self.check_the_end()


class TakeoverTest(TableTakeovers, BankTest):
    def test_a_writer_beats_during_a_slow_upload(self):
        self.check_beats_during(self.patient_machine(), lambda request: request.path.endswith("/cut.json"))

    def test_late_writes_of_machines_that_were_replaced(self):
        def writes(end):
            return lambda request: request.command == "PUT" and request.path.endswith(end)
        machine = self.kill(self.running_machine(), writes("/cut.json"))
        self.freeze(machine, writes("/account/metadata/version-hint.text")).feed.kill()
        self.check_the_end()
