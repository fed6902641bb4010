"""Requests that fail, answers that are lost, and crashes in the middle of a delivery."""

import gzip
import re
import threading

from tests.feed.generated import rows_published
from tests.harness.control import connect
from tests.harness.program import FAST, PATIENCE_S, ProgramTest
from tests.harness.sink import Sink, published_files
from tests.sinks.bucket import ENDLESS, FEW, IN_PARTS, MANY, MANY_ROWS, NOW, SPOOLED, SharedBucket
from tests.sinks.s3_proxy import refusal


class FaultTest(SharedBucket, ProgramTest):
    def test_uploads_overlap_and_still_appear_in_order(self):
        # No data file may appear until two have sent their parts.
        others_are_up = threading.Event()

        def rule(request):
            if self.proxy.count("part") >= 2:
                others_are_up.set()
            if request.name.endswith(".ndjson") and request.kind in ("put", "complete"):
                others_are_up.wait(PATIENCE_S)
            return request.forward()
        self.spool_without_delivering()
        self.proxy.rule = rule
        self.feed(MANY, *IN_PARTS).wait()
        self.check_generated(MANY_ROWS)
        self.assertEqual(self.proxy.published, [name.split("/")[1] for name in self.names()])

    def spool_without_delivering(self):
        """The next run hands the feed to its bucket, with all these files."""
        self.proxy.rule = lambda request: self.proxy.hang() if request.command == "PUT" else request.forward()
        feed = self.feed(MANY, *IN_PARTS, SPOOLED)
        self.run_flags = ("--with=release=delivered",)
        feed.wait_until(lambda: sum(path.suffix == ".ndjson" for path in published_files(self.state)) >= 7,
                        "all is spooled")
        feed.kill()

    def test_each_kind_of_request_is_retried_after_each_kind_of_fault(self):
        def lose_answer(request):
            request.forward()

        def refuse(*how):
            return lambda request: refusal(*how)
        plans = {"list": [refuse(500, "InternalError")], "get": [refuse(503, "SlowDown")],
                 "begin": [lose_answer, refuse(503, "SlowDown"), refuse(400, "KMS.ThrottlingException")],
                 "part": [lose_answer, refuse(400, "RequestTimeout"), lambda request: self.proxy.hang()],
                 "complete": [lose_answer, refuse(200, "InternalError"), refuse(404, "NoSuchUpload")],
                 "put": [lose_answer, refuse(429, ""), refuse(403, "RequestTimeTooSkewed")]}
        struck = set()

        def rule(request):
            if not plans.get(request.kind) or (request.kind, request.name) in struck:
                return request.forward()
            struck.add((request.kind, request.name))
            return plans[request.kind].pop()(request)
        self.spool_without_delivering()
        self.proxy.rule = rule
        self.feed(MANY, *IN_PARTS, settings="&timeout_seconds=2").wait()
        self.check_generated(MANY_ROWS)
        self.assertFalse(any(plans.values()), plans)

    def test_a_file_larger_than_a_part_goes_up_whole_and_compressed_files_as_they_are(self):
        self.feed("gen://?rows=40000", *NOW).wait()
        self.assertEqual(self.proxy.count("part"), 2)
        self.check_generated(40000)
        self.prefix, self.state = f"{self.prefix}-gzip", self.folder / "other"
        self.feed(FEW, *NOW, "--with", "compression=gzip", "--with", "partition_format=flat").wait()
        name, = [name for name in self.names() if re.fullmatch(r"\d{33}-.*\.ndjson\.gz", name)]
        self.assertEqual(gzip.decompress(self.server.read(self.prefix, name)).count(b"\n"), 100)

    def test_bytes_that_change_on_the_way_are_sent_again(self):
        # First the server sees the damage by Content-MD5; then it is a server that does not look.
        damaged = []

        def rule(request):
            if request.kind == "put" and request.name.endswith(".ndjson") and len(damaged) < 2:
                request.body = request.body.replace(b'"id":1,', b'"id":2,')
                if damaged:
                    del request.headers["Content-MD5"]
                damaged.append(request.forward())
                return damaged[-1]
            return request.forward()
        self.proxy.rule = rule
        self.feed(FEW, *NOW).wait()
        self.assertEqual([answer.status for answer in damaged], [400, 200])
        self.check_generated(100)

    def test_an_etag_that_is_no_md5_has_the_object_read_back_unless_kms_explains_it(self):
        def rule(request):
            answer = request.forward()
            answer.headers["ETag"] = '"opaque"'
            if request.name.endswith(".RESOLVED"):
                answer.headers["x-amz-server-side-encryption"] = "aws:kms"
            return answer
        self.proxy.rule = rule
        self.feed(FEW, *NOW).wait()
        self.check_generated(100)
        read = [seen.name for seen in self.proxy.requests if seen.kind == "get"]
        self.assertEqual([name for name in read if name in self.proxy.published],
                         [name for name in self.proxy.published if name.endswith(".ndjson")])

    def test_a_server_without_conditional_writes_may_say_so_with_either_status(self):
        for status in 501, 400:
            self.prefix, self.state = f"{self.prefix}-{status}", self.folder / str(status)
            self.proxy.published.clear()
            self.proxy.rule = lambda request: (refusal(status, "NotImplemented")
                                               if "If-None-Match" in request.headers else request.forward())
            self.feed(FEW, *NOW).wait()
            self.check_generated(100)
            self.assertIn(".tidemark/feed", self.server.keys(self.prefix))

    def kill_between_upload_and_position(self):
        """Returns the name that is in the bucket and not recorded."""
        def rule(request):
            answer = request.forward()
            return self.proxy.hang() if request.kind == "put" and request.name.endswith(".ndjson") else answer
        self.proxy.rule = rule
        feed = self.feed(FEW, *NOW)
        feed.wait_until(lambda: any(name.endswith(".ndjson") for name in self.proxy.published),
                        "a file is up")
        feed.kill()
        self.proxy.heal()
        return self.proxy.published[-1]

    def test_a_file_that_was_uploaded_before_a_crash_is_not_uploaded_again(self):
        name = self.kill_between_upload_and_position()
        self.feed(FEW, *NOW).wait()
        self.check_generated(100)
        self.assertEqual(self.proxy.published.count(name), 1)

    def test_of_what_a_reader_has_deleted_only_the_last_name_can_come_again(self):
        name = self.kill_between_upload_and_position()
        before = list(self.proxy.published)
        for key in self.server.keys(self.prefix):
            self.server.delete(self.prefix, key)
        self.feed(FEW, *NOW).wait()
        self.assertEqual(self.proxy.published[:len(before) + 1], [*before, name])
        self.check_generated(100)

    def test_a_delivered_file_that_a_power_cut_brings_back_is_not_uploaded_again(self):
        self.feed(FEW, *NOW).wait()
        published = list(self.proxy.published)
        for name in self.names():
            (self.state / name).write_bytes(self.server.read(self.prefix, name))
            self.server.delete(self.prefix, name)
        self.feed(FEW, *NOW).wait()
        self.assertEqual((self.proxy.published, published_files(self.state)), (published, []))

    def test_a_full_spool_holds_the_source_and_a_stop_says_what_is_left(self):
        self.run_flags = (SPOOLED,)
        self.proxy.rule = lambda request: refusal(500, "") if request.command == "PUT" else request.forward()
        control = self.folder / "control"
        flags = (*FAST, "--with", "spool_size=256KiB", "--control", control)
        feed = self.feed(ENDLESS, *flags)
        client = connect(self, feed, control)
        rows_at_retry = {}

        def stands_still():
            view = client.ask("feed.show", name="default")
            retries = view["delivery"]["retries"]
            rows_at_retry[retries] = view["rows"]
            return (view["slowest_source"]["activity"] == "waiting for the sink" and
                    rows_at_retry.get(retries - 2) == view["rows"] > 0)
        feed.wait_until(stands_still, "its source stands still")
        self.assertRegex(feed.stop().log,
                         r"\d+ files? \(.*\) \w+ still in .*; the same command delivers them")
        spooled = len(Sink(self.state).rows)
        self.proxy.heal()
        feed = self.feed(ENDLESS, *flags)
        client = connect(self, feed, control)
        feed.wait_until(lambda: client.ask("feed.show", name="default")["rows"] > 0, "it goes on")
        self.check_generated(spooled + rows_published(feed.stop()), was_stopped=True)

    def test_a_stop_delivers_what_is_spooled(self):
        feed = self.feed(ENDLESS, *FAST)
        feed.wait_until(lambda: len(self.proxy.published) > 4, "it delivers")
        self.check_generated(rows_published(feed.stop()), was_stopped=True)
