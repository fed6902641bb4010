"""Feeds to Kafka. Those without injected faults use a real cluster where TIDEMARK_KAFKA names one."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

from tests.feed.generated import failure_line, rows_published
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, ProgramTest
from tests.harness.sink import parse_time, published_files
from tests.network.appliance import Appliance
from tests.sinks import cluster as kafka
from tests.sinks.kafka_checks import TopicChecks
from tests.sinks.kafka_gate import Gate
from tests.sinks.kafka_sequences import SequencedCluster
from tools.ports import free_ports

FEW = "gen://?rows=100"
ENDLESS = "gen://?rows=100000000&rate=200"
NOW = ("--until", "now")


class KafkaMixin(TopicChecks):
    may_be_real = False
    mock = kafka.MockCluster

    def setUp(self):
        super().setUp()
        real = self.may_be_real and os.environ.get("TIDEMARK_KAFKA")
        self.kafka = kafka.Cluster(real) if real else self.mock(self)
        self.prefix = f"test-{os.urandom(4).hex()}-"
        self.state = self.folder / "spool"

    def uri(self, settings=""):
        return f"kafka://{self.kafka.brokers}?topic_prefix={self.prefix}{settings}"

    def feed(self, source, *flags, settings=""):
        return self.start("run", "--source", source, "--sink", self.uri(settings), "--state", self.state,
                          *flags)

    def check_topic(self, topic):
        self.assertEqual(published_files(self.state), [])
        return super().check_topic(topic)


class MessageTest(KafkaMixin, DatabaseTest):
    may_be_real = True

    def test_the_partitioner_of_these_tests_gives_the_java_clients_values(self):
        # The hashes are those that Kafka's own tests expect.
        for key, value in {b"21": -973932308, b"foobar": -790332482,
                           b"a-little-bit-long-string": -985981536}.items():
            self.assertEqual(kafka.java_partition(key, 1 << 31), value & 0x7fffffff)

    def test_two_sources_with_truncates_keyless_and_empty_tables(self):
        shards = {"eu": self.database, "us": self.new_database()}
        for database in shards.values():
            database.query("""CREATE TABLE item (id int PRIMARY KEY, note text);
                CREATE TABLE unused (id int PRIMARY KEY);
                CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL;
                INSERT INTO bag VALUES (1), (2);
                INSERT INTO item SELECT n, 'scanned' FROM generate_series(1, 50) n""")
        urls = {name: database.url for name, database in shards.items()}
        sources = (f"eu={urls['eu']}", "--source", f"us={urls['us']}", *NOW, "--with", "compression=zstd")
        self.feed(*sources).wait()
        self.database.script("""TRUNCATE item; INSERT INTO item SELECT n, 'new' FROM generate_series(1, 20) n;
            UPDATE item SET note = 'newer' WHERE id = 1; DELETE FROM item WHERE id = 2;
            DELETE FROM bag WHERE n = 1; INSERT INTO bag VALUES (2)""")
        self.feed(*sources).wait()
        self.assertEqual([self.compare(topic, urls) for topic in ("item", "bag", "unused")], [0, 0, 0])
        truncates = [message for message in self.read("item") if '"truncate"' in message.value]
        self.assertEqual(sorted((message.partition, message.key) for message in truncates),
                         [(partition, '"eu"') for partition in range(self.kafka.topics(self.prefix)["item"])])

    def test_each_table_has_a_valid_topic_of_its_own(self):
        long, wide = " " * 62, "ü" * 31
        tables = ["sales.orders", "sales_orders", '"sales.orders"', '"a b"', '"a-20b"', '"ü"', f'"{long}a"',
                  f'"{long}b"', f'"{wide}"."{wide}"']
        self.database.query(f'CREATE SCHEMA sales; CREATE SCHEMA "{wide}"')
        for tables_so_far in (tables[:1], tables[1:]):
            for table in tables_so_far:
                self.database.query(
                    f"CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (%s)",
                    [tables.index(table)])
            self.feed(self.database.url, *NOW).wait()
        names = {}
        for topic in self.kafka.topics(self.prefix):
            self.assertRegex(self.prefix + topic, r"^[A-Za-z0-9._-]{1,249}$")
            key, = {message.key for message in self.read(topic) if message.key not in ("", "null")}
            names[tables[json.loads(key)[0]]] = topic
        self.assertEqual(len({name.replace(".", "_") for name in names.values()}), len(tables))
        self.assertEqual(
            [re.sub("--[0-9a-f]{16}$", "--HASH", names[table]) for table in tables[:6]],
            ["sales.orders", "sales_orders--HASH", "sales-2Eorders", "a-20b", "a-2D20b", "-C3-BC"])

    def test_envelopes(self):
        self.database.query(
            "CREATE TABLE item (id int PRIMARY KEY, note text); INSERT INTO item VALUES (1, 'a')")
        envelopes = {"row": [{"id": 1, "note": "a"}, None], "key_only": [None, None]}
        for change in ("SELECT", "DELETE FROM item"):
            self.database.query(change)
            for envelope in envelopes:
                self.start("run", "--source", self.database.url, "--sink", self.uri(envelope), "--state",
                           self.folder / envelope, "--with", f"envelope={envelope}", *NOW).wait()
        for envelope, values in envelopes.items():
            self.assertEqual([message.value and json.loads(message.value)
                              for message in self.read(f"{envelope}item") if message.key == "[1]"], values)


class FaultTest(KafkaMixin, DatabaseTest):
    mock = SequencedCluster

    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE item (id int PRIMARY KEY, n int); "
                            "INSERT INTO item SELECT id, 0 FROM generate_series(1, 40) id")

    def change(self):
        self.database.script("UPDATE item SET n = n + 1;" * 5)

    def catch_up_to_now(self, feed):
        control, now = self.folder / "control", (self.database.now_ns(), 0)

        def is_current():
            view = json.loads(self.tidemark("feed", "show", "default", "--json", "--control", control).output)
            return parse_time(view["delivery"]["resolved"] or "0.0000000000") > now
        feed.wait_until(lambda: control.exists() and is_current(), "it has delivered up to now")

    def check_no_gap(self):
        """Each key's first sightings count up by one."""
        counts = defaultdict(list)
        for message in dict.fromkeys(self.read("item")):
            if message.key:
                counts[message.key].append(json.loads(message.value)["after"]["n"])
        last = self.database.value("SELECT max(n) FROM item")
        self.assertEqual(list(counts.values()), [list(range(last + 1))] * 40)

    def test_broker_errors_moved_leaders_an_outage_and_a_kill(self):
        # With full batches, librdkafka has one request in flight for a partition. The next test has several.
        settings = "&batch.num.messages=7&linger.ms=60000&retry.backoff.ms=10"
        feed = self.feed(self.database.url, *FAST, "--control", self.folder / "control", settings=settings)
        self.catch_up_to_now(feed)
        for turn, error in enumerate((kafka.NOT_LEADER, kafka.REQUEST_TIMED_OUT, kafka.NOT_ENOUGH_REPLICAS,
                                      kafka.CONNECTION_CLOSED)):
            self.kafka.fail_requests(*[0, 0, 0, error, 0, error, error] * 2)
            self.change()
            self.kafka.call("partition_set_leader", self.prefix + "item", turn, 1 + turn % 3)
            self.change()
            self.catch_up_to_now(feed)
        self.kafka.answers_to_lose = 2
        self.change()
        self.catch_up_to_now(feed)
        self.assertGreater(self.kafka.duplicates, 0)
        self.kafka.set_all("down")
        self.change()
        feed.wait_until(lambda: "retrying: cannot write to kafka://" in feed.log, "it misses the brokers")
        self.kafka.set_all("up")
        self.catch_up_to_now(feed)
        feed.stop()
        self.assertEqual(self.compare("item", {None: self.database.url}), 0)

        self.change()
        count = len(self.read("item"))
        self.kafka.fail_requests(*[0] * 10, *[kafka.NOT_ENOUGH_REPLICAS] * 50000)
        feed = self.feed(self.database.url, *NOW, settings=settings)
        feed.wait_until(lambda: len(self.read("item")) > count + 12, "a part of the rows is there")
        feed.kill()
        self.kafka.heal()
        self.feed(self.database.url, *NOW, settings=settings).wait()
        self.assertGreater(self.compare("item", {None: self.database.url}), 0)
        self.check_no_gap()

    def test_requests_that_overtake_a_failed_one_leave_no_gap(self):
        self.feed(self.database.url, *NOW).wait()
        for error in (kafka.NOT_ENOUGH_REPLICAS, kafka.REQUEST_TIMED_OUT):
            self.change()
            self.kafka.fail_requests(*[0] * 30, *[error, 0, 0, 0, 0, 0] * 3)
            self.feed(self.database.url, *NOW, settings="&batch.num.messages=1&retry.backoff.ms=10").wait()
        self.assertGreater(self.kafka.out_of_order, 0)
        self.compare("item", {None: self.database.url})
        self.check_no_gap()

    def test_an_error_that_no_retry_mends_stops_the_feed_and_leaves_no_gap(self):
        self.feed(self.database.url, *NOW).wait()
        for error, remedy in {kafka.TOPIC_AUTHORIZATION_FAILED: "let this user describe and write",
                              kafka.MESSAGE_TOO_LARGE: "max.message.bytes"}.items():
            self.change()
            self.kafka.fail_requests(*[0] * 10, error)
            feed = self.feed(self.database.url, *NOW, settings="&batch.num.messages=7").wait(1)
            self.assertIn(remedy, failure_line(feed))
            self.assertIn(" still in ", feed.log)
            self.feed(self.database.url, *NOW).wait()
        self.compare("item", {None: self.database.url})
        self.check_no_gap()

    def test_a_spooled_file_that_is_removed_stops_the_feed_until_a_rescan(self):
        self.feed(self.database.url, *NOW).wait()
        self.change()
        self.kafka.fail_requests(*[kafka.TOPIC_AUTHORIZATION_FAILED] * 100)
        self.feed(self.database.url, *NOW).wait(1)
        self.kafka.heal()
        before = self.read("item")
        file = next(path for path in published_files(self.state) if path.suffix == ".ndjson")
        file.unlink()
        for _ in range(2):
            self.assertRegex(failure_line(self.feed(self.database.url, *NOW).wait(1)),
                             f"{file.name} was removed.*--rescan")
        self.assertCountEqual(self.read("item"), before)
        self.feed(self.database.url, *NOW, "--rescan").wait()
        self.assertEqual(self.compare("item", {None: self.database.url}), 0)

    def test_rows_wait_for_a_missing_topic_and_resolved_messages_do_not(self):
        self.database.query("CREATE TABLE unused (id int PRIMARY KEY)")
        for topic in ("item", "unused"):
            self.kafka.call("topic_create", self.prefix + topic, 3, 1)
            self.kafka.call("topic_set_error", self.prefix + topic, kafka.UNKNOWN_TOPIC)
        feed = self.feed(self.database.url, *NOW)
        feed.wait_until(
            lambda: f"retrying: kafka://{self.kafka.brokers} has no topic {self.prefix}item; create it" in
            feed.log, "it misses the topic")
        self.kafka.call("topic_set_error", self.prefix + "item", 0)
        self.assertRegex(feed.wait().log, "gets no resolved messages: .*unused")
        self.compare("item", {None: self.database.url})

    def test_two_feeds_cannot_share_topics(self):
        appliance = Appliance(self).start()
        appliance.join("key", {"eu": ENDLESS})
        self.prefix = self.prefix.replace("-", ".")
        appliance.create_feed("one", ["eu"], self.uri())
        appliance.wait_until(lambda: appliance.feed("one")["delivery"]["delivered_files"], "it delivers")
        by_name = self.uri().replace("127.0.0.1", "localhost")
        run = self.start("run", "--source", FEW, "--sink", by_name, "--state", self.state)
        self.assertIn("another feed on this machine", run.wait(1).log)
        appliance.command("feed", "pause", "one")
        brokers = self.kafka.brokers.split(",")
        alike = f"kafka://{brokers[-1]}?topic_prefix={self.prefix.replace('.', '_')}"
        for uri in (self.uri("&linger.ms=1"), alike):
            refusal = appliance.command("feed", "create", "two", "--source=eu", "--sink", uri, status=1)
            self.assertIn("belongs to the feed one; choose another topic_prefix", refusal.log)
        appliance.create_feed("two", ["eu"], self.uri("two."))
        appliance.command("feed", "cancel", "one")
        appliance.wait_until(lambda: not appliance.feed("one")["releasing"], "it is released")
        appliance.create_feed("three", ["eu"], self.uri())

    def test_under_serve_another_cluster_is_not_taken_for_the_sink(self):
        appliance = Appliance(self).start()
        appliance.join("key", {"eu": ENDLESS})
        appliance.create_feed("shop", ["eu"], self.uri())
        appliance.wait_until(lambda: appliance.feed("shop")["delivery"]["delivered_files"], "it delivers")
        other = f"kafka://{kafka.MockCluster(self).brokers}?topic_prefix={self.prefix}"
        self.assertRegex(appliance.command("feed", "alter", "shop", "--sink", other, status=1).log,
                         "the feed is not changed: .* is the cluster")
        feed = appliance.feed("shop")
        self.assertEqual((feed["state"], feed["sink"]), ("running", self.uri()))
        appliance.wait_until(lambda: appliance.feed("shop")["healthy"], "it is healthy")

    def test_under_serve_an_oversized_row_waits_for_a_setting_and_no_secret_shows(self):
        secrets = "&sasl.password=hush%26one&ssl.key.password=hush-two&debug=conf"
        self.database.query("CREATE TABLE big (id int PRIMARY KEY, body text); "
                            "INSERT INTO big VALUES (7, repeat('x', 1100000))")
        appliance = Appliance(self).start()
        self.state = appliance.state / "spool/shop"
        appliance.join("key", {"eu": self.database.url})
        shown = [self.start("feed", "create", "shop", "--source=eu", "--sink", self.uri(secrets), "--control",
                            appliance.control)]
        shown[0].child.wait()
        appliance.wait_until(lambda: appliance.feed("shop")["state"] == "paused", "it has paused")
        self.assertRegex(
            appliance.feed("shop")["error"], r'key \["eu",7\] takes 11\d+ bytes.*message.max.bytes')
        shown.append(appliance.command("feed", "alter", "shop", "--sink",
                                       self.uri(secrets + "&message.max.bytes=2000000")))
        shown.append(appliance.process.stop())
        appliance.start()
        shown += [appliance.command("feed", "resume", "shop"), appliance.process]
        now = self.database.now_ns(), 0
        appliance.wait_until(lambda: parse_time(appliance.feed("shop")["resolved"] or "0.0000000000") > now,
                             "it is current")
        for words in (["status"], ["feed", "list"], ["feed", "show", "shop"], ["feed", "pause", "shop"]):
            shown += [appliance.command(*words), appliance.command(*words, "--json")]
        self.assertIn("sasl.password=REDACTED&", shown[-1].output)
        self.assertNotIn("hush", "".join(process.log + process.output for process in shown))
        self.assertEqual([(path.name, path.stat().st_mode & 0o777) for path in appliance.state.rglob("*")
                          if path.is_file() and b"hush" in path.read_bytes()], [("shop.json", 0o600)])
        for topic in ("big", "item"):
            self.compare(topic, {"eu": self.database.url})


