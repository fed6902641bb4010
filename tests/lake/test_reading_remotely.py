"""cat and verify on Iceberg tables in a bucket, and in a REST catalog."""

import unittest

from tests.harness.database import DatabaseTest
from tests.harness.sink import database_contents
from tests.lake.oracle import ICEBERG
from tests.lake.remote import RemoteMixin, start_server
from tests.reader.samples import SCHEMA, churn, current_rows


def setUpModule():
    RemoteMixin.server = start_server(unittest.addModuleCleanup)


class RemoteTest(RemoteMixin, DatabaseTest):
    def command(self, *arguments, status=0):
        return self.tidemark(*arguments, status=status, env=self.environment())

    def fill_and_read(self, sink, *options):
        for step in (SCHEMA, churn(1, 60)):
            self.database.script(step)
            self.command("run", "--source", self.database.url, "--sink", sink, "--state", self.state,
                         "--until", "now", *ICEBERG, *options)
        for topic, rows in database_contents(self.database.url).items():
            self.assertEqual(current_rows(self, sink, topic, *options, env=self.environment()), rows)
        verified = self.command("verify", "--sink", sink, "--source", self.database.url, *options)
        self.assertIn("of 2 tables equal the database", verified.output)

    def test_in_a_bucket(self):
        self.fill_and_read(self.uri())
        for key in self.server.keys(self.prefix):
            if key.startswith("public/events/data/"):
                self.server.delete(self.prefix, key)
        self.assertRegex(self.command("verify", "--sink", self.uri(), status=1).log, "public/events/data/")

    def test_in_a_catalog(self):
        options = "--with", f"catalog={self.direct.url}"
        self.fill_and_read(self.warehouse, *options)
        self.command("verify", "--sink", self.warehouse, "--state", self.state, *options)
