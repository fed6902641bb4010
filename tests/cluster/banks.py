"""Feeds of a cluster under the bank workload, and what their sinks must hold."""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.cluster.site import numbers, site_store
from tests.harness import lake
from tests.harness.program import wait_until
from tests.harness.sink import Sink, parse_time, time_of_name
from tests.lake.bank import ACCOUNTS, BANK, TRANSFER
from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY


class Shard:
    def __init__(self, test, name, rate=20):
        self.name, self.database = name, test.new_database()
        self.database.script(BANK.replace(", 80)", ", 1)"))
        script = test.new_file("transfer.sql", TRANSFER)
        self.load = test.spawn(test.cluster.programs / "pgbench", "-n", f"-R{rate}", "-T7200", "-f", script,
                               self.database.url)

    def close(self):
        self.load.discard()
        wait_until(lambda: not self.database.value(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench' "
            "AND datname = current_database()"), "the last transfer is over")


def urls_of(shards):
    return {shard.name: shard.database.url for shard in shards}


def audit(test, folder, shards):
    """Every version of every account is there once, and each RESOLVED has whole transfers."""
    sink = Sink(folder).compare(urls_of(shards))
    versions = {}
    for row in sink.of("account"):
        account = row.fields["after"]
        key = row.source, account["id"]
        # A first scan that has moved goes on at a new snapshot, and gives some rows again as they are.
        is_scanned_again = (row.time < sink.resolved[0] and row.time[1] == 2 and
                            account["version"] == versions.get(key))
        if not is_scanned_again:
            test.assertEqual(account["version"], versions.get(key, account["version"] - 1) + 1, row)
        versions[key] = account["version"]
    for _, tables in sink.states():
        for shard in shards:
            accounts = tables[shard.name, "account"].keyed.values()
            test.assertEqual((len(accounts), sum(account["balance"] for account in accounts)), (ACCOUNTS, 0))
    return sink


class FileFeed:
    """To a prefix of its own."""

    flags = ["--with=partition_format=flat"]

    def __init__(self, test, node, name, shards, *flags):
        self.test, self.name, self.shards, self.store = test, name, shards, site_store()
        self.prefix = f"feeds/{next(numbers)}"
        self.uri = f"s3://lake/{self.prefix}?endpoint={self.store.endpoint}"
        self.newest = f"{self.prefix}/0"
        self.seen = []
        node.create_feed(name, urls_of(shards), self.uri, *self.flags, *flags)

    def unread(self):
        listing = self.store.client.list_objects_v2(Bucket="lake", Prefix=f"{self.prefix}/",
                                                    StartAfter=self.newest)
        return [each["Key"] for each in listing.get("Contents", ())]

    def complete_ns(self):
        """It reads on from the last RESOLVED, as a consumer would. One listing alone is not atomic."""
        if resolved := [key for key in self.unread() if key.endswith(".RESOLVED")]:
            self.seen += [key for key in self.unread() if key <= resolved[-1]]
            self.newest = self.seen[-1]
        return time_of_name(self.newest.rsplit("/", 1)[1][:33])[0] if self.seen else 0

    def await_progress(self):
        now = time.time_ns()
        wait_until(lambda: self.complete_ns() > now or time.sleep(0.1), f"the feed {self.name} has caught up")

    def download(self):
        """Once its shards are closed. No file has come behind a RESOLVED that a reader had passed."""
        self.await_progress()
        keys = [f"{self.prefix}/{name}" for name in self.store.names(self.prefix)]
        self.test.assertEqual([key for key in keys if key <= self.newest], self.seen)
        folder = Path(tempfile.mkdtemp(dir=self.test.folder))
        for key in self.seen:
            name = key.rsplit("/", 1)[1]
            (folder / name).write_bytes(self.store.read(self.prefix, name))
        return folder

    def check(self):
        return audit(self.test, self.download(), self.shards)


class TableFeed(FileFeed):
    """Of one shard, as Iceberg tables."""

    flags = ["--with=format=iceberg", "--with=snapshot_interval=2s"]

    def complete_ns(self):
        try:
            return parse_time(json.loads(self.store.read(self.prefix, "cut.json"))["resolved"])[0]
        except self.store.client.exceptions.NoSuchKey:
            return 0

    def check(self):
        """The cut moves only with a table, so one more change follows the last transfer."""
        database, now = self.shards[0].database, time.time_ns()
        wait_until(lambda: self.complete_ns() > now or database.query("UPDATE account SET story = story "
                   "WHERE id = 1") or time.sleep(0.5), "the tables have all")
        login = lake.s3_properties(self.store.endpoint, ACCESS_KEY, SECRET_KEY)
        tables = {name: lake.table_rows(lake.InBucket(f"s3://lake/{self.prefix}/public/{name}", login))
                  for name in ("account", "transfer")}
        accounts = sorted((row["id"], row["version"], row["balance"]) for row in tables["account"])
        self.test.assertEqual(accounts,
                              database.query("SELECT id, version, balance FROM account ORDER BY id"))
        self.test.assertEqual(Counter(row["amount"] for row in tables["transfer"]),
                              Counter(amount for amount, in database.query("SELECT amount FROM transfer")))
