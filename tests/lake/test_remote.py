"""Feeds with format=iceberg to S3, and to a REST catalog."""

import itertools
import json
import unittest

from tests.harness import lake
from tests.lake.catalog_proxy import CLIENT_ID, CLIENT_SECRET, Exchange
from tests.lake.library import reachable
from tests.lake.remote import RemoteMixin, start_server
from tests.lake.tables import ICEBERG, OFTEN, TablesTest, rows_in

CHANGES = ["UPDATE {t} SET n = n + 1 WHERE id % 7 = 0; DELETE FROM {t} WHERE id % 11 = 0",
           "UPDATE {t} SET id = -id WHERE id < 20; ALTER TABLE {t} ADD tags text[], ALTER n TYPE int8",
           "UPDATE {t} SET tags = '{{a,NULL}}' WHERE id > 190; INSERT INTO {t} VALUES (1000, 1, 'last')"]


def setUpModule():
    RemoteMixin.server = start_server(unittest.addModuleCleanup)


def losing(condition):
    """A proxy's rule: of the exchanges that meet the condition, every fifth loses its answer."""
    turns = itertools.count()

    def rule(exchange):
        answer = exchange.forward()
        if not condition(exchange) or next(turns) % 5 != 1:
            return answer
        rule.lost += 1
    rule.lost = 0
    return rule


class RemoteTest(RemoteMixin, TablesTest):
    def setUp(self):
        super().setUp()
        self.name = f"{self.namespace}.t"
        self.database.script(f"""CREATE SCHEMA {self.namespace};
            CREATE TABLE {self.name} (id int PRIMARY KEY, n int, body text);
            ALTER TABLE {self.name} ALTER body SET STORAGE EXTERNAL;
            INSERT INTO {self.name} SELECT n, 0, repeat(md5(n::text), 100) FROM generate_series(1, 200) n""")

    def run_feed(self, sink, *flags):
        return self.start("run", "--source", self.database.url, "--sink", sink, "--state", self.state,
                          *ICEBERG, *OFTEN, "--until", "now", *flags, env=self.environment())

    def follow(self, table, sink, *flags):
        """Returns all that the feeds have said."""
        logs = [self.run_feed(sink, *flags).wait().log]
        for change in CHANGES:
            self.database.script(change.format(t=self.name))
            logs.append(self.run_feed(sink, *flags).wait().log)
            for reader in lake.TABLE_READERS:
                self.check_rows(lake.table_rows(table, reader), rows_in(self.database, self.name))
        return "".join(logs)

    def test_a_bucket_with_vectors_lost_answers_and_expiry(self):
        self.proxy.rule = losing(lambda exchange: exchange.name.endswith((".json", ".text")))
        table = self.in_bucket(f"{self.namespace}/t")
        self.follow(table, self.uri(), "--with", "deletes=vectors", "--with", "snapshot_retention=1ms")
        self.assertGreater(self.proxy.rule.lost, 0)
        self.assertIn("PUFFIN", {file["file_format"] for file in lake.table_files(table)})
        self.assertLess(len(lake.table_metadata(table)["snapshots"]), len(CHANGES) + 1)
        self.assertEqual({key for key in self.server.keys(f"{self.prefix}/{self.namespace}/t")
                          if not key.endswith((".json", ".text"))}, lake.call(reachable, table))

    def test_a_catalog_with_oauth_and_lost_answers(self):
        self.catalog.admits = Exchange.has_token
        self.catalog.rule = losing(lambda exchange: exchange.command == "POST")
        self.variables["TIDEMARK_CATALOG_CREDENTIAL"] = f"{CLIENT_ID}:{CLIENT_SECRET}"
        said = self.follow(self.in_catalog(), self.warehouse, "--with", f"catalog={self.catalog.url}")
        self.assertGreater(self.catalog.rule.lost, 0)
        [cut] = self.state.rglob("cut.json")
        self.assertEqual(int(json.loads(cut.read_text())["tables"][0]["snapshot"]),
                         lake.table_metadata(self.in_catalog())["current-snapshot-id"])
        printed = self.tidemark("cat", self.warehouse, "--current", "--table", self.name, "--with",
                                f"catalog={self.catalog.url}", env=self.environment()).output
        self.check_rows(map(json.loads, printed.splitlines()), rows_in(self.database, self.name))
        stored = b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())
        for secret in (CLIENT_SECRET, "granted-"):
            self.assertNotIn(secret.encode(), said.encode() + stored)
