"""Three etcd members that fail under load, and etcd beside PostgreSQL and behind a relay."""

import os
import random
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over, wait_until
from tests.harness.sink import Sink
from tests.network.appliance import Appliance
from tests.sinks.etcd import Etcd, EtcdTest, Refusal, delete, delete_prefix, put

ROUNDS = 10 if os.environ.get("TIDEMARK_LONG") else 2


class Load(threading.Thread):
    """Transactions, range deletes and short leases, in and outside /app/."""

    def __init__(self, etcd):
        super().__init__()
        self.etcd, self.random, self.writes, self.stopping = etcd, random.Random(7), 0, False

    def run(self):
        while not self.stopping:
            with suppress(Refusal):
                self.write_something()
                self.writes += 1
            time.sleep(0.005)

    def write_something(self):
        group = f"/{self.random.choice(['app', 'app', 'other'])}/{self.random.randrange(8)}/"
        keys = [f"{group}{number}" for number in self.random.sample(range(200), self.random.randint(1, 30))]
        draw = self.random.random()
        if draw < 0.1:
            self.etcd.write(delete_prefix(group))
        elif draw < 0.2:
            lease = self.etcd.call("lease/grant", TTL=1)["ID"]
            self.etcd.write(*(put(f"/app/leased/{self.writes}/{n}", "brief", lease) for n in range(3)))
        else:
            value = b"\xff" if draw < 0.25 else str(draw) * 20
            self.etcd.write(*(put(key, value) for key in keys[::2]), *map(delete, keys[1::4]))

    def go_on(self, writes=20):
        goal = self.writes + writes
        wait_until(lambda: self.writes >= goal, "more is written")


@contextmanager
def load_on(etcd):
    load = Load(etcd)
    load.start()
    try:
        yield load
    finally:
        load.stopping = True
        load.join()
    wait_until(lambda: not etcd.contents("/app/leased/"), "every lease has expired")


class ClusterTest(EtcdTest):
    def test_the_leader_and_tidemark_are_killed(self):
        self.etcd = Etcd(self, 3).start()
        since = self.etcd.write(*(put(f"/app/0/{number}", "first") for number in range(100)))
        flags = (*FAST, *spread_over(3), "--with", "file_size=16KiB")
        self.catch_up(*flags, url=self.etcd.url("/app/"))
        with load_on(self.etcd) as load:
            for _ in range(ROUNDS):
                leader = self.etcd.leader()
                feed = self.start_feed(*flags, url=self.etcd.url("/app/", first=leader))
                self.wait_for_feed(feed)
                leader.process.kill()
                self.etcd.leader()
                load.go_on()
                self.wait_for_feed(feed)
                self.assertIn(f"etcd at {leader.address}", feed.log)
                for _ in range(3):
                    load.go_on(random.randrange(1, 20))
                    feed.kill()
                    feed = self.start_feed(*flags, url=self.etcd.url("/app/", first=leader))
                    self.wait_for_feed(feed)
                feed.kill()
                leader.start(*self.etcd.flags)
                leader.process.wait_until(leader.has_leader, "it is back")
        self.catch_up(url=self.etcd.url("/app/"))
        sink = self.check("/app/", since)
        self.assertTrue(any(row.fields["after"] is None and "leased" in row.fields["key"][0]
                            for row in sink.rows))

    def test_a_member_that_was_replaced_is_no_gap(self):
        self.etcd = Etcd(self, 3).start("--strict-reconfig-check=false")
        self.catch_up()
        self.etcd.write(put("a", "1"), put("b", "1"))
        last = self.etcd.write(delete("a"))
        self.catch_up()
        self.etcd.compact(last)
        member = next(member for member in self.etcd.members[1:] if member is not self.etcd.leader())
        identity = member.status()["header"]["member_id"]
        member.process.kill()
        shutil.rmtree(member.data)
        self.etcd.call("cluster/member/remove", ID=identity)
        self.etcd.call("cluster/member/add", peerURLs=[member.peer_url])
        member.start(*self.etcd.flags, "--initial-cluster-state=existing")
        member.process.wait_until(member.has_leader, "it has joined")
        self.etcd.write(put("c", "1"))
        self.catch_up(url=self.etcd.url(first=member))
        self.assertEqual(len(self.check().rows), 4)

    def test_a_member_without_a_majority_is_not_trusted(self):
        self.etcd = Etcd(self, 3).start()
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        for member in self.etcd.members[1:]:
            member.process.kill()
        feed.wait_until(lambda: "no leader" in feed.log and "no member" in feed.log, "it gives up on them")
        self.etcd.members[1].start(*self.etcd.flags)
        self.etcd.leader()
        self.wait_for_feed(feed)
        self.etcd.write(put("a", "1"))
        self.wait_for_feed(feed)
        feed.stop()
        self.check(since=1)


class CompanyTest(EtcdTest, DatabaseTest):
    def test_with_postgresql_through_a_relay(self):
        self.etcd = Etcd(self).start()
        self.etcd.add_reader("feed", "a-password-of-etcd")
        self.etcd.require_users()
        since = self.etcd.write(put("/app/first", "1"))
        self.database.query("CREATE TABLE kv (id serial PRIMARY KEY); INSERT INTO kv DEFAULT VALUES")
        urls = {"config": self.etcd.url("/app/", "feed:a-password-of-etcd@"), "shop": self.database.url}
        appliance = Appliance(self).start()
        key = appliance.create_key("both", *urls)
        relay = appliance.start_relay(key, urls)
        appliance.create_feed("all", urls, self.sink)
        self.wait_for_feed(appliance.process)
        for number in range(40):
            self.etcd.write(put(f"/app/{number % 7}", "x"), delete(f"/app/{(number + 3) % 7}"))
            self.database.query("INSERT INTO kv DEFAULT VALUES")
            if number == 20:
                relay.kill()
                relay = appliance.start_relay(key, urls)
        self.wait_for_feed(appliance.process)
        self.check("/app/", since, "config")
        appliance.command("feed", "rescan", "all")
        appliance.wait_until(lambda: any("truncate" in row.fields and row.source == "config"
                                         for row in Sink(self.sink).rows), "it is scanned again")
        self.wait_for_feed(appliance.process)
        shown = [str(appliance.feed("all")), str(appliance.ask("status")), appliance.process.log, relay.log,
                 Path(f"/proc/{relay.child.pid}/cmdline").read_text()]
        self.assertNotIn("a-password", " ".join(shown))
        appliance.process.stop()
        self.check("/app/", source="config").compare({"shop": self.database.url})

        self.sink = self.folder / "by-run"
        self.tidemark("run", *(f"--source={name}={url}" for name, url in urls.items()), "--sink", self.sink,
                      "--until", "now")
        self.check("/app/", source="config").compare({"shop": self.database.url})
        self.tidemark("verify", "--sink", self.sink, "--source", f"shop={self.database.url}")
