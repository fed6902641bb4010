"""Machines that feed the same tables in a bucket in turn."""

import json

import botocore.exceptions

from tests.harness.sink import parse_time
from tests.lake.remote import InBucketMixin
from tests.lake.tables import ICEBERG, OFTEN
from tests.sinks.machines import Takeovers


class TableTakeovers(Takeovers, InBucketMixin):
    flags = (*ICEBERG, *OFTEN)

    def complete_ns(self):
        try:
            return parse_time(json.loads(self.server.read(self.prefix, "cut.json"))["resolved"])[0]
        except botocore.exceptions.ClientError:
            return 0

    def hint(self, name):
        return int(self.server.read(self.prefix, f"public/{name}/metadata/version-hint.text"))

    def check_nothing_goes_back(self, machine, action):
        def act():
            before = self.hint("account")
            action()
            self.assertGreaterEqual(self.hint("account"), before)
        super().check_nothing_goes_back(machine, act)
