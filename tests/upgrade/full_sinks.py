"""A feed that the last release began is taken over by this build, with each row once."""

import contextlib
import json

from tests.faults.make_fixtures import block_publishing
from tests.feed.generated import GeneratedTest, contents, data_files
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import Sink, published_files, resolved_times
from tests.postgres.valve import Valve
from tests.sinks.bucket import BucketMixin
from tests.sinks.cluster import NOT_ENOUGH_REPLICAS, MockCluster
from tests.sinks.etcd import OneMemberTest, delete, put
from tests.sinks.s3_proxy import refusal
from tests.sinks.seaweed import Seaweed
from tests.upgrade.released import released

ROWS = 6000
SLOW = f"rows={ROWS}&rate=2000"


def assert_no_repeats(test, sink):
    versions = [(row.topic, json.dumps(row.fields["key"]), row.time) for row in sink.rows]
    test.assertEqual(len(set(versions)), len(versions))


@contextlib.contextmanager
def committed_files_left_staged(test, fail):
    """`fail` runs the released feed. The block must publish what that leaves."""
    aside = [(day, day.rename(test.folder / day.name)) for day in list(test.sink.glob("2*"))]
    obstacles = block_publishing(test.sink)
    with released():
        fail()
    for obstacle in obstacles:
        obstacle.unlink()
    for day, moved in aside:
        moved.rename(day)
    staged = {path.read_bytes() for path in (test.sink / ".tidemark/staged").iterdir()}
    yield
    test.assertTrue(staged & set(contents(test.sink).values()))


class GeneratorTest(GeneratedTest):
    def test_stopped_and_killed(self):
        for ending in ("stop", "kill"):
            self.sink = self.folder / ending
            with released():
                feed = self.start(*self.run_arguments(f"{SLOW}&tables=3", *FAST, *spread_over(2)))
                feed.wait_until(lambda: len(data_files(self.sink)) > 6, "rows are published")
                getattr(feed, ending)()
            before = contents(self.sink)
            self.generate(f"{SLOW}&tables=3")
            self.assertLess(before.items(), contents(self.sink).items())
            self.check_rows(ROWS)
            self.tidemark("verify", "--sink", self.sink)

    def test_with_committed_files_still_staged(self):
        with released():
            self.generate(SLOW, "--until=now")
        with committed_files_left_staged(self, lambda: self.generate(SLOW, status=1)):
            self.generate(SLOW)
        self.check_rows(ROWS)


class PostgresTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("""CREATE TABLE t (id int PRIMARY KEY, pad text);
            INSERT INTO t SELECT n, repeat('p', 200) FROM generate_series(1, 5000) n; ANALYZE t""")

    def insert(self, key):
        self.database.query("INSERT INTO t VALUES (%s)", [key])

    def take_over(self, count):
        self.insert(-9)
        self.catch_up()
        sink = self.check()
        assert_no_repeats(self, sink)
        self.assertEqual(len(sink.rows), count + 1)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
        self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)
        self.assertEqual(self.database.holdings(), [])

    def test_killed_in_the_stream(self):
        with released():
            feed = self.start_feed(*FAST, *spread_over(2))
            self.wait_for_feed(feed)
            self.insert(-1)
            self.wait_for_feed(feed)
            self.insert(-2)
            feed.kill()
        self.take_over(5002)

    def test_killed_in_the_middle_of_a_scan(self):
        valve = Valve(self.database, lambda number, sql: number >= 3)
        self.addCleanup(valve.close)
        with released():
            feed = self.start_feed(*FAST, "--with=file_size=64KiB", url=valve.url)
            feed.wait_until(lambda: valve.held and len(data_files(self.sink)) >= 2, "a part is published")
            feed.kill()
        self.assertEqual(resolved_times(self.sink), [])
        self.assertLess(len(Sink(self.sink).rows), 5000)
        self.catch_up()
        self.take_over(5000)

    def test_with_committed_files_still_staged(self):
        with released():
            self.catch_up()
        self.insert(-1)
        with committed_files_left_staged(self, lambda: self.catch_up(status=1)):
            self.take_over(5001)

    def test_a_restore_after_the_first_new_commit_is_a_gap(self):
        with released():
            self.catch_up()
        self.cluster.copy_disk("before")
        self.insert(-1)
        self.catch_up()
        self.cluster.restore_disk("before")
        self.database.script("".join(f"UPDATE t SET pad = 'q' WHERE id % 20 = {n};" for n in range(20)))
        self.assertRegex(self.catch_up(status=1).log, "restored or promoted.*--rescan")
        self.assertEqual(len(Sink(self.sink).rows), 5001)
        self.catch_up("--rescan")
        self.check()


class EtcdTest(OneMemberTest):
    def test_killed_in_the_stream(self):
        since = self.etcd.write(put("a", "1"), put("b", "2"))
        with released():
            feed = self.start_feed(*FAST)
            self.wait_for_feed(feed)
            self.etcd.write(put("a", "3"))
            self.wait_for_feed(feed)
            self.etcd.write(delete("b"))
            feed.kill()
        self.etcd.write(put("c", "4"))
        self.catch_up()
        self.check(since=since)

    def test_ended_in_the_middle_of_a_scan(self):
        with released():
            since = self.interrupt_scan()
        self.catch_up()
        self.check(since=since)

    def test_with_committed_files_still_staged(self):
        since = self.etcd.write(put("a", "1"))
        with released():
            self.catch_up()
        self.etcd.write(put("a", "2"))
        with committed_files_left_staged(self, lambda: self.catch_up(status=1)):
            self.catch_up()
        self.check(since=since)

    def test_a_restore_after_the_first_new_commit_is_a_gap(self):
        self.etcd.write(put("colour", "blue"))
        with released():
            self.catch_up()
        snapshot = self.etcd.save()
        self.etcd.write(put("colour", "red"))
        self.catch_up()
        self.etcd.restore(snapshot)
        for _ in range(5):
            self.etcd.write(put("beat", "alive"))
        self.expect_gap("are not those that the feed has read")


class BucketTest(BucketMixin, GeneratedTest):
    @classmethod
    def setUpClass(cls):
        cls.server = Seaweed()
        cls.addClassCleanup(cls.server.remove)
        cls.server.start()

    def test_killed_with_files_in_the_spool(self):
        with released():
            feed = self.feed(f"gen://?{SLOW}", *FAST)
            feed.wait_until(lambda: len(self.names()) > 4, "some are delivered")
            rule, self.proxy.rule = self.proxy.rule, lambda exchange: refusal(503, "SlowDown")
            feed.wait_until(lambda: len(data_files(self.state)) > 3, "some wait")
            feed.kill()
        self.proxy.rule = rule
        self.feed(f"gen://?{SLOW}").wait()
        self.check_generated(ROWS)


class KafkaTest(GeneratedTest):
    def test_killed_with_files_in_the_spool(self):
        kafka = MockCluster(self)
        command = self.run_arguments(SLOW, *FAST, "--state", self.sink, sink=f"kafka://{kafka.brokers}")
        with released():
            self.start(*command, "--until=now").wait()
            kafka.fail_requests(*[NOT_ENOUGH_REPLICAS] * 10000)
            feed = self.start(*command)
            feed.wait_until(lambda: len(data_files(self.sink)) > 3, "some wait")
            feed.kill()
        kafka.heal()
        self.tidemark(*command)
        keys = [json.loads(message.key)[0] for message in kafka.read("", "orders") if message.key]
        self.assertEqual(sorted(keys), list(range(1, ROWS + 1)))
        self.assertEqual(published_files(self.sink), [])
