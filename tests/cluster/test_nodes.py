"""A cluster as its operator sees it."""

import base64
import json
import re
import time
import urllib.request

from tests.cluster.banks import FileFeed, Shard, audit, urls_of
from tests.cluster.site import ETCD, LEISURELY, STORE, SiteTest
from tests.dashboards.prometheus import DASHBOARDS
from tests.harness.program import ROOT, wait_until
from tests.harness.sink import resolved_times
from tests.sinks.etcd import Etcd, make_certificate, span


def fetch(node, path):
    with urllib.request.urlopen(node.http + path) as answer:
        return answer.read().decode()


def concerns(node):
    return {concern["kind"]: concern["text"] for concern in node.call("status")["concerns"]}


class NodesTest(SiteTest):
    feed_defaults = LEISURELY

    def stored(self, folder):
        pairs = self.etcd.read(**span(f"/tidemark/cluster/{folder}")).get("kvs", ())
        return [base64.b64decode(pair["value"]) for pair in pairs]

    def await_folder(self):
        now = time.time_ns(), 0
        wait_until(lambda: resolved_times(self.sink)[-1:] > [now], "the folder has caught up")

    def test_an_appliance_grows_to_three_nodes_and_is_upgraded_one_by_one(self):
        shards = [Shard(self, name) for name in ("eu", "us", "jp")]
        a = self.node("a", cluster=None).start()
        relay = a.join("all", urls_of(shards))
        feeds = [FileFeed(self, a, shard.name, [shard]) for shard in shards]
        a.create_feed("local", ["eu"], self.sink)
        self.assertIn("in no cluster", a.command("node", "list", status=1).log)
        for feed in feeds:
            feed.await_progress()
        a.process.stop()
        a.configure(cluster=self.membership("a"))
        a.start()
        b, c = self.start_nodes("bc")
        wait_until(lambda: set(self.places(c).values()) == set("abc"), "each node has its share")
        self.assertIn(f"give it --appliance {a.address},", relay.log.replace(f"{b.address},", ""))
        self.assertEqual([key["name"] for key in c.ask("key", "list")["keys"]], ["all"])

        status = b.wait_until(lambda: (status := b.call("status"))["healthy"] and all(
            feed["condition"] == "running" for feed in status["feeds"]) and status, "all is well")
        self.assertEqual({feed["name"]: feed["movable"] for feed in status["feeds"]},
                         {"eu": True, "jp": True, "local": False, "us": True})
        self.assertRegex(b.command("status").output, r"local +a \(stays\) +running(?s:.*)b \(this\) +up")
        wait_until(lambda: {each["node"] for each in b.call("spans")["spans"]} == set("abc"), "all work")
        self.assertEqual(len(json.loads(fetch(c, "/overview.json"))["feeds"]), 4)
        self.assertEqual(json.loads(fetch(c, "/tables.json?feed=local"))["total"], 2)
        metrics = fetch(c, "/metrics")
        self.assertIn("tidemark_cluster_nodes_up 3\n", metrics)
        self.assertNotIn('feed="local"', metrics)
        given, alerted, explained = (set(re.findall(r"cluster_\w+", text)) for text in (
            metrics, (DASHBOARDS / "alerts.yml").read_text(), (ROOT / "docs/monitoring.md").read_text()))
        self.assertTrue(alerted <= given == explained, (alerted, given, explained))
        self.assertIn("on node a; run this there", c.command("feed", "tail", "local", status=1).log)
        self.assertIn("belongs to the feed", c.command("feed", "create", "twin", "--source=eu", "--sink",
                                                       feeds[0].uri, status=1).log)
        self.assertEqual(c.ask("feed", "pause", "local")["state"], "paused")
        self.assertEqual(b.ask("feed", "alter", "local", "--with=file_size=1MiB")["node"], "a")
        b.command("feed", "resume", "local")

        self.assertIn("The feed local stays there", c.command("node", "drain", "a").output)
        self.assertEqual([feed for feed, node in self.places(a).items() if node == "a"], ["local"])
        c.command("node", "drain", "b")
        self.assertIn("no other node could take", a.command("node", "drain", "c", status=1).log)
        self.assertIn("there is no node", a.command("node", "drain", "d", status=1).log)
        for name in "ab":
            c.command("node", "enable", name)
        for node, other in ((c, a), (b, c), (a, b)):
            self.await_relays(3)
            node.process.stop()
            self.assertEqual({feed for feed, name in self.places(other).items() if name == node.name},
                             {"local"} if node is a else set())
            for feed in feeds:
                feed.await_progress()
            node.start()
        for shard in shards:
            shard.close()
        for feed in feeds:
            feed.check()
        self.await_folder()
        audit(self, self.sink, shards[:1])
        for name in ("eu", "us", "jp", "local"):
            b.command("feed", "cancel", name)
        wait_until(lambda: not any(shard.database.holdings() for shard in shards), "the slots are released")

    def test_an_appliance_joins_with_feeds_that_do_not_run(self):
        a = self.node("a", cluster=None).start()
        a.create_key("eu", "eu")
        for verb in ("pause", "cancel"):
            a.create_feed(verb, ["eu"], self.folder / verb)
            a.command("feed", verb, verb)
        a.process.stop()
        a.configure(cluster=self.membership("a"))
        a.start()
        b, = self.start_nodes("b")
        wait_until(lambda: b.ask("key", "list")["keys"], "the other node has the key")
        self.assertEqual([feed["state"] for feed in b.call("feed.list")], ["canceled", "paused"])
        records = self.etcd.read(**span("/tidemark/cluster/feeds/"))["kvs"]
        self.assertLessEqual(max(int(pair["version"]) for pair in records), 3, "it is written without end")

    def test_a_feed_that_moved_while_paused_keeps_its_rules_and_releases_its_slot(self):
        shard = Shard(self, "eu")
        a, b = self.start_nodes("ab")
        a.join("eu", urls_of([shard]))
        feed = FileFeed(self, a, "shop", [shard], "--exclude-column=account.story")
        feed.await_progress()
        b.command("feed", "pause", "shop")
        old = self.owner(b, "shop")
        new = b if old is a else a
        new.command("node", "drain", old.name)
        shown = old.feed("shop")
        self.assertEqual((shown["node"], shown["state"], shown["excluded_columns"]),
                         (new.name, "paused", ["account.story"]))
        self.assertIsNotNone(shown["sink_complete"])
        old.wait_until(lambda: not list(old.state.glob("spool/*")), "its cache is removed")
        old.command("feed", "cancel", "shop")
        wait_until(lambda: not shard.database.holdings(), "the slot is released")

    def test_appliances_that_join_may_have_a_sink_and_the_name_of_a_key_in_common(self):
        shard = Shard(self, "eu")
        a, b = (self.node(name, cluster=None).start() for name in "ab")
        a.join("eu", urls_of([shard]))
        b.create_key("eu", "eu")
        feed = FileFeed(self, a, "shop", [shard])
        feed.await_progress()
        b.create_feed("standby", ["eu"], feed.uri)
        for node in (b, a):
            node.process.stop()
        for node in (a, b):
            node.configure(cluster=self.membership(node.name))
            node.start()
            feed.await_progress()
        wait_until(lambda: "stands by" in concerns(a).get("sink_failing", ""), "one stands by")
        a.command("feed", "cancel", "standby")
        shard.close()
        feed.check()
        self.assertNotIn("was taken over", a.process.log + b.process.log)
        self.assertIn("no table nope", a.command("feed", "create", "typo", "--source=eu", "--table=nope",
                                                 "--sink", self.sink, status=1).log)
        a.command("key", "revoke", "eu")
        wait_until(lambda: [key["state"] for key in b.ask("key", "list")["keys"]] == ["revoked"] * 2,
                   "both keys are revoked")

    def test_etcd_has_no_secret_in_the_clear_and_a_revoked_key_is_revoked_everywhere(self):
        a, b = self.start_nodes("ab")
        key_file = b.create_key("eu", "eu")
        self.assertIn(f"@{b.address},{a.address}", key_file.read_text())
        a.start_relay(key_file, {"eu": "gen://?rows=10"})
        self.await_relays(1)
        a.call("feed.create", name="hidden", sources=["eu"],
               sink="kafka://127.0.0.1:1?sasl.username=me&sasl.password=open-sesame")
        stored = b"".join(self.stored(""))
        for secret in ("open-sesame", key_file.read_text().split(":")[2][:64], self.secret.read_text()[:64]):
            self.assertNotIn(secret.encode(), stored)
        a.command("key", "revoke", "eu")
        for node in (a, b):
            node.wait_until(lambda: not node.call("status")["relays"]["connected"], "the relay is cut off")

    def test_feeds_go_on_while_etcd_is_away_and_status_says_what_cannot_be_done(self):
        shard = Shard(self, "eu")
        a, b = self.start_nodes("ab")
        a.join("eu", urls_of([shard]))
        a.create_feed("local", ["eu"], self.sink)
        feed = FileFeed(self, b, "shop", [shard])
        feed.await_progress()
        self.etcd.members[0].process.kill()
        self.assertIn("No feed or key", wait_until(lambda: concerns(a).get("etcd_away"), "it says"))
        wait_until(lambda: not b.call("node.list")["etcd_up"], "both know")
        self.assertEqual(len(a.call("feed.list")), 2)
        for words in (("feed", "pause", "shop"), ("key", "create", "new", "--source=us"),
                      ("node", "drain", "b")):
            self.assertIn("while etcd is away", a.command(*words, status=1).log)
        a.process.stop()
        a.start(joins=False)
        self.await_folder()
        self.etcd.start()
        feed.await_progress()
        wait_until(lambda: not concerns(a), "all is well again")
        shard.close()
        feed.check()

    def test_a_feed_goes_on_if_etcd_is_lost_while_it_is_handed_over(self):
        shard = Shard(self, "eu")
        a, b = self.start_nodes("ab")
        a.join("eu", urls_of([shard]))
        feed = FileFeed(self, a, "shop", [shard])
        feed.await_progress()
        old = self.owner(a, "shop")
        new = b if old is a else a
        # Without its store the feed takes a while to stop.
        with old.cut_off(STORE):
            new.call("node.drain", name=old.name)
            wait_until(lambda: b"next" in self.stored("owners/")[0] or
                       self.places(new)["shop"] == new.name, "the move is ordered")
            self.etcd.members[0].process.kill()
        feed.await_progress()
        self.etcd.start()
        self.await_move(new, "shop", old)
        shard.close()
        feed.check()

    def test_nodes_put_back_what_a_restored_or_emptied_etcd_has_lost(self):
        shard = Shard(self, "eu")
        a, b = self.start_nodes("ab")
        a.join("eu", urls_of([shard]))
        feed = FileFeed(self, a, "shop", [shard])
        feed.await_progress()
        backup = self.etcd.save()
        old = self.owner(a, "shop")
        new = b if old is a else a
        a.command("node", "drain", old.name)
        a.command("node", "enable", old.name)
        a.command("feed", "alter", "shop", "--with=file_size=2MiB")
        b.create_key("later", "us")
        for snapshot in (backup, None):
            self.etcd.restore(snapshot)
            wait_until(lambda: len(self.stored("keys/")) == len(self.stored("leases/")) == 2 and
                       [json.loads(owner)["node"] for owner in self.stored("owners/")] == [new.name] and
                       self.places(old) == {"shop": new.name}, "etcd has all again")
            self.assertIn("file_size=2MiB", old.feed("shop")["options"])
            feed.await_progress()
        shard.close()
        feed.check()

    def test_a_feed_to_a_folder_stays_with_its_lost_node_until_that_is_removed(self):
        self.lease = "4s"
        shard = Shard(self, "eu")
        a, b = self.start_nodes("ab")
        a.join("eu", urls_of([shard]))
        a.create_feed("local", ["eu"], self.sink)
        self.await_folder()
        self.assertIn("is up", b.command("node", "remove", "a", status=1).log)
        a.lose()
        wait_until(lambda: "node_down" in concerns(b), "the node is down")
        self.assertIn("cannot move", concerns(b)["node_lost"])
        self.assertFalse(b.call("status")["healthy"])
        self.assertIn("which is down", b.command("feed", "cancel", "local", status=1).log)
        b.command("node", "remove", "a")
        shown = b.feed("local")
        self.assertEqual((shown["node"], shown["state"]), ("b", "paused"))
        b.command("feed", "cancel", "local")
        wait_until(lambda: not shard.database.holdings(), "the slot is released")

    def test_etcd_with_tls_and_a_user_who_has_only_the_prefix(self):
        for name in ("ca", "server", "node"):
            signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName=IP:{ETCD}")
            make_certificate(self, name, *(signed if name != "ca" else ()))
        etcd = self.etcd = Etcd(self, 1, ETCD)
        secure = f"https://{ETCD}:{etcd.members[0].tls_port}"
        etcd.start("--listen-client-urls", f"http://{etcd.members[0].address},{secure}", "--client-cert-auth",
                   "--cert-file", self.folder / "server.pem", "--key-file", self.folder / "server.key",
                   "--trusted-ca-file", self.folder / "ca.pem")
        for words in ("user add root:root", "user add cdc:pw", "role add cdc", "user grant-role cdc cdc",
                      "role grant-permission cdc readwrite --prefix /cdc/", "auth enable"):
            etcd.control(*words.split())
        (self.folder / "password").write_text("pw\r\n")
        self.secret.write_text(f"\ufeff{self.secret.read_text().upper()}\r\n")
        section = {**self.membership("a"), "etcd": secure, "cert": "../node.pem", "key": "../node.key",
                   "user": "cdc", "password_file": "../password"}
        a = self.node("a", cluster=section)
        self.assertIn("certificate is not trusted", a.launch().wait(1).log)
        a.configure(cluster={**section, "cacert": "../ca.pem"})
        self.assertIn("readwrite --prefix /tidemark/", a.launch().wait(1).log)
        a.configure(cluster={**section, "cacert": "../ca.pem", "prefix": "/cdc"})
        a.config.write_text(self.tidemark("serve", "--config", a.config, "--check").output)
        a.start().create_feed("shop", ["eu"], self.sink)
        self.assertEqual(self.places(a), {"shop": "a"})

    def test_wrong_starts_are_refused_with_their_cause(self):
        self.lease = "2s"
        a, = self.start_nodes("a")
        a.create_feed("shop", ["eu"], self.sink)
        twin = self.node("twin", cluster=self.membership("a"))
        twin.launch()
        b = self.node("b", cluster=None).start()
        b.create_feed("shop", ["eu"], self.folder / "other")
        b.process.stop()
        other_secret = self.folder / "other.secret"
        for text, cause in (("ab" * 32, "another secret"), ("ab" * 16, "64 hex digits")):
            other_secret.write_text(text)
            b.configure(cluster={**self.membership("b"), "secret_file": other_secret})
            self.assertIn(cause, b.launch().wait(1).log)
            self.assertIn(cause, self.tidemark("doctor", "--config", b.config, status=1).output)
        b.configure(cluster={**self.membership("b"), "etcd": f"{self.etcd.members[0].address}, {ETCD}:1"})
        self.assertRegex(self.tidemark("doctor", "--config", b.config).output,
                         f"warning +cluster +etcd at {ETCD}:1(?s:.*)the secret fits")
        b.configure(cluster=self.membership("b"))
        self.assertIn("the cluster too has a feed shop", b.launch().wait(1).log)
        self.assertTrue((b.state / "feeds/shop.json").exists())
        self.assertIn(f"another process, at {a.address}, is the node a", twin.process.wait(1).log)
        a.process.stop()
        for section, cause in ((None, "put [cluster] back"), (self.membership("z"), "this is the node a"),
                               ({**self.membership("a"), "prefix": "/new"}, "another secret or prefix")):
            a.configure(cluster=section)
            self.assertIn(cause, a.launch().wait(1).log)
            self.assertIn(cause, self.tidemark("doctor", "--config", a.config, status=1).output)
        for section, cause in (({"node": "a"}, "needs `etcd`"), ({"etcd": ETCD}, "needs a secret_file"),
                               ({**self.membership("a"), "lease": "1s"}, "from 2s"),
                               ({**self.membership("a"), "cert": "a.pem"}, "both cert and key")):
            a.configure(cluster=section)
            self.assertIn(cause, a.launch().wait(2).log)
