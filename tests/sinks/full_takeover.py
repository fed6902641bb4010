"""Many takeovers of a feed to files, and those that take long. TIDEMARK_ROUNDS sets how many."""

import os
import threading

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, parse_time
from tests.lake.bank import rounds
from tests.network.appliance import Appliance
from tests.sinks.bucket import NOW, SharedBucket
from tests.sinks.etcd import OneMemberTest, put
from tests.sinks.machines import WAITING, FileTakeovers


class DeletingReader(threading.Thread):
    """Moves the bucket's files into a folder. One that comes again must have the same bytes."""

    def __init__(self, test):
        super().__init__()
        self.server, self.prefix, self.folder = test.server, test.prefix, test.sink
        self.last = ""
        self.faults = []
        self.must_stop = threading.Event()
        test.addCleanup(self.stop)
        self.start()

    def poll(self):
        greatest = max(self.server.names(self.prefix), default="")
        for name in (name for name in self.server.names(self.prefix) if name <= greatest):
            contents, path = self.server.read(self.prefix, name), self.folder / name
            if name > self.last:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents)
                self.last = name
            elif not path.exists() or path.read_bytes() != contents:
                self.faults.append(name)
            self.server.delete(self.prefix, name)

    def run(self):
        while not self.must_stop.wait(0.02):
            self.poll()

    def stop(self):
        self.must_stop.set()
        self.join()


class ManyFaultsTest(FileTakeovers, SharedBucket, DatabaseTest):
    flags = ("--with=min_checkpoint_frequency=200ms", "--with=resolved=200ms")

    def names(self):
        return [self.reader.last] if self.reader.last.endswith(".RESOLVED") else []

    def complete_ns(self):
        self.newest_ns = max(self.newest_ns, super().complete_ns())
        return self.newest_ns

    def download(self):
        self.reader.stop()
        self.reader.poll()
        return self.sink

    def test_with_a_reader_that_deletes(self):
        self.newest_ns = 0
        self.reader = DeletingReader(self)
        self.open_bank()
        self.suffer(rounds(30))
        sink = self.check_bank()
        self.assertEqual(self.reader.faults, [])
        print(f"\n{rounds(30)} faults, {len(sink.rows)} rows", flush=True)


class LongTakeoversTest(FileTakeovers, SharedBucket, DatabaseTest):
    def test_in_a_scan_and_in_a_transaction_of_many_spools(self):
        self.flags = (*FAST, "--with=spool_size=2MiB", "--with=file_size=1100KiB")
        self.database.query("""CREATE TABLE item (id int PRIMARY KEY, note text);
            INSERT INTO item SELECT n, repeat(md5(n::text), 10) FROM generate_series(1, 60000) n""")
        for sql in ("SELECT", "UPDATE item SET note = upper(note)"):
            self.database.query(sql)
            for _ in range(3):
                machine = self.machine()
                machine.start().wait_until(
                    lambda: sum(name.endswith(".ndjson") for name in machine.proxy.published) >= 2,
                    "it goes on")
                machine.feed.kill()
            self.machine().catch_up()
        sink = Sink(self.download()).compare({None: self.database.url})
        self.assertEqual(sum(row.fields["after"]["note"].isupper() for row in sink.rows), 60000)
        self.assertEqual(self.server.open_uploads(self.prefix), [])

    def test_a_feed_moves_between_appliances_and_the_first_leaves_its_slot_alone(self):
        def catch_up(appliance):
            self.database.query("INSERT INTO item VALUES (DEFAULT)")
            now = self.database.now_ns(), 0
            appliance.wait_until(
                lambda: parse_time(appliance.feed("shop")["delivery"]["resolved"] or "0.0000000000") > now,
                "it has delivered up to now")

        def start(name):
            self.folder = home / name
            os.mkdir(self.folder)
            appliance = Appliance(self).start(env=self.environment())
            appliance.join("key", {"eu": self.database.url})
            appliance.create_feed("shop", ["eu"], self.uri())
            return appliance
        self.database.query("CREATE TABLE item (id serial PRIMARY KEY)")
        home = self.folder
        first = start("first")
        catch_up(first)
        second = start("second")
        self.assertIn(WAITING, second.feed("shop")["error"])
        first.command("feed", "pause", "shop")
        catch_up(second)
        second.command("feed", "pause", "shop")
        first.command("feed", "cancel", "shop")
        first.wait_until(lambda: not first.feed("shop")["releasing"], "it has asked the bucket")
        second.command("feed", "rescan", "shop", "--table=item")
        catch_up(second)
        second.command("feed", "cancel", "shop")
        second.wait_until(lambda: not self.database.holdings(), "the source is released")
        Sink(self.download()).compare({"eu": self.database.url})


class EtcdTakeoverTest(SharedBucket, OneMemberTest):
    def test_a_standby_goes_by_the_head_alone(self):
        def start(name, *flags):
            self.state = self.folder / name
            return self.feed(self.etcd.url(), *FAST, *flags)

        def write_until_published(feed):
            count = len(self.names())
            feed.wait_until(lambda: self.etcd.write(put("/app/a", "b")) and len(self.names()) > count + 6,
                            "it has published")
        since = self.etcd.write(put("/app/colour", "blue"))
        start("old", *NOW).wait()
        old = start("old")
        write_until_published(old)
        new = start("new")
        new.wait_until(lambda: WAITING in new.log, "it stands by")
        with old.frozen():
            new.wait_until(lambda: "took the feed over" in new.log, "it has taken over")
            write_until_published(new)
        self.assertIn("was taken over by", old.wait(1).log)
        new.stop()
        start("last", *NOW).wait()
        self.sink = self.download()
        self.check(since=since)
