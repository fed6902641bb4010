"""Feeds to Kafka that move between nodes."""

import base64
import time
from itertools import count, groupby

from tests.cluster.site import ETCD, STORE, SiteTest
from tests.harness.program import wait_until
from tests.harness.sink import decode, parse_time
from tests.sinks import kafka_fence as fence
from tests.sinks.cluster import PRODUCE
from tests.sinks.etcd import Etcd, delete, put, span
from tests.sinks.kafka_checks import TopicChecks

# A scan gives equal rows of a table without a key as equal messages, so the bag has none.
TABLES = """CREATE TABLE item (id int PRIMARY KEY, note text);
    CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL;
    INSERT INTO item SELECT n, 'scanned' FROM generate_series(1, 200) n;
    INSERT INTO bag SELECT n FROM generate_series(1, 50) n"""
STATE = "/tidemark/state/"


class KafkaSiteTest(TopicChecks, SiteTest):
    """Its feed is named shop. A node's lease ends only when the test says so."""

    lease = "5m"
    only_committed = False

    def setUp(self):
        super().setUp()
        self.kafka, self.prefix = fence.FencingCluster(self, STORE), "shop."
        self.uri = f"kafka://{self.kafka.brokers}?topic_prefix={self.prefix}"
        self.database.script(TABLES)
        self.steps = count(1)

    def read(self, topic):
        hidden = self.kafka.uncommitted(self.prefix + topic) if self.only_committed else ()
        return self.kafka.read(self.prefix, topic, hidden)

    def set_up_nodes(self, names, url=None):
        nodes = self.start_nodes(names)
        nodes[0].join("all", {"eu": url or self.database.url})
        self.await_relays(1)
        return nodes

    def create(self, node, *flags):
        node.create_feed("shop", ["eu"], self.uri, *flags)

    def change(self):
        step = next(self.steps)
        self.database.script(f"""UPDATE item SET note = 'step {step}' WHERE id % 5 = {step % 5};
            DELETE FROM item WHERE id = {step}; INSERT INTO item VALUES ({1000 + step}, 'new');
            INSERT INTO bag VALUES ({-step}), ({100 + step}); DELETE FROM bag WHERE n = {step}""")

    @staticmethod
    def await_feed(node, condition, what):
        return node.wait_until(lambda: condition(feed := node.call("feed.show", name="shop")) and feed
                               or time.sleep(0.1), what)

    def catch_up(self, node):
        now = time.time_ns(), 0
        self.await_feed(node, lambda feed: parse_time(feed["delivery"]["resolved"] or "0.0000000000") > now,
                        "the feed has caught up")

    def await_trouble(self, node, words):
        return self.await_feed(node, lambda feed: words in (feed["delivery"]["error"] or ""), words)

    def await_stop(self, node):
        return self.await_feed(node, lambda feed: feed["state"] == "paused", "it stops")["error"]

    def stored(self, prefix=STATE):
        return {base64.b64decode(pair["key"]).decode(): pair
                for pair in self.etcd.read(**span(prefix)).get("kvs", ())}

    def head(self):
        (pair,) = (pair for key, pair in self.stored().items() if key.endswith("/head"))
        return pair

    def end_lease(self, node):
        """Returns the node that has the feed then."""
        (pair,) = (pair for key, pair in self.stored("/").items() if key.endswith(f"/leases/{node.name}"))
        self.etcd.call("lease/revoke", ID=pair["lease"])
        other = next(each for each in self.nodes.values() if each is not node)
        return self.await_move(other, "shop", node)

    def lose_in_a_transaction(self, node, cause_rows):
        """Its rows are in the topics and committed, and it never learns that."""
        hold = self.kafka.hold_next(fence.END_TRANSACTION, after=b'"after"')
        cause_rows()
        wait_until(hold.has_caught.is_set, "rows are sent")
        node.lose()
        hold.may_go.set()
        wait_until(hold.is_answered.is_set, "they are committed")

    def settle(self, node):
        self.catch_up(node)
        node.command("feed", "pause", "shop")

    def check_tables(self, node):
        """With either isolation level. Returns the duplicates that all consumers see."""
        self.settle(node)
        for self.only_committed in (False, True):
            repeats = sum(self.compare(topic, {"eu": self.database.url}) for topic in ("item", "bag"))
            self.assertEqual(self.greatest("item"), dict(self.database.query("SELECT id, note FROM item")))
        return repeats

    def rows(self, topic):
        rows = [fields for message in self.read(topic) if "updated" in (fields := decode(message.value))]
        return sorted(rows, key=lambda fields: parse_time(fields["updated"]))

    def greatest(self, topic):
        table = {}
        for fields in self.rows(topic):
            if fields.get("truncate"):
                table.clear()
            else:
                table[int(fields["key"][0])] = fields["after"]
        return {key: row["note"] for key, row in table.items() if row is not None}


