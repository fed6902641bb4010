"""What each earlier format left behind still opens, and the relay of each release is still understood."""

import ctypes
import json
import re
import time
import shutil
import struct
from pathlib import Path

from tests.faults.make_fixtures import (ONE_CORE, RECIPE, SCHEMA, SLOW_ROWS, SLOW_URL, copy_serve_state,
                                        rows_with_their_files)
from tests.faults.recording import Player, load_events, position_released
from tests.feed.generated import GeneratedTest, contents, data_files, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import ProgramTest
from tests.harness.sink import Sink, published_files
from tests.network.appliance import Appliance
from tests.sinks.cluster import MockCluster
from tests.sinks.etcd import OneMemberTest, put

FIXTURES = Path(__file__).with_name("fixtures")


def each_copy(test, name):
    fixtures = sorted(FIXTURES.glob(f"*/{name}"))
    test.assertTrue(fixtures)
    for fixture in fixtures:
        test.sink = shutil.copytree(fixture, test.folder / fixture.parent.name)
        yield fixture


class FolderTest(GeneratedTest):
    def test_each_format_up_to_this_one_has_a_fixture(self):
        self.generate(RECIPE)

        def version_of(sink):
            return int.from_bytes((sink / ".tidemark/checkpoint").read_bytes()[8:12], "little")
        self.assertEqual(sorted(map(version_of, FIXTURES.glob("*/generated"))),
                         list(range(1, version_of(self.sink) + 1)))

    def test_committed_files_are_published_and_no_row_is_repeated(self):
        for fixture in each_copy(self, "generated"):
            self.generate(RECIPE)
            published = {path.read_bytes() for path in self.check_rows(20).files}
            staged = {path.read_bytes() for path in (fixture / ".tidemark/staged").iterdir()
                      if not path.name.startswith("publishing-")}  # the commit's marker
            self.assertTrue(staged and staged <= published)


class PostgresTest(DatabaseTest):
    def test_a_catalog_knows_its_cluster_and_its_tables(self):
        self.database.query(SCHEMA)
        for _ in each_copy(self, "postgresql"):
            self.assertRegex(failure_line(self.catch_up(status=1)), "another .*--rescan")
            self.catch_up("--rescan")
            self.assertTrue(self.check().of("orders")[0].fields["truncate"])


class EtcdTest(OneMemberTest):
    def test_a_catalog_knows_its_cluster(self):
        self.etcd.write(put("/app/size", "9"))
        url = self.etcd.url("/app/")
        for fixture in each_copy(self, "etcd"):
            # From format 3 on, the sink first notices that it is a copy.
            cause = "has read cluster" if fixture.parent.name == "format-2" else "is a copy"
            self.assertRegex(failure_line(self.catch_up(url=url, status=1)), f"{cause}.*--rescan")
            self.catch_up("--rescan", url=url)
            self.assertTrue(self.check("/app/").rows[0].fields["truncate"])


class SpoolTest(ProgramTest):
    def bind_to(self, kafka):
        """A spool knows its cluster's id, and each mock cluster makes up a new one."""
        path = self.sink / ".tidemark/delivery"
        wanted = re.search(rb"mockCluster\w+", self.spawn(
            "kcat", "-L", "-F", "/dev/null", "-b", kafka.brokers, "-d", "metadata").wait().log.encode())[0]
        record = path.read_bytes()[:-8]
        start = record.index(b"mockCluster")
        end = start + int.from_bytes(record[start - 4:start], "little")
        record = record[:start - 4] + struct.pack("<I", len(wanted)) + wanted + record[end:]
        checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
        checksum.restype = ctypes.c_uint64
        path.write_bytes(record + struct.pack("<Q", checksum(record, ctypes.c_size_t(len(record)))))

    def test_delivery_goes_on_after_the_last_delivered_file(self):
        for fixture in each_copy(self, "spool"):
            kafka = MockCluster(self)
            self.bind_to(kafka)
            first = json.loads(data_files(fixture)[0].read_text().splitlines()[0])["key"][0]
            self.assertGreater(first, 1)
            self.tidemark("run", "--source", SLOW_URL, "--sink", f"kafka://{kafka.brokers}",
                          "--state", self.sink)
            keys = [json.loads(message.key)[0] for message in kafka.read("", "orders") if message.key]
            self.assertEqual(sorted(keys), list(range(first, SLOW_ROWS + 1)))
            self.assertEqual(published_files(self.sink), [])


