"""Faults that `status`, `top`, the metrics and the live page must all tell the truth about."""

import os
import unittest
from pathlib import Path

from tests.harness.database import QUICK, Database
from tests.harness.sink import time_of_name
from tests.sinks.bucket import CREDENTIALS
from tests.sinks.s3_proxy import Proxy
from tests.sinks.seaweed import Seaweed
from tools.throwaway_postgres import Cluster

LIBFAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)


class SlowBucket:
    """A real S3 server, behind a proxy that holds each request for `delay_s`. A process reaches it at `uri`
    with `environment`."""

    def __init__(self, test):
        self.server = Seaweed()
        test.addCleanup(self.server.remove)
        self.server.start()
        self.delay_s = 0
        self.proxy = Proxy(test, self.server.port)
        self.proxy.rule = self.forward_slowly
        self.uri = f"s3://lake/slow?endpoint={self.proxy.endpoint}"
        self.environment = {**os.environ, **CREDENTIALS}

    def forward_slowly(self, exchange):
        """A request that is being held follows a change of the delay."""
        waited_s = 0
        while waited_s < self.delay_s:
            if self.proxy.released.wait(0.05):
                return None
            waited_s += 0.05
        return exchange.forward()

    def resolved(self):
        """The wall of the newest RESOLVED that the bucket has, or 0."""
        return max((time_of_name(Path(name).stem)[0] for name in self.server.names("slow")
                    if name.endswith(".RESOLVED")), default=0)


def frozen(process):
    """A context in which it has had SIGSTOP."""
    return process.frozen()


class ClusterAhead(Cluster):
    def command_as_server(self, program, *arguments):
        command = super().command_as_server(program, *arguments)
        # After the change of user, since the library shares memory with the process's children.
        place = command.index(str(self.programs / program))
        ahead = ["env", f"LD_PRELOAD={LIBFAKETIME}", "FAKETIME=+1h", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
        return command[:place] + ahead + command[place:] if program == "postgres" else command


def database_an_hour_ahead(test):
    if not LIBFAKETIME:
        raise unittest.SkipTest("no libfaketime: apt-get install libfaketime")
    return Database(test.enterContext(ClusterAhead(**QUICK)))
