"""A feed that is spread over parts on one `serve`, with a bank in each of its shards."""

import contextlib
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from tests.feed.generated import failure_line
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.sink import NAME, Sink, time_of_name
from tests.lake.bank import ACCOUNTS, BANK, TRANSFER
from tests.network.appliance import Appliance
from tests.sinks.bucket import SharedBucket
from tests.sinks.s3_proxy import Proxy

# The small spool keeps a slow server from falling ever further behind.
PACE = {"min_checkpoint_frequency": "800ms", "resolved": "300ms", "spool_size": "512KiB"}


def sources_by_part(feed):
    return [part["sources"] for part in feed.get("parts", ())]


class Host:
    """An appliance with a relay, a folder and a way to the server of its own."""

    def __init__(self, test):
        self.test = test
        self.folder = Path(tempfile.mkdtemp(dir=test.folder))
        self.proxy = Proxy(test, test.server.port)
        self.uri = f"s3://lake/{test.prefix}?endpoint={self.proxy.endpoint}"
        self.appliance = Appliance(test, folder=self.folder, appliance={"cores": 1}, feeds=PACE)
        self.start()
        self.relay = self.appliance.join("all", test.urls)

    def start(self):
        self.process = self.appliance.start(env=self.test.environment()).process
        self.control = connect(self.test, self.process, self.appliance.control)

    def feed(self, *words, status=0):
        return self.appliance.command("feed", *words, status=status)

    def create(self, *flags, sources=None, status=0):
        return self.feed("create", "bank", *(f"--source={name}" for name in sources or self.test.urls),
                         "--sink", self.uri, *flags, status=status)

    def refusal(self, *words):
        return failure_line(self.feed(*words, status=1))

    def tables(self):
        return self.control.ask("feed.tables", name="bank")

    def show(self):
        return self.control.feed("bank")

    def wait_until(self, condition, what):
        def holds():
            return condition() or time.sleep(0.08)
        try:
            return self.process.wait_until(holds, what)
        except AssertionError as failure:
            failure.add_note(self.process.log)
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                failure.add_note(json.dumps(self.show(), indent=1))
            raise

    def await_feed(self, condition, what):
        return self.wait_until(lambda: condition(feed := self.show()) and feed, what)

    def await_state(self, state):
        return self.await_feed(lambda feed: feed["state"] == state and not feed["settling"], f"it is {state}")

    def await_current(self):
        now = time.time_ns()

        def is_current(feed):
            assert feed["state"] == "running", feed["error"]
            return not feed["settling"] and int((feed["sink_complete"] or "0").split(".")[0]) > now
        return self.await_feed(is_current, "it is resolved up to now")

    def restart(self, wipes):
        if self.process.child.poll() is None:
            self.process.kill()
        if wipes:
            shutil.rmtree(self.appliance.state / "spool", ignore_errors=True)
        self.start()

    def jobs(self):
        return sorted(path.name for path in (self.appliance.state / "feeds").glob("*.json"))


class SpreadTest(SharedBucket, DatabaseTest):
    shard_names = ("a", "b", "c", "d")
    settings = {"max_replication_slots": 32, "max_wal_senders": 32}

    def setUp(self):
        super().setUp()
        self.shards = {name: self.new_database() if index else self.database
                       for index, name in enumerate(self.shard_names)}
        self.urls = {name: database.url for name, database in self.shards.items()}
        for database in self.shards.values():
            database.script(BANK.replace(", 80)", ", 1)"))
        self.loads = []
        self.chance = random.Random(18)
        self.arrivals = []
        self.host = self.new_host()

    def new_host(self):
        host = Host(self)
        host.proxy.published = self.arrivals
        return host

    def start_load(self):
        (self.folder / "transfer.sql").write_text(TRANSFER)
        self.loads = [self.spawn(self.cluster.programs / "pgbench", "-n", "-R10", "-T3600", "-f",
                                 self.folder / "transfer.sql", url) for url in self.urls.values()]

    def transfer(self, *names):
        for name in names or self.shards:
            self.shards[name].query("UPDATE account SET version = version + 1 WHERE id IN (1, 2)")

    def source_flags(self):
        return [f"--source={name}={url}" for name, url in self.urls.items()]

    def holdings(self):
        return {name: held for name, database in self.shards.items() if (held := database.holdings())}

    def nodes_in_names(self):
        return {int(node) for name in self.names() if (node := NAME.fullmatch(name.split("/")[1])["node"])}

    def resolved_ns(self):
        return max((time_of_name(name.split("/")[1][:33])[0] for name in self.names()
                    if name.endswith(".RESOLVED")), default=0)

    def check_arrivals(self):
        """No file is new once a later RESOLVED is there."""
        seen, resolved = set(), ""
        for name in self.arrivals:
            self.assertTrue(name in seen or name > resolved, f"{name} came after {resolved}")
            seen.add(name)
            resolved = max(resolved, name) if name.endswith(".RESOLVED") else resolved

    def check_bank(self, host=None, sources=None, rescanned=(), died_in_scan=False):
        """Every version of every account is there once, and each RESOLVED has whole transfers."""
        for load in self.loads:
            load.discard()
        if host is not None:
            host.await_current()
            host.feed("pause", "bank")
        sink = Sink(self.download()).compare({name: self.urls[name] for name in sources or self.urls})
        since, versions = (0, 0), {}
        if died_in_scan:  # a scan that is resumed may empty a table, and give rows again
            since, tables = next(sink.states())
            versions = {(source, account["id"]): account["version"] for source in self.urls
                        for account in tables[source, "account"].keyed.values()}
        self.assertEqual({row.source for row in sink.rows if "truncate" in row.fields and
                          (row.time > since or "gap" in row.fields)}, set(rescanned))
        for row in sink.of("account"):
            if row.source not in rescanned and row.time > since:
                account = row.fields["after"]
                expected = versions.get((row.source, account["id"]), account["version"] - 1) + 1
                self.assertEqual(account["version"], expected, row)
                versions[row.source, account["id"]] = expected
        for _, tables in sink.states():
            for accounts in (tables[key].keyed.values() for key in tables if key[1] == "account"):
                self.assertEqual((len(accounts), sum(each["balance"] for each in accounts)), (ACCOUNTS, 0))
        self.check_arrivals()
        return sink

    def die_at_a_write(self, host, action, count):
        """The appliance is killed at that write to the bucket, which may or may not arrive."""
        left, arrives = [count], self.chance.random() < 0.5

        def rule(request):
            left[0] -= request.command != "GET" and request.command != "HEAD"
            if left[0] > 0:
                return request.forward()
            host.proxy.heal()
            host.process.child.kill()
            return request.forward() if arrives else None
        host.proxy.rule = rule
        action()
        host.process.wait(-9)

    def suffer(self, rounds):
        """Kills with and without the spools, half of them while the feed is regrouped."""
        host, nodes = self.host, 3
        for number in range(rounds):
            def regroup():
                try:
                    host.control.ask("feed.alter", name="bank", options=[f"nodes={nodes}"])
                except (OSError, ValueError):
                    pass  # it died first
            if number % 2 == 0:
                nodes = self.chance.choice([count for count in (1, 2, 3, 4) if count != nodes])
            action = regroup if number % 2 == 0 else lambda: None
            self.die_at_a_write(host, action, self.chance.randint(1, 30))
            host.restart(wipes=self.chance.random() < 0.6)
            if number % 3 != 1:
                host.await_current()
