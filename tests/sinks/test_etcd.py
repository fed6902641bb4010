"""One etcd member as a source: rows, scans, gaps and options."""

import json
import threading
import time

from tests.feed.test_memory import sanitized
from tests.harness.program import BUILD, FAST, PATIENCE_S, spread_over
from tests.harness.sink import Sink, published_files, resolved_times
from tests.sinks.etcd import Etcd, OneMemberTest, coded, delete, delete_prefix, put
from tests.sinks.tap import Tap

TEXTS = ["", "plain", "tab\tnew\nline\r\\N", "\\N", "nul\0", '"quoted"', "é€😀\U0010ffff"]
BINARIES = [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"text, then \x80"]


class RowTest(OneMemberTest):
    def test_the_fields_of_a_row(self):
        lease = 2**63 - 1
        self.etcd.call("lease/grant", TTL=1000, ID=lease)
        self.etcd.write(put("a", "1"))
        self.catch_up()
        self.etcd.write(put("a", "2", lease), put(b"\xff", b"\xfe"))
        self.etcd.write(delete(b"\xff"))
        self.catch_up()
        rows = sorted(self.check(since=2).rows, key=lambda row: row.time)
        self.assertEqual([(row.fields["key"], row.fields["after"]) for row in rows], [
            (["a"], {"key": "a", "value": "1", "create_revision": 2, "mod_revision": 2, "version": 1,
                     "lease": 0}),
            (["a"], {"key": "a", "value": "2", "create_revision": 2, "mod_revision": 3, "version": 2,
                     "lease": lease}),
            ([{"base64": "/w=="}], {"key_base64": "/w==", "value_base64": "/g==", "create_revision": 3,
                                    "mod_revision": 3, "version": 1, "lease": 0}),
            ([{"base64": "/w=="}], None)])
        self.assertIn("ok: 4 rows", self.tidemark("verify", "--sink", self.sink).output)
        shown = self.tidemark("cat", self.sink, "--table", "kv").output.splitlines()
        self.assertCountEqual([json.loads(line)["after"] for line in shown],
                              [row.fields["after"] for row in rows])

    def test_any_bytes_scanned_and_streamed(self):
        """Among the keys are the texts that a binary key could be mistaken for."""
        keys = [*TEXTS[1:], *BINARIES, "ÿ", coded(b"\xff"), '{"base64":"/w=="}', b"\0"]
        values = TEXTS + BINARIES

        def write(turn):
            return self.etcd.write(*(put(key, values[(place + turn) % len(values)])
                                     for place, key in enumerate(keys)))
        since = write(0)
        self.catch_up(*spread_over(2))
        for turn in range(1, 30, 3):
            write(turn)
            self.etcd.write(*map(delete, keys[turn % 4::4]))
        write(0)
        self.catch_up(*spread_over(2))
        self.assertEqual(len(self.check(since=since).tables()[None, "kv"].keyed), len(keys))
        self.tidemark("verify", "--sink", self.sink)

    def test_text_and_binary_values_by_turns_make_no_file_each(self):
        self.catch_up()
        for _ in range(3):
            self.etcd.write(*(put(f"k{n}", b"\xff" if n % 2 else "text") for n in range(500)))
        self.etcd.write(delete_prefix("k"))
        self.catch_up()
        self.assertLess(len({row.file for row in self.check(since=1).rows}), 10)

    def test_prefixes(self):
        keys = ["/app", "/app/", "/app/a", "/app0", "app/a", "a b", b"\xff", b"\xff\xff\1"]
        self.etcd.write(*(put(key, "old") for key in keys))
        cases = {"/app/": 2, "/app": 4, "/": 8, "?prefix=/": 4, "?prefix=a%20": 1, "?prefix=%ff": 2}
        for number, (rest, count) in enumerate(cases.items()):
            with self.subTest(rest):
                self.sink = self.folder / f"lake{number}"
                self.catch_up(url=self.etcd.url(rest))
                self.etcd.write(*(put(key, "new") for key in keys))
                self.catch_up(url=self.etcd.url(rest))
                self.assertEqual(len(Sink(self.sink).rows), 2 * count)
        self.sink = self.folder / "empty"
        self.assertIn("?prefix=TEXT", self.catch_up(url=self.etcd.url("/nothing")).log)

    def test_a_row_above_the_limit(self):
        self.etcd.write(put("scanned", "x" * 200000))
        self.assertIn("[scanned]", self.catch_up("--with", "max_row_size=100KiB", status=1).log)
        self.catch_up()
        self.etcd.write(put("small", "x"), put("streamed", "x" * 200000))
        self.assertIn("[streamed]", self.catch_up("--with", "max_row_size=100KiB", status=1).log)
        self.catch_up()
        self.check(since=2)


