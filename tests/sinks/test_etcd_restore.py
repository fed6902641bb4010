"""etcd goes back in time under its own id, and is written past the feed. Or the sink goes back."""

import shutil
import signal
import threading

from tests.harness.program import FAST
from tests.harness.sink import Sink, published_files
from tests.sinks.etcd import OneMemberTest, delete, delete_prefix, put
from tests.sinks.tap import Tap

DIFFERS = "are not those that the feed has read"


class RestoreTest(OneMemberTest):
    def overtake(self, key="/app/beat"):
        for _ in range(5):
            self.etcd.write(put(key, "alive"))

    def save_and_go_on(self):
        self.etcd.write(put("/app/colour", "blue"))
        snapshot = self.etcd.save()
        self.etcd.write(put("/app/colour", "red"))
        return snapshot

    def test_while_the_feed_is_stopped(self):
        self.catch_up()
        snapshot = self.save_and_go_on()
        self.catch_up()
        self.etcd.restore(snapshot)
        self.overtake()
        self.expect_gap(DIFFERS)

    def test_while_the_feed_runs(self):
        feed = self.start_feed(*FAST)
        snapshot = self.save_and_go_on()
        self.wait_for_feed(feed)
        feed.child.send_signal(signal.SIGSTOP)
        self.etcd.restore(snapshot)
        self.overtake()
        feed.child.send_signal(signal.SIGCONT)
        self.assertIn(DIFFERS, feed.wait(1).log)
        self.expect_gap(DIFFERS)

    def test_after_only_a_scan_and_without_one(self):
        snapshot = self.save_and_go_on()
        sinks = {scan: self.folder / f"lake-{scan}" for scan in ("yes", "no")}
        for scan, self.sink in sinks.items():
            self.catch_up("--with", f"initial_scan={scan}")
        self.etcd.restore(snapshot)
        self.overtake()
        for self.sink in sinks.values():
            self.expect_gap(DIFFERS)

    def test_in_the_middle_of_a_scan(self):
        self.etcd.write(put("/fill/0000900+", "old"))
        self.interrupt_scan()
        self.etcd.restore()
        self.etcd.write(put("/fill/0000900+", "new"))
        self.fill(3000, "v" * 300)
        self.etcd.write(put("/fill/0001500+", "x" * 200000), put("/fill/0000700+", b"\xff"))
        self.expect_gap(DIFFERS)

    def test_with_a_prefix_that_has_been_idle(self):
        url = self.etcd.url("/app/")
        self.catch_up(url=url)
        snapshot = self.save_and_go_on()
        self.overtake("/other")
        self.catch_up(url=url)
        self.etcd.restore(snapshot)
        self.overtake("/other")
        self.overtake("/other")
        self.expect_gap(DIFFERS, url, "/app/")

    def test_a_cluster_built_again_with_the_same_last_writes(self):
        def build(*operations):
            self.etcd.call("lease/grant", TTL=1000, ID=7)
            self.etcd.write(put("spare", ""), put("extra", ""))
            self.etcd.write(*operations)
            self.overtake()
        build(put("a", "1"), delete("spare"))
        self.catch_up()
        others = [(put("a", "2"), delete("spare")), (put("a", "1"), delete("extra")),
                  (put("a", "1", 7), delete("spare"))]
        for number, operations in enumerate(others):
            with self.subTest(operations):
                self.etcd.restore()
                build(*operations)
                self.sink = shutil.copytree(self.folder / "lake", self.folder / f"lake{number}")
                (self.sink / ".tidemark/moved").touch()
                self.assertIn(DIFFERS, self.catch_up(status=1).log)

    def test_a_gap_stands_when_its_cause_has_passed(self):
        early = self.save_and_go_on()
        late = self.etcd.save()
        self.catch_up()
        self.etcd.restore(early)
        self.assertIn("is at revision 2", self.catch_up(status=1).log)
        self.etcd.restore(late)
        self.expect_gap("is at revision 2")

    def test_a_rescan_that_is_the_first_to_meet_it_reads_no_log(self):
        snapshot = self.save_and_go_on()
        self.catch_up()
        self.etcd.restore(snapshot)
        self.overtake()
        self.catch_up("--rescan")
        self.catch_up()
        self.assertCountEqual([row.fields["key"] for row in self.check().rows],
                              [["/app/colour"], None, ["/app/beat"], ["/app/colour"]])

    def test_a_restore_that_lost_nothing_of_the_feed_is_no_gap(self):
        self.catch_up()
        self.etcd.write(put("a", "1"), put("b", "1"))
        self.etcd.write(delete("a"))
        self.catch_up()
        snapshot = self.etcd.save()
        self.etcd.write(put("never", "read"))
        self.etcd.restore(snapshot)
        self.overtake()
        self.catch_up()
        self.check(since=1)

    def test_a_wrong_url_is_no_gap(self):
        self.catch_up()
        self.assertIn("another prefix", self.catch_up(url=self.etcd.url("/app/"), status=1).log)
        self.catch_up()

    def test_keys_that_come_and_go_keep_their_sum(self):
        self.catch_up()
        for turn in range(4):
            self.fill(2000, "v", f"/{turn}/")
            self.etcd.write(delete_prefix(f"/{turn}/0000"), put(f"/{turn}/0001000", "w"))
            self.etcd.write(put(f"/{turn}/0000001", "again"))
        self.catch_up()
        self.etcd.compact(self.etcd.revision())
        self.assertNotIn("warning", self.catch_up().log)
        self.check()

    def test_in_the_middle_of_a_revision(self):
        """The sink has a part of a range delete, which the restored cluster never ran."""
        self.fill(1000, "", "/" + "k" * 6000)
        snapshot = self.etcd.save()
        self.catch_up()
        self.etcd.write(delete_prefix("/k"))
        self.crash_after_a_fragment()
        self.etcd.restore(snapshot)
        self.overtake()
        self.expect_gap(DIFFERS)


