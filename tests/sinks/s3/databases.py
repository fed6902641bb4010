"""A database to a bucket, through kills and restarts, and the commands that read it."""

import signal

from tests.feed.generated import LONG, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, database_contents, published_files
from tests.reader.samples import current_rows
from tests.sinks.bucket import NOW, SPOOLED, PollingReader, SharedBucket
from tests.sinks.s3_proxy import refusal
from tools.ports import free_ports


class DatabaseToBucketTest(SharedBucket, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query('''CREATE TABLE item (id int PRIMARY KEY, note text);
            INSERT INTO item SELECT n, repeat('x', 20000) FROM generate_series(1, 100) n;
            CREATE TABLE "a b%ü+" (id int PRIMARY KEY); INSERT INTO "a b%ü+" VALUES (1)''')

    def compare(self):
        return Sink(self.download()).compare({None: self.database.url})

    def change(self):
        self.database.query("UPDATE item SET note = repeat(md5(random()::text), 1000)")

    def test_cat_and_verify_read_the_bucket(self):
        def read(*arguments, status=0):
            return self.tidemark(*arguments, status=status, env=self.environment())

        self.endpoint = self.server.endpoint
        self.assertIn("holds no feed", read("cat", self.uri(), status=1).log)
        for _ in range(3):
            self.change()
            self.feed(self.database.url, *NOW, "--with", "compression=zstd").wait()
        self.assertEqual(read("cat", self.uri()).output, read("cat", self.download()).output)
        state = ("--state", self.state)
        for (topic, rows), flags in zip(database_contents(self.database.url).items(), ((), state)):
            self.assertEqual(current_rows(self, self.uri(), topic, *flags, env=self.environment()), rows)
        verify = ("verify", "--sink", self.uri(), "--source", self.database.url)
        self.assertRegex(read(*verify).output, "101 rows of 2 tables equal .* in no manifest")
        self.assertIn("every file is as it was published", read(*verify, *state).output)

        lost = [name for name in self.names() if "-item-" in name][-1]
        self.server.delete(self.prefix, lost)
        self.assertIn("it was published and is missing", read(*verify, *state, status=1).log)
        current = ("cat", self.uri(), "--current", "--table=item")
        self.assertIn(f"{lost} was deleted", read(*current, *state, status=1).log)
        self.assertIn("deleted files", read(*current).log)

    def change_until(self, feed, condition, what):
        def holds():
            if len(published_files(self.state)) < 12:
                self.change()
            return condition()
        feed.wait_until(holds, what)

    def test_the_server_restarts_and_the_feed_is_killed_in_mid_upload(self):
        self.endpoint = self.server.endpoint
        self.prefix += "/a b=c&d%+ü<"
        reader = PollingReader(self)
        flags = (*FAST, "--with", "file_size=1100KiB")
        for _ in range(5 if LONG else 1):
            feed = self.feed(self.database.url, *flags)
            count = len(reader.seen)
            self.change_until(feed, lambda: len(reader.seen) > count + 4, "it has delivered")
            self.server.kill()
            self.change_until(feed, lambda: "retrying: cannot" in feed.log, "it misses the server")
            feed.child.send_signal(signal.SIGSTOP)
            self.server.start()
            feed.child.send_signal(signal.SIGCONT)

            def is_caught_uploading():
                feed.child.send_signal(signal.SIGSTOP)
                return self.server.open_uploads(self.prefix) or feed.child.send_signal(signal.SIGCONT)
            self.change_until(feed, lambda: "answers again" in feed.log, "it has found the server")
            self.change_until(feed, is_caught_uploading, "an upload is open")
            feed.kill()
        self.feed(self.database.url, *flags, *NOW).wait()
        reader.stop()
        reader.poll()
        self.assertEqual((reader.seen, reader.late), (self.names(), []))
        self.assertEqual(self.server.open_uploads(self.prefix), [])
        self.assertIn("a%20b%25ü%2B", {row.topic for row in self.compare().rows})

    def test_an_export_that_is_killed_while_it_delivers_is_finished_by_the_same_command(self):
        self.run_flags = (SPOOLED,)
        self.proxy.rule = lambda request: self.proxy.hang() if request.kind == "put" else request.forward()
        flags = ("--with", "initial_scan=only", "--with", "partition_format=hourly")
        feed = self.feed(self.database.url, *flags)
        feed.wait_until(
            lambda: self.proxy.count("put") and any(path.suffix == ".RESOLVED" for path in published_files(
                self.state)) and not self.database.holdings(), "the export is spooled")
        feed.kill()
        self.proxy.heal()
        self.feed(self.database.url, *flags).wait()
        self.compare()
        self.assertRegex(self.names()[0], r"^\d{4}-\d\d-\d\d/\d\d/\d{33}")
        self.assertEqual(self.database.holdings(), [])

    def test_drop_releases_the_source_first_and_then_delivers_what_is_spooled(self):
        self.run_flags = (SPOOLED,)
        self.feed(self.database.url, *NOW).wait()
        self.change()
        self.proxy.rule = lambda request: refusal(503, "SlowDown")
        now = self.database.now_ns(), 0
        feed = self.feed(self.database.url, *NOW)
        feed.wait_until(lambda: "delivering" in feed.log, "all is spooled")
        feed.kill()
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        self.assertIn("the sources are released, but",
                      self.feed(self.database.url, command="drop").wait(1).log)
        self.assertEqual(self.database.holdings(), [])
        self.proxy.heal()
        self.feed(self.database.url, command="drop").wait()
        self.assertGreater(self.compare().resolved[-1], now)

    def test_a_sink_that_is_unfit_leaves_the_source_as_it_was(self):
        self.endpoint = f"http://127.0.0.1:{free_ports(1)}"
        self.assertIn("check the endpoint", failure_line(self.feed(self.database.url).wait(1)))
        self.assertEqual(self.database.holdings(), [])