class LargeTest(OneMemberTest):
    def test_a_scan_resumes_at_its_revision(self):
        since = self.interrupt_scan()
        self.catch_up()
        self.assertEqual(len(self.check(since=since).rows), 3002 + 3)

    def test_a_scan_whose_revision_is_gone_starts_again(self):
        self.interrupt_scan()
        self.etcd.compact(self.etcd.revision())
        self.assertIn("starts again", self.catch_up("--with", "max_row_size=100KiB", status=1).log)
        self.catch_up()
        self.assertEqual(sum("truncate" in row.fields for row in self.check().rows), 1)

    def test_large_values_after_small_ones_do_not_make_a_large_page(self):
        self.fill(100, "small", "/a/")
        self.fill(70, "x" * 1000000, "/b/")
        feed = self.spawn("time", "-f", "peak %M", BUILD / "tidemark", "run", "--source", self.etcd.url(),
                          "--sink", self.sink, "--with", "initial_scan=only").wait()
        self.assertEqual(sum(path.read_bytes().count(b'"after"') for path in published_files(self.sink)), 170)
        if not sanitized():
            self.assertLess(int(feed.log.split("peak ")[1]), 150 * 1024)

    def test_a_crash_in_the_middle_of_a_revision(self):
        """Its deletes are several times what etcd sends at once, and only the first fragment gets through."""
        self.fill(1000, "", "/" + "k" * 6000)
        since = self.etcd.write(put("before", "it"))
        self.catch_up()
        self.etcd.write(delete_prefix("/k"), put("after", "it"))
        deletes = self.crash_after_a_fragment()
        self.assertLess(len(deletes), 1000)
        self.assertLess(resolved_times(self.sink)[-1], deletes[0].time)
        self.etcd.write(put("later", "still"))
        self.catch_up(*spread_over(3))
        self.check(since=since)


class GapTest(OneMemberTest):
    def test_compaction_at_the_resume_revision_loses_no_delete(self):
        for operations in ([delete("a")], [delete("a"), put("b", "2")]):
            with self.subTest(operations):
                self.sink = self.folder / f"lake{len(operations)}"
                self.etcd.write(put("a", "1"), put("b", "1"))
                self.catch_up()
                self.etcd.compact(self.etcd.write(*operations))
                self.expect_gap("compacted")

    def test_compaction_at_the_last_revision_of_the_feed_is_no_gap(self):
        self.etcd.write(put("a", "1"), put("b", "1"))
        self.catch_up()
        last = self.etcd.write(delete("a"))
        self.catch_up()
        self.etcd.write(delete("b"), put("c", "1"))
        self.etcd.compact(last)
        self.catch_up()
        self.assertEqual(len(self.check().rows), 5)

    def test_compaction_between_two_batches_of_a_backlog_loses_no_delete(self):
        """etcd serves a backlog by 1,000 revisions, 100 ms apart. If the compaction is late, all is read."""
        self.etcd.write(put("a", "1"))
        self.catch_up()
        for _ in range(998):
            self.etcd.write(put("b", "1"))
        self.etcd.write(put("end-of-batch", "1"))
        revision = self.etcd.write(delete("a"), put("b", "2"))

        def compact(data):
            if b"end-of-batch" in data:
                self.etcd.compact(revision)
            return data
        tap = Tap(self, self.etcd.members[0].port, compact)
        feed = self.start_feed("--until=now", url=f"etcd://{tap.address}")
        if feed.child.wait(PATIENCE_S) == 0:
            self.check()
        else:
            self.assertIn("compacted", feed.log)
            self.expect_gap("compacted")

    def test_an_idle_prefix_keeps_ahead_of_compaction(self):
        feed = self.start_feed(*FAST, url=self.etcd.url("/app/"))
        self.wait_for_feed(feed)
        self.etcd.write(put("other", "0"))
        self.wait_for_feed(feed)
        for _ in range(10):
            self.etcd.compact(self.etcd.write(put("other", "1")))
        self.wait_for_feed(feed)
        feed.kill()
        self.etcd.write(put("/app/a", "1"))
        self.catch_up(url=self.etcd.url("/app/"))
        self.assertEqual(len(self.check("/app/").rows), 1)

    def test_another_cluster(self):
        self.etcd.write(put("a", "1"))
        self.catch_up()
        self.etcd = Etcd(self).start()
        self.etcd.write(put("b", "1"))
        self.expect_gap("but the feed has read cluster")

    def test_the_same_cluster_made_anew(self):
        self.etcd.write(put("a", "1"))
        self.catch_up()
        self.etcd.restore()
        self.expect_gap("is at revision 1, but the feed has seen revision 2")

    def test_another_prefix(self):
        self.etcd.write(put("a", "1"), put("b", "1"))
        self.catch_up(url=self.etcd.url("?prefix=a"))
        self.expect_gap("another prefix", self.etcd.url("?prefix=b"), "b")

    def test_a_rescan_reads_a_whole_log_first(self):
        self.catch_up()
        self.etcd.write(put("a", "1"), put("b", "1"))
        self.etcd.write(delete("a"))
        self.catch_up("--rescan")
        self.assertEqual([row.fields["key"] for row in self.check().rows], [["a"], ["b"], ["a"], None, ["b"]])
        self.catch_up("--rescan-table", self.check().rows[0].topic)
        self.assertEqual([row.fields["key"] for row in self.check().rows[5:]], [None, ["b"]])