class SettingsTest(KafkaMixin, ProgramTest):
    def test_no_setting_weakens_the_producer_and_no_error_quotes_a_secret(self):
        file = self.folder / "kafka.conf"
        file.write_text("sasl.password = hush\nenable.idempotence = false\n")
        weakening = ["enable.idempotence=false", "acks=1", "topic.request.required.acks=0", "retries=3",
                     "delivery.timeout.ms=1000", "enable.gapless.guarantee=0", "transactional.id=a",
                     "partitioner=random", "test.mock.num.brokers=1", f"settings_file={file}"]
        cases = {**dict.fromkeys(weakening, "is fixed"), "lingering=1": "has no setting lingering",
                 "sasl.password=a&hush=b": "that follows sasl.password", "sasl.password=a&hush": "%26",
                 "sasl.password=hush%": "stray %", "linger.ms=soon": "refuses the setting linger.ms",
                 "sasl.jaas.config=hush": "sasl.jaas.config", "sasl.password=REDACTED": "its real value"}
        for setting, words in cases.items():
            with self.subTest(setting):
                line = failure_line(self.feed(FEW, settings=f"&{setting}").wait(2))
                self.assertIn(words, line)
                self.assertNotIn("hush", line)
        self.assertIn("topic_prefix has at most", self.feed(FEW, settings="/").wait(2).log)
        self.assertIn("max.in.flight", failure_line(self.feed(FEW, settings="&max.in.flight=6").wait(1)))
        self.assertIn("is for files",
                      self.feed(FEW, "--with", "format=csv", "--with", "initial_scan=only").wait(2).log)
        self.assertEqual(self.kafka.topics(self.prefix), {})

    def test_settings_pass_through_and_stay_out_of_the_process_title(self):
        file = self.folder / "kafka.conf"
        file.write_text("# shared\nacks=all\nqueue.buffering.max.messages=3\nbootstrap.servers=127.0.0.1:1\n")
        feed = self.feed(ENDLESS, *FAST,
                         settings=f"&settings_file={file}&sasl.password=hush&linger.ms=0")
        feed.wait_until(lambda: "orders" in self.kafka.topics(self.prefix) and len(self.read("orders")) > 60,
                        "rows are there")
        self.assertNotIn(b"hush", Path(f"/proc/{feed.child.pid}/cmdline").read_bytes())
        rows = rows_published(feed.stop())
        self.assertEqual(sum(len(table.keyed) for table in self.check_topic("orders")[0].values()), rows)

    def test_a_state_folder_serves_one_cluster_and_prefix(self):
        for self.kafka.brokers in self.kafka.brokers.split(",")[:2]:
            feed = self.feed(ENDLESS, *FAST)
            count = len(self.read("orders")) if self.kafka.topics(self.prefix) else 0
            feed.wait_until(lambda: self.kafka.topics(self.prefix) and len(self.read("orders")) > count,
                            "it delivers")
            feed.stop()
        self.assertIn("delivers to Kafka with topic_prefix",
                      failure_line(self.feed(FEW, settings="x").wait(1)))
        self.kafka = kafka.MockCluster(self)
        self.assertIn("give that one's brokers", failure_line(self.feed(ENDLESS).wait(1)))
        self.assertEqual(self.kafka.topics(self.prefix), {})

    def test_a_new_feed_says_that_no_broker_answers(self):
        self.kafka.brokers = f"127.0.0.1:{free_ports(1)}"
        self.assertIn("Connection refused", failure_line(self.feed(FEW).wait(1)))


