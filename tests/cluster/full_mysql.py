"""A MySQL shard and a MariaDB shard, whose feeds to S3 and to Kafka outlive their nodes."""

import time
from collections import Counter

from tests.cluster.banks import FileFeed
from tests.cluster.site import LEISURELY, STORE, SiteTest
from tests.harness.program import wait_until
from tests.harness.sink import Sink, parse_time
from tests.mysql.bank import ACCOUNTS, Bank
from tests.mysql.expected import Expected
from tests.mysql.servers import MARIADB, MYSQL, Database, Server
from tests.sinks.kafka_checks import TopicChecks
from tests.sinks.kafka_fence import FencingCluster


class Shard:
    def __init__(self, test, flavour):
        server = Server(flavour)
        self.name, self.database, self.addCleanup = flavour, Database(server), test.addCleanup
        test.addCleanup(server.remove)
        server.query("CREATE USER teller; GRANT SELECT, INSERT, UPDATE ON *.* TO teller")
        self.bank = Bank(self)


class MoveTest(TopicChecks, SiteTest):
    feed_defaults = LEISURELY
    prefix = "shop."

    def await_feeds(self, node):
        def has_caught_up():
            time.sleep(0.1)
            resolved = node.call("feed.show", name="topics")["delivery"]["resolved"]
            return resolved and parse_time(resolved) > now
        now = time.time_ns(), 0
        self.files.await_progress()
        wait_until(lambda: self.places(node)["topics"] in self.nodes, "a living node has the feed")
        wait_until(has_caught_up, "Kafka has caught up")

    def check_files(self, shards):
        sink = Sink(self.files.download())
        tables = sink.tables()
        for shard in shards:
            for topic in "account", "entry":
                Expected(shard.database, topic).compare_json({(None, topic): tables[shard.name, topic]})
            versions = Counter()
            for row in sink.of("account"):
                if row.source == shard.name:
                    self.assertEqual(row.fields["after"]["version"], versions[row.fields["after"]["id"]])
                    versions[row.fields["after"]["id"]] += 1
            self.assertEqual(len(versions), ACCOUNTS)

    def check_topics(self, shards):
        for topic in "account", "entry":
            tables, _ = self.check_topic(topic)
            for shard in shards:
                rows = [row for (source, _), table in tables.items() if source == shard.name
                        for row in table.contents().elements()]
                Expected(shard.database, topic).compare(rows, "Kafka")

    def test_nodes_are_drained_and_die(self):
        shards = [Shard(self, MYSQL), Shard(self, MARIADB)]
        self.kafka = FencingCluster(self, STORE)
        a, *_ = self.start_nodes("abc")
        a.join("all", {shard.name: shard.database.url for shard in shards})
        self.await_relays(1)
        self.files = FileFeed(self, a, "files", shards)
        a.create_feed("topics", [MYSQL, MARIADB], f"kafka://{self.kafka.brokers}?topic_prefix={self.prefix}")
        self.await_feeds(a)
        for shard in shards:
            shard.bank.open()

        drained = self.owner(a, "topics")
        a.command("node", "drain", drained.name)
        self.await_move(a, "topics", drained)
        a.command("node", "enable", drained.name)
        for feed in "files", "topics":
            self.await_feeds(a)
            lost = self.nodes.pop(self.places(a)[feed])
            lost.lose()
            a = next(iter(self.nodes.values()))
            self.await_move(a, feed, lost)
        for shard in shards:
            shard.bank.await_transfers(40)
            shard.bank.close()
        self.await_feeds(a)
        a.command("feed", "pause", "topics")
        self.check_files(shards)
        self.check_topics(shards)