class OptionTest(OneMemberTest):
    def keys(self):
        return [row.fields["key"][0] for row in Sink(self.sink).rows]

    def test_no_scan_and_only_a_scan(self):
        self.etcd.write(put("old", "1"))
        self.catch_up("--with", "initial_scan=no")
        self.etcd.write(put("new", "1"))
        self.catch_up("--with", "initial_scan=no")
        self.assertEqual(self.keys(), ["new"])
        self.sink = self.folder / "export"
        self.start_feed("--with", "initial_scan=only").wait()
        self.check()
        self.etcd.members[0].process.kill()
        self.start_feed("--with", "initial_scan=only").wait()
        self.assertEqual(self.keys(), ["new", "old"])

    def test_a_stamp_is_a_lower_bound_and_resolved_is_complete(self):
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        committed = {}
        for number in range(100):
            self.etcd.write(put(str(number), ""))
            committed[str(number)] = time.time_ns()
            time.sleep(0.003)
        self.wait_for_feed(feed)
        feed.stop()
        sink = self.check(since=1)
        for row in sink.rows:
            self.assertLess(row.time[0], committed[row.fields["key"][0]])
        self.assertGreater(sink.resolved[-1][0], max(committed.values()))

    def test_a_cursor_and_an_end(self):
        self.assertIn("too old", self.catch_up("--with", "cursor=2020-01-01T00:00:00Z", status=1).log)
        for lead_s in (1, 10, 60):
            self.sink = self.folder / f"lake{lead_s}"
            cursor = time.time_ns() + lead_s * 10**9
            flags = ("--with", f"cursor={cursor}")
            self.start_feed("--until", "now", *flags).child.wait()
            self.etcd.write(put("before", "1"))
            self.start_feed("--until", "now", *flags).child.wait()
            if time.time_ns() < cursor:
                break
        time.sleep(max(0, cursor - time.time_ns()) / 1e9)
        self.etcd.write(put("after", "1"))
        end = time.time_ns()
        self.start_feed(*flags, "--with", f"end_time={end}").wait()
        self.etcd.write(put("late", "1"))
        self.start_feed(*flags, "--with", f"end_time={end}").wait()
        self.assertEqual(self.keys(), ["after"])
        self.assertGreaterEqual(resolved_times(self.sink)[-1], (end, 0))
        self.catch_up()
        self.assertEqual(self.keys(), ["after", "late"])

    def test_a_cursor_that_passes_while_a_tick_waits_for_its_answer(self):
        for lead_s in (2, 10, 60):
            self.sink = self.folder / f"lake{lead_s}"
            cursor = time.time_ns() + lead_s * 10**9
            flags = ("--with", f"cursor={cursor}")
            self.start_feed("--until", "now", *flags, url=self.etcd.url("/app/")).child.wait()
            if time.time_ns() < cursor:
                break
        written = threading.Event()

        def delay(data):
            if b"/app/" in data and time.time_ns() > cursor - 10**9 // 2 and not written.is_set():
                time.sleep(max(0, cursor - time.time_ns()) / 1e9)
                self.etcd.write(put("/app/after", "1"))
                written.set()
            return data
        tap = Tap(self, self.etcd.members[0].port, bytes, delay)
        feed = self.start_feed(*FAST, *flags, url=f"etcd://{tap.address}/app/")
        feed.wait_until(written.is_set, "the key is written")
        self.wait_for_feed(feed)
        self.assertEqual(self.keys(), ["/app/after"])

    def test_what_does_not_apply(self):
        self.assertIn("leave out --with diff", self.catch_up("--with", "diff", status=1).log)
        self.assertIn("cannot be excluded", self.catch_up("--exclude", "kv", status=1).log)
        self.assertIn("--table does not apply", self.catch_up("--table", "orders").log)
        self.assertIn("only a PostgreSQL or MySQL source",
                      self.tidemark("verify", "--sink", self.sink, "--source", self.etcd.url(), status=2).log)

    def test_drop_and_return(self):
        def run(*names, flags=(), status=0):
            sources = [f"--source={name}={self.etcd.url(f'?prefix={name}')}" for name in names]
            return self.tidemark("run", *sources, "--sink", self.sink, "--until=now", *flags, status=status)
        self.etcd.write(put("a1", ""), put("b1", ""))
        run("a", "b")
        self.tidemark("drop", "--sink", self.sink, "--source", f"b={self.etcd.url()}")
        self.etcd.write(delete("b1"), put("b2", ""))
        run("a")
        self.assertIn("--rescan", run("a", "b", status=1).log)
        run("a", "b", flags=["--rescan"])
        self.check("a", source="a")
        self.check("b", source="b")

    def test_a_sink_of_another_kind_of_source(self):
        self.catch_up(url="gen://?rows=1")
        self.assertIn("not etcd", self.catch_up(status=1).log)
        self.assertIn("not etcd",
                      self.tidemark("drop", "--sink", self.sink, "--source", self.etcd.url(), status=1).log)