class SecurityTest(KafkaMixin, ProgramTest):
    def setUp(self):
        super().setUp()
        self.kafka = kafka.MockCluster(self, brokers=1)
        self.gate = Gate(self, self.kafka.brokers, "feed@example.com", "hush&a%b")
        self.login = "&security.protocol=sasl_ssl&sasl.mechanisms=PLAIN&sasl.username=feed@example.com"
        self.trust = f"&ssl.ca.location={self.gate.certificate}"

    def uri(self, settings=""):
        return f"kafka://127.0.0.1:{self.gate.port}?topic_prefix={self.prefix}{settings}"

    def test_rows_arrive_over_tls_after_a_login(self):
        self.feed(FEW, *NOW, settings=f"{self.login}{self.trust}&sasl.password=hush%26a%25b").wait()
        self.assertEqual(sum(len(table.keyed) for table in self.check_topic("orders")[0].values()), 100)
        self.assertIn(kafka.PRODUCE, self.gate.forwarded)

    def scram(self, password="hush%26a%25b"):
        return f"{self.login.replace('PLAIN', 'SCRAM-SHA-256')}{self.trust}&sasl.password={password}"

    def test_scram_works_with_kafka_3(self):
        self.gate.kafka = 3
        self.feed(FEW, *NOW, settings=self.scram()).wait()
        self.assertEqual(sum(len(table.keyed) for table in self.check_topic("orders")[0].values()), 100)

    def test_scram_works_with_kafka_4_or_the_library_is_named(self):
        feed = self.feed(FEW, *NOW, settings=self.scram())
        if self.kafka.library.rd_kafka_version() < 0x02060100:
            self.assertRegex(failure_line(feed.wait(1)),
                             r"; librdkafka 2\.\d\.\d cannot log in to Kafka 4 with SCRAM.* 2\.6\.1 or later")
        else:
            feed.wait()
            self.assertEqual(sum(len(table.keyed) for table in self.check_topic("orders")[0].values()), 100)

    def test_what_is_missing_or_wrong_is_named(self):
        cases = {f"{self.login}{self.trust}&sasl.password=hush": "PLAIN[^;]*; check the sink's sasl",
                 f"{self.login}&sasl.password=hush%26a%25b": "certificate verify failed.*ssl.ca.location",
                 f"&security.protocol=ssl{self.trust}": "and security.protocol$",
                 "": "and security.protocol$"}
        feeds = [self.start("run", "--source", FEW, "--sink", self.uri(settings), "--state",
                            self.folder / str(index)) for index, settings in enumerate(cases)]
        for feed, words in zip(feeds, cases.values()):
            self.assertRegex(failure_line(feed.wait(1)), words)
            self.assertNotIn("hush", feed.log)
        self.assertEqual(self.kafka.topics(self.prefix), {})