class MoveTest(KafkaSiteTest):
    def test_a_node_dies_in_a_scan_and_the_next_in_a_truncate(self):
        a, b, c = self.set_up_nodes("abc")
        for name in "bc":
            a.command("node", "drain", name)
        self.lose_in_a_transaction(a, lambda: self.create(a))
        for name in "bc":
            b.command("node", "enable", name)
        self.change()
        second = self.end_lease(a)
        del self.nodes["a"]
        self.catch_up(second)

        self.lose_in_a_transaction(second, lambda: self.database.query(
            "INSERT INTO bag VALUES (0); TRUNCATE item; INSERT INTO item VALUES (1, 'after'), (50, 'after')"))
        self.change()
        self.assertGreater(self.check_tables(self.end_lease(second)), 0)

    def test_a_drain_and_then_a_node_that_freezes_and_wakes(self):
        a, b = self.set_up_nodes("ab")
        self.create(a)
        self.catch_up(a)
        first = self.owner(a, "shop")
        self.change()
        a.command("node", "drain", first.name)
        old = self.await_move(a, "shop", first)
        a.command("node", "enable", first.name)
        self.catch_up(old)

        # A request is on its way as the node freezes, and arrives after its successor's resolved messages.
        late = self.kafka.hold_next(PRODUCE, b'"after"')
        self.change()
        wait_until(late.has_caught.is_set, "a row is on its way")
        old.freeze()
        new = self.end_lease(old)
        self.catch_up(new)
        late.may_go.set()
        wait_until(late.is_answered.is_set, "the row has arrived")
        self.assertGreater(self.kafka.fenced, 0)
        old.thaw()
        old.wait_until(lambda: f"is on node {new.name} now" in old.process.log, "it has let go")
        self.change()
        self.check_tables(new)

    def test_a_node_that_is_cut_off_fences_its_successor_only_once(self):
        a, b = self.set_up_nodes("ab")
        self.create(a)
        self.catch_up(a)
        old = self.owner(a, "shop")
        old.command("feed", "pause", "shop")
        late = self.kafka.hold_next(fence.INIT_PRODUCER_ID, b"tidemark-")
        old.command("feed", "resume", "shop")
        wait_until(late.has_caught.is_set, "it is about to fence")
        with old.cut_off(ETCD), old.deaf_to(ETCD):
            new = self.end_lease(old)
            self.change()
            self.catch_up(new)
            late.may_go.set()
            wait_until(late.is_answered.is_set, "it has fenced its successor")
            self.change()
            new.wait_until(lambda: "has fenced the producer" in new.process.log, "that has noticed")
            self.catch_up(new)
            inits = self.kafka.inits
            old.wait_until(lambda: "no row is sent until" in old.process.log, "it has tried again")
            self.change()
            self.catch_up(new)
            self.assertEqual(self.kafka.inits, inits)
            self.assertNotIn(f"is on node {new.name} now", old.process.log)
        old.wait_until(lambda: f"is on node {new.name} now" in old.process.log, "it has let go")
        self.check_tables(new)


class TickTest(KafkaSiteTest):
    """An etcd source's rows are stamped from its last tick."""

    def setUp(self):
        super().setUp()
        self.source = Etcd(self).start()
        self.source.write(put("first", "0"))
        self.a, self.b = self.set_up_nodes("ab", self.source.url())
        self.create(self.a)
        self.catch_up(self.a)
        self.old = self.owner(self.a, "shop")

    def write(self):
        for step in range(20):
            self.source.write(put(f"key{step % 3}", str(next(self.steps))), delete(f"key{(step + 1) % 3}"))

    def test_rows_that_come_again_have_the_same_timestamps(self):
        since = self.source.revision()
        stall = self.kafka.hold_next(PRODUCE)
        wait_until(stall.has_caught.is_set, "the delivery is held")

        def write_over_several_ticks():
            for _ in range(4):
                self.write()
                time.sleep(0.3)
            stall.may_go.set()
        self.lose_in_a_transaction(self.old, write_over_several_ticks)
        self.write()
        self.settle(self.end_lease(self.old))
        self.assertGreater(self.check_topic("kv")[1], 0)
        once = [next(same) for _, same in groupby(self.rows("kv"), lambda fields: fields["updated"])][1:]
        self.assertEqual([(fields["key"], fields["after"]) for fields in once],
                         [change for revision in self.source.history(since) for change in revision])

    def test_a_source_that_has_lost_unsaved_rows_is_a_gap(self):
        backup = self.source.save()
        self.lose_in_a_transaction(self.old, lambda: self.source.write(put("lost", "1")))
        self.source.restore(backup)
        self.write()
        new = self.end_lease(self.old)
        self.assertIn("rescan", self.await_stop(new))
        new.command("feed", "rescan", "shop")
        new.command("feed", "resume", "shop")
        self.settle(new)
        tables, _ = self.check_topic("kv")
        self.assertEqual({key: row for table in tables.values() for key, row in table.keyed.items()},
                         self.source.contents())


