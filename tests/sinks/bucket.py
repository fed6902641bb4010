"""Tests of feeds to a prefix of their own, on one S3 server."""

import atexit
import functools
import itertools
import os
import tempfile
import threading
from pathlib import Path

import botocore.exceptions

from tests.harness.sink import Sink, published_files
from tests.sinks.s3_proxy import Proxy
from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY, Seaweed

FEW = "gen://?rows=100"
MANY_ROWS = 32000  # in seven files that can go up in parts
MANY = f"gen://?rows={MANY_ROWS}"
IN_PARTS = ("--with", "file_size=1100KiB", "--until", "now")
ENDLESS = "gen://?rows=100000000&rate=2000"
NOW = ("--until", "now")
SPOOLED = "--with=release=spooled"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
prefix_numbers = itertools.count(1)


class BucketMixin:
    """For a ProgramTest. The module sets `server`."""

    server = None
    run_flags = ()

    def setUp(self):
        super().setUp()
        self.prefix = f"feeds/{next(prefix_numbers)}"
        self.state = self.folder / "spool"
        self.proxy = Proxy(self, self.server.port)
        self.endpoint = self.proxy.endpoint
        self.variables = dict(CREDENTIALS)

    def uri(self, settings=""):
        return f"s3://lake/{self.prefix}?endpoint={self.endpoint}{settings}"

    def environment(self):
        """With the variables that name them empty, AWS's files are those in the test's own home."""
        return {**os.environ, "HOME": str(self.folder), "AWS_CONFIG_FILE": "",
                "AWS_SHARED_CREDENTIALS_FILE": "", **self.variables}

    def feed(self, source, *flags, settings="", command="run"):
        return self.start(command, "--source", source, "--sink", self.uri(settings), "--state", self.state,
                          *(self.run_flags if command == "run" else ()), *flags, env=self.environment())

    def names(self):
        return self.server.names(self.prefix)

    def download(self):
        return self.server.download(self.prefix, Path(tempfile.mkdtemp(dir=self.folder)))

    def check_generated(self, count, was_stopped=False):
        """Each row is there once, and nothing is left in the spool or half uploaded. Only a stop can come in
        the middle of a transaction, whose rows are then above the last RESOLVED."""
        sink = Sink(self.download())
        self.assertTrue(sorted(row.fields["after"]["id"] for row in sink.rows) == list(range(1, count + 1)))
        newest = max(row.time for row in sink.rows)
        self.assertLessEqual((newest[0], 0) if was_stopped else newest, sink.resolved[-1])
        self.assertEqual(published_files(self.state), [])
        self.assertEqual(self.server.open_uploads(self.prefix), [])
        self.assertEqual(self.proxy.published, sorted(self.proxy.published))


@functools.cache
def shared_server():
    server = Seaweed()
    atexit.register(server.remove)
    server.start()
    return server


class SharedBucket(BucketMixin):
    """On a server that lasts as long as this process."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = shared_server()


class PollingReader(threading.Thread):
    """Lists twice, since a listing is not atomic, and notes any name below one that it has seen."""

    def __init__(self, test):
        super().__init__()
        self.names = test.names
        self.seen = []
        self.late = []
        self.must_stop = threading.Event()
        test.addCleanup(self.stop)
        self.start()

    def poll(self):
        greatest = max(self.names(), default="")
        for name in sorted({name for name in self.names() if name <= greatest} - {*self.seen, *self.late}):
            (self.late if self.seen and name < self.seen[-1] else self.seen).append(name)

    def run(self):
        while not self.must_stop.wait(0.05):
            try:
                self.poll()
            except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                continue  # the server is down

    def stop(self):
        self.must_stop.set()
        self.join()