class LostDeleteTest(OneMemberTest):
    def test_a_delete_that_a_compaction_took_from_the_watch(self):
        """No test can time a compaction into that moment. So the tap moves the deleted key out of the prefix,
        which to the source is the same, and compacts before the revision arrives."""
        self.etcd.write(put("/app/doomed", "1"))
        armed = threading.Event()

        def lose(data):
            if armed.is_set() and b"/app/doomed" in data:
                armed.clear()
                self.etcd.compact(self.etcd.revision())
                return data.replace(b"/app/doomed", b"/xxx/doomed")
            return data
        tap = Tap(self, self.etcd.members[0].port, lose)
        feed = self.start_feed(*FAST, url=f"etcd://{tap.address}/app/")
        self.wait_for_feed(feed)
        self.etcd.write(put("/app/watched", "1"))
        self.wait_for_feed(feed)
        armed.set()
        self.etcd.write(delete("/app/doomed"), put("/app/kept", "1"))
        self.assertIn(DIFFERS, feed.wait(1).log)
        self.expect_gap(DIFFERS, self.etcd.url("/app/"), "/app/")


class CopiedSinkTest(OneMemberTest):
    def setUp(self):
        super().setUp()
        self.etcd.write(put("a", "1"))
        self.catch_up()
        self.copy = shutil.copytree(self.sink, self.folder / "copy")

    def put_back(self):
        shutil.rmtree(self.sink)
        self.copy.rename(self.sink)
        log = self.catch_up(status=1).log
        self.assertIn("--rescan", log)
        self.assertIn(".tidemark/moved", log)

    def paths(self):
        return {str(path.relative_to(self.sink)) for path in published_files(self.sink)}

    def test_a_restored_sink_is_rescanned_after_all_that_readers_saw(self):
        for value in "234":
            self.etcd.write(put("a", value), put(value, ""))
            self.catch_up()
        seen, newest = max(self.paths()), max(row.time for row in Sink(self.sink).rows)
        self.put_back()
        old = self.paths()
        self.catch_up("--rescan")
        self.assertGreater(min(self.paths() - old), seen)
        self.assertGreater(min(row.time for row in self.check().rows[1:]), newest)
        self.tidemark("verify", "--sink", self.sink)

    def test_one_that_is_put_back_under_the_feed_cannot_be_called_moved(self):
        feed = self.start_feed(*FAST)
        self.etcd.write(put("a", "2"))
        self.wait_for_feed(feed)
        with feed.frozen():
            for path in self.copy.glob(".tidemark/[cp]*"):
                path.rename(self.sink / ".tidemark" / path.name)
        self.assertIn("put back", feed.wait(1).log)
        (self.sink / ".tidemark/moved").touch()
        self.assertIn("--rescan", self.catch_up(status=1).log)
        self.catch_up("--rescan")
        self.check()

    def test_a_sink_that_was_only_moved_goes_on(self):
        self.put_back()
        (self.sink / ".tidemark/moved").touch()
        for value in "23":
            self.etcd.write(put("a", value))
            self.catch_up()
        self.check(since=2)