class StateTest(KafkaSiteTest):
    def test_etcd_gets_few_writes_and_may_be_away_restored_or_wiped(self):
        (a,) = self.set_up_nodes("a")
        self.create(a, "--with=min_checkpoint_frequency=1s", "--with=file_size=4KiB")
        self.catch_up(a)
        backup = self.etcd.save()
        self.assertNotIn(b"item", base64.b64decode(self.head()["value"]))

        writes, began = int(self.head()["version"]), time.monotonic()
        for number in range(40):
            # Each waits at a barrier, and so has a commit of its own.
            self.database.query(f"TRUNCATE bag; INSERT INTO bag VALUES ({200 + number})")
        self.catch_up(a)
        self.assertLessEqual(int(self.head()["version"]) - writes, 9 + 1.25 * (time.monotonic() - began))

        self.etcd.members[0].process.kill()
        retries = self.await_trouble(a, "no row is sent until")["delivery"]["retries"]
        sent, inits = len(self.read("item")), self.kafka.inits
        self.change()
        self.await_feed(a, lambda feed: feed["delivery"]["retries"] >= retries + 4, "it has tried again")
        self.assertEqual((len(self.read("item")), self.kafka.inits), (sent, inits))
        self.etcd.start()
        self.catch_up(a)

        for snapshot in (backup, None):
            self.etcd.restore(snapshot)
            self.change()
            self.catch_up(a)
        b = self.node("b").start()
        self.await_relays(1, [b])
        a.lose()
        self.change()
        self.check_tables(self.end_lease(a))

    def test_a_restore_to_before_a_move_is_a_gap(self):
        a, b = self.set_up_nodes("ab")
        self.create(a)
        self.catch_up(a)
        old, backup = self.owner(a, "shop"), self.etcd.save()
        old.lose()
        new = self.end_lease(old)
        self.change()
        self.catch_up(new)
        self.etcd.restore(backup)
        self.assertRegex(self.await_stop(new), "gone back.*rescan")
        new.command("feed", "rescan", "shop")
        new.command("feed", "resume", "shop")
        self.change()
        self.check_tables(new)

    def test_an_appliances_feed_changes_over_and_back(self):
        a = self.node("a", cluster=None).start()
        a.join("all", {"eu": self.database.url})
        self.assertIn("in a cluster", a.command("feed", "create", "shop", "--source=eu", "--sink", self.uri,
                                                "--with=release=delivered", status=2).log)
        self.create(a)
        self.catch_up(a)
        self.kafka.set_all("down")
        self.change()
        self.await_feed(a, lambda feed: feed["delivery"]["spooled_bytes"] > 1000, "rows are spooled")
        a.process.kill()
        self.assertEqual(self.kafka.inits, 0)
        self.kafka.set_all("up")
        a.configure(cluster=self.membership("a"))
        a.start()
        b = self.node("b").start()
        self.await_feed(b, lambda feed: feed["movable"], "it can move")
        b.command("node", "drain", "a")
        self.await_move(b, "shop", a)
        b.command("node", "enable", "a")
        self.catch_up(b)

        other = fence.FencingCluster(self, STORE)
        self.assertIn("is the cluster", b.command("feed", "alter", "shop", "--sink", self.uri.replace(
            self.kafka.brokers, other.brokers), status=1).log)
        self.assertEqual(other.inits, 0)
        last = self.kafka.brokers.split(",")[-1]
        b.command("feed", "alter", "shop", "--sink", self.uri.replace(self.kafka.brokers, last))
        for release, is_movable in (("spooled", False), ("delivered", True)):
            b.command("feed", "alter", "shop", f"--with=release={release}")
            self.await_feed(b, lambda feed: feed["movable"] == is_movable, f"it has release={release}")
            self.change()
            self.catch_up(b)
        self.check_tables(b)

        # A new feed of its name starts from nothing.
        b.command("feed", "cancel", "shop")
        wait_until(lambda: not self.stored() and not self.database.holdings(), "all of it is removed")
        self.uri, self.prefix = self.uri + "new.", self.prefix + "new."
        self.create(a)
        self.assertEqual(self.check_tables(a), 0)

    def test_an_export_ends_with_a_resolved_message_and_leaves_nothing(self):
        (a,) = self.set_up_nodes("a")
        self.create(a, "--with=initial_scan=only")
        self.await_feed(a, lambda feed: feed["state"] == "succeeded", "it has ended")
        self.assertEqual(self.compare("item", {"eu": self.database.url}), 0)
        wait_until(lambda: not self.stored() and not self.database.holdings(), "all of it is removed")

    def test_brokers_that_refuse_transactions(self):
        (a,) = self.set_up_nodes("a")
        create = ("feed", "create", "shop", "--source=eu", "--sink", self.uri)
        for code, words in ((fence.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                             "DESCRIBE on the TransactionalId shop.tidemark-[0-9a-f]{16}-shop"),
                            (fence.COORDINATOR_NOT_AVAILABLE, "transaction.state.log.replication.factor")):
            self.kafka.coordinator_error = code
            self.assertRegex(a.command(*create, status=1).log, words)
            a.command("feed", "cancel", "shop")
        self.assertEqual(self.database.holdings(), [])
        self.create(a, "--with=release=spooled")
        self.check_tables(a)
        self.assertEqual(self.stored(), {})