class ServeTest(GeneratedTest, DatabaseTest):
    fixture = FIXTURES / "format-2/serve"

    def setUp(self):
        super().setUp()
        copy_serve_state(self.fixture, self.folder)
        self.appliance = Appliance(self, **ONE_CORE).start()
        self.key = (self.fixture / "eu.key").read_text()
        self.events = load_events(self.fixture / "session")

    def start_relay(self, name, url):
        key = (self.fixture / f"{name}.key").read_text()
        key_file = self.new_file(f"{name}.key", f"{key}@127.0.0.1:{self.appliance.port}")
        return self.appliance.start_relay(key_file, {name: url})

    def await_error(self, pattern):
        self.appliance.wait_until(lambda: re.search(pattern, str(self.appliance.feed("shop")["error"])),
                                  f"the feed says {pattern}")

    def test_feeds_and_keys_are_as_they_were(self):
        appliance, sink = self.appliance, self.folder / "numbers"
        before = contents(sink)
        self.assertEqual([appliance.feed(name)["state"] for name in ("numbers", "shop")],
                         ["paused", "running"])
        self.start_relay("lost", SLOW_URL)
        appliance.wait_until(lambda: appliance.relays()["refused"]["revoked_key"], "a revoked key is refused")
        self.start_relay("gen", SLOW_URL)
        appliance.command("feed", "resume", "numbers")
        appliance.wait_until(lambda: appliance.feed("numbers")["state"] == "succeeded", "the feed has ended")
        self.assertLess(before.items(), contents(sink).items())
        self.assertEqual({path.parent for path in self.check_rows({"gen": SLOW_ROWS}, sink).files}, {sink})

    def test_the_bytes_of_its_relay_give_the_same_rows(self):
        player = Player(self.appliance, self.key, self.events)
        player.play()
        last = max(position_released(data) for kind, data in self.events if kind == "appliance")
        self.assertGreater(last, 0)
        player.until(lambda: player.released() >= last, "the log is released as far as it was then")
        self.assertEqual("".join(rows_with_their_files(self.sink)), (self.fixture / "published").read_text())
        self.assertTrue(Sink(self.sink).resolved)

    def test_a_rescan_of_one_table_says_which_relay_to_upgrade(self):
        appliance = self.appliance
        self.database.query(SCHEMA)
        relay = self.start_relay("eu", self.database.url)
        self.wait_for_feed(appliance.process)
        relay.stop()
        appliance.wait_until(lambda: not appliance.relays()["connected"], "the relay is gone")
        topic = Sink(self.sink).rows[0].topic
        appliance.command("feed", "rescan", "shop", "--table", topic)
        Player(appliance, self.key, self.events)
        self.await_error(r"\beu\b.*too old to rescan single tables; upgrade that relay")

    def test_the_minimal_policy_says_which_relay_to_upgrade(self):
        self.appliance.command("feed", "alter", "shop", "--with", "schema_change_policy=minimal")
        Player(self.appliance, self.key, self.events)
        self.await_error(r"\beu\b.*too old to take schema_change_policy=minimal; upgrade that relay")

    def test_a_stored_gap_says_which_relay_to_upgrade(self):
        appliance = self.appliance
        self.database.query(SCHEMA)
        relay = self.start_relay("eu", self.database.url)
        self.wait_for_feed(appliance.process)
        relay.stop()
        self.database.drop_slots()
        relay = self.start_relay("eu", self.database.url)
        self.await_error("--rescan")
        relay.stop()
        appliance.wait_until(lambda: not appliance.relays()["connected"], "the relay is gone")
        Player(appliance, self.key, self.events)
        appliance.wait_until(lambda: appliance.relays()["connected"], "the old relay has claimed the source")
        time.sleep(3)  # The paused feed would have its log measured by now, which must not cost this link.
        self.start("feed", "rescan", "shop", "--control", appliance.control)
        self.await_error(r"\beu\b.*upgrade that relay")
