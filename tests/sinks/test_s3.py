"""Feeds to a real S3 server. They are one module since that server is slow to start."""

import gzip
import itertools
import re
import shutil
import signal
import ssl
import stat
import subprocess
import threading
import unittest

from tests.feed.generated import LONG, failure_line, rows_published
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, PATIENCE_S, ProgramTest
from tests.harness.sink import Sink, database_contents, parse_time, published_files, time_of_name
from tests.network.appliance import Appliance, free_ports
from tests.reader.samples import current_rows
from tests.sinks.bucket import BucketMixin, PollingReader
from tests.sinks.s3_proxy import Answer, Proxy, refusal
from tests.sinks.seaweed import ACCESS_KEY, READ_ONLY_KEY, SECRET_KEY, Seaweed

FEW = "gen://?rows=100"
MANY_ROWS = 32000  # in seven files that can go up in parts
MANY = f"gen://?rows={MANY_ROWS}"
IN_PARTS = ("--with", "file_size=1100KiB", "--until", "now")
ENDLESS = "gen://?rows=100000000&rate=2000"
NOW = ("--until", "now")


def setUpModule():
    BucketMixin.server = Seaweed()
    unittest.addModuleCleanup(BucketMixin.server.remove)
    BucketMixin.server.start()


class DatabaseToBucketTest(BucketMixin, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query('''CREATE TABLE item (id int PRIMARY KEY, note text);
            INSERT INTO item SELECT n, repeat('x', 20000) FROM generate_series(1, 100) n;
            CREATE TABLE "a b%ü+" (id int PRIMARY KEY); INSERT INTO "a b%ü+" VALUES (1)''')

    def compare(self):
        return Sink(self.download()).compare({None: self.database.url})

    def change(self):
        self.database.query("UPDATE item SET note = repeat(md5(random()::text), 1000)")

    def test_cat_and_verify_read_the_bucket(self):
        def read(*arguments, status=0):
            return self.tidemark(*arguments, status=status, env=self.environment())

        self.endpoint = self.server.endpoint
        self.assertIn("holds no feed", read("cat", self.uri(), status=1).log)
        for _ in range(3):
            self.change()
            self.feed(self.database.url, *NOW, "--with", "compression=zstd").wait()
        self.assertEqual(read("cat", self.uri()).output, read("cat", self.download()).output)
        state = ("--state", self.state)
        for (topic, rows), flags in zip(database_contents(self.database.url).items(), ((), state)):
            self.assertEqual(current_rows(self, self.uri(), topic, *flags, env=self.environment()), rows)
        verify = ("verify", "--sink", self.uri(), "--source", self.database.url)
        self.assertRegex(read(*verify).output, "101 rows of 2 tables equal .* in no manifest")
        self.assertIn("every file is as it was published", read(*verify, *state).output)

        lost = [name for name in self.names() if "-item-" in name][-1]
        self.server.delete(self.prefix, lost)
        self.assertIn("it was published and is missing", read(*verify, *state, status=1).log)
        current = ("cat", self.uri(), "--current", "--table=item")
        self.assertIn(f"{lost} was deleted", read(*current, *state, status=1).log)
        self.assertIn("deleted files", read(*current).log)

    def change_until(self, feed, condition, what):
        def holds():
            if len(published_files(self.state)) < 12:
                self.change()
            return condition()
        feed.wait_until(holds, what)

    def test_the_server_restarts_and_the_feed_is_killed_in_mid_upload(self):
        self.endpoint = self.server.endpoint
        self.prefix += "/a b=c&d%+ü<"
        reader = PollingReader(self)
        flags = (*FAST, "--with", "file_size=1100KiB")
        for _ in range(5 if LONG else 1):
            feed = self.feed(self.database.url, *flags)
            count = len(reader.seen)
            self.change_until(feed, lambda: len(reader.seen) > count + 4, "it has delivered")
            self.server.kill()
            self.change_until(feed, lambda: "retrying: cannot" in feed.log, "it misses the server")
            feed.child.send_signal(signal.SIGSTOP)
            self.server.start()
            feed.child.send_signal(signal.SIGCONT)

            def is_caught_uploading():
                feed.child.send_signal(signal.SIGSTOP)
                return self.server.open_uploads(self.prefix) or feed.child.send_signal(signal.SIGCONT)
            self.change_until(feed, lambda: "answers again" in feed.log, "it has found the server")
            self.change_until(feed, is_caught_uploading, "an upload is open")
            feed.kill()
        self.feed(self.database.url, *flags, *NOW).wait()
        reader.stop()
        reader.poll()
        self.assertEqual((reader.seen, reader.late), (self.names(), []))
        self.assertEqual(self.server.open_uploads(self.prefix), [])
        self.assertIn("a%20b%25ü%2B", {row.topic for row in self.compare().rows})

    def test_an_export_that_is_killed_while_it_delivers_is_finished_by_the_same_command(self):
        self.proxy.rule = lambda request: self.proxy.hang() if request.kind == "put" else request.forward()
        flags = ("--with", "initial_scan=only", "--with", "partition_format=hourly")
        feed = self.feed(self.database.url, *flags)
        feed.wait_until(
            lambda: self.proxy.count("put") and any(path.suffix == ".RESOLVED" for path in published_files(
                self.state)) and not self.database.holdings(), "the export is spooled")
        feed.kill()
        self.proxy.heal()
        self.feed(self.database.url, *flags).wait()
        self.compare()
        self.assertRegex(self.names()[0], r"^\d{4}-\d\d-\d\d/\d\d/\d{33}")
        self.assertEqual(self.database.holdings(), [])

    def test_drop_releases_the_source_first_and_then_delivers_what_is_spooled(self):
        self.feed(self.database.url, *NOW).wait()
        self.change()
        self.proxy.rule = lambda request: refusal(503, "SlowDown")
        now = self.database.now_ns(), 0
        feed = self.feed(self.database.url, *NOW)
        feed.wait_until(lambda: "delivering" in feed.log, "all is spooled")
        feed.kill()
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        self.assertIn("the sources are released, but",
                      self.feed(self.database.url, command="drop").wait(1).log)
        self.assertEqual(self.database.holdings(), [])
        self.proxy.heal()
        self.feed(self.database.url, command="drop").wait()
        self.assertGreater(self.compare().resolved[-1], now)

    def test_a_sink_that_is_unfit_leaves_the_source_as_it_was(self):
        self.endpoint = f"http://127.0.0.1:{free_ports(1)}"
        self.assertIn("check the endpoint", failure_line(self.feed(self.database.url).wait(1)))
        self.assertEqual(self.database.holdings(), [])


class TouchedSpoolTest(BucketMixin, DatabaseTest):
    healing = "--with=on_gap=rescan"

    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE item (id serial PRIMARY KEY)")
        self.deliver()

    def deliver(self, *flags, status=0):
        self.database.query("INSERT INTO item VALUES (DEFAULT), (DEFAULT)")
        return self.feed(self.database.url, *NOW, *flags).wait(status)

    def data_files(self):
        return [path for path in published_files(self.state) if path.suffix == ".ndjson"]

    def spool(self, *flags):
        """Gives a feed whose bucket takes nothing, once it has three files of rows."""
        self.proxy.rule = lambda request: (refusal(503, "SlowDown") if request.kind == "put"
                                           else request.forward())
        feed = self.feed(self.database.url, *FAST, *flags)
        for count in range(3):
            self.database.query("INSERT INTO item VALUES (DEFAULT), (DEFAULT)")
            feed.wait_until(lambda: len(self.data_files()) > count, "the rows are spooled")
        return feed

    def spool_and_kill(self):
        self.spool().kill()
        self.proxy.heal()
        return self.data_files()[:3]

    def check_stands(self, words):
        published = list(self.proxy.published)
        for _ in range(2):
            self.assertRegex(failure_line(self.deliver(status=1)), f"{words}.*--rescan.*feed rescan")
        self.assertEqual(self.proxy.published, published)

    def check_rescan(self, flag="--rescan"):
        """No RESOLVED may come before the scan, since it would vouch for the lost rows."""
        before = self.names()
        self.deliver(flag)
        self.deliver()
        sink = Sink(self.download()).compare({None: self.database.url})
        scan = max(row.time for row in sink.rows if row.fields.get("truncate"))
        self.assertEqual([name for name in self.names()[len(before):]
                          if name.endswith(".RESOLVED") and time_of_name(name.split("/")[1][:33]) < scan], [])
        self.assertEqual(self.names()[:len(before)], before)
        self.assertEqual(self.proxy.published, sorted(set(self.proxy.published)))
        self.assertEqual(published_files(self.state), [])

    def test_a_removed_file_is_a_gap_even_if_it_comes_back(self):
        _, file, _ = self.spool_and_kill()
        file.rename(self.folder / "away")
        self.check_stands(f"{file.name} was removed")
        (self.folder / "away").rename(file)
        (self.state / ".tidemark/loss").unlink()
        self.assertIn(f"{file.name} was removed", failure_line(self.deliver(status=1)))
        self.check_rescan()

    def test_a_file_that_is_cut_at_a_lines_end_is_a_gap_and_the_others_are_delivered(self):
        first, file, last = self.spool_and_kill()
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
        self.check_stands(f"{file.name} was cut")
        self.check_rescan()
        self.assertEqual([path.name in self.proxy.published for path in (first, file, last)],
                         [True, False, True])

    def spool_and_remove_all(self):
        # After a kill, recovery may list the last commit again.
        feed = self.spool()
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        feed.wait(1)
        self.proxy.heal()
        for path in published_files(self.state):
            path.unlink()

    def test_drop_tells_of_files_that_were_all_removed(self):
        self.spool_and_remove_all()
        dropped = self.feed(self.database.url, command="drop").wait(1)
        self.assertRegex(dropped.log, "the sources are released, but .* was removed before it was delivered")
        self.assertEqual(self.database.holdings(), [])
        (self.state / ".tidemark/delivery").unlink()
        self.assertIn("has no .tidemark/delivery", self.feed(self.database.url, command="drop").wait(1).log)

    def test_a_stopped_feed_that_has_lost_its_record_goes_on_with_a_rescan(self):
        self.spool_and_kill()
        (self.state / ".tidemark/delivery").unlink()
        self.check_stands("has lost .tidemark/delivery")
        self.check_rescan()

    def test_all_files_and_the_manifests_are_removed(self):
        self.spool_and_remove_all()
        shutil.rmtree(self.state / ".tidemark/manifests")
        self.check_stands(r"has lost \d+ of the files from \S+ up to")
        self.check_rescan()

    def test_a_rescan_that_is_the_first_to_meet_a_loss_gets_past_it(self):
        self.spool_and_kill()[0].unlink()
        self.check_rescan()

    def test_a_running_feed_writes_its_record_again_and_stops_for_a_removed_file(self):
        feed, record = self.spool(), self.state / ".tidemark/delivery"
        record.unlink()
        feed.wait_until(record.exists, "the record is back")
        file = self.data_files()[-1]
        file.unlink()
        self.proxy.heal()
        self.assertIn(f"{file.name} was removed", failure_line(feed.wait(1)))
        self.check_stands(f"{file.name} was removed")
        self.check_rescan()

    def test_on_gap_rescan_heals_each_kind_of_loss(self):
        feed = self.spool(self.healing)
        self.data_files()[-1].unlink()
        self.proxy.heal()
        feed.wait_until(lambda: "on_gap=rescan scans it again" in feed.log, "it heals")
        self.database.query("INSERT INTO item VALUES (DEFAULT)")
        names = len(self.names())
        feed.wait_until(lambda: len(self.names()) > names + 10, "it delivers again")
        feed.stop()
        self.deliver()
        Sink(self.download()).compare({None: self.database.url})
        (self.state / ".tidemark/delivery").unlink()
        self.check_rescan(self.healing)

    def restore_after_more_is_delivered(self):
        shutil.copytree(self.state, self.folder / "backup")
        self.deliver()
        self.deliver()
        shutil.rmtree(self.state)
        (self.folder / "backup").rename(self.state)

    def test_a_restored_state_stops_and_a_rescan_follows_the_buckets_newest(self):
        self.spool_and_kill()
        self.restore_after_more_is_delivered()
        self.check_stands("")
        self.check_rescan()

    def test_a_rescan_of_a_restored_state_follows_a_name_from_the_future(self):
        self.restore_after_more_is_delivered()
        name = "2200-01-01/220001010000000000000000000000000.RESOLVED"
        self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{name}",
                                      Body=b'{"resolved":"7258118400000000000.0000000000"}\n')
        self.check_rescan()


class FaultTest(BucketMixin, ProgramTest):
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
        self.proxy.rule = lambda request: self.proxy.hang() if request.command == "PUT" else request.forward()
        feed = self.feed(MANY, *IN_PARTS)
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
        self.assertEqual([seen.name for seen in self.proxy.requests if seen.kind == "get"],
                         [name for name in self.proxy.published if name.endswith(".ndjson")])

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
        self.assertRegex(feed.stop().log, r"\d+ files \(.*\) are still in .*; the same command delivers them")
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


class RefusalTest(BucketMixin, ProgramTest):
    def refusal(self, status=1, **arguments):
        return failure_line(self.feed(FEW, *NOW, **arguments).wait(status))

    def deliver_some(self):
        count = len(self.proxy.published)
        feed = self.feed(ENDLESS, *FAST)
        feed.wait_until(lambda: len(self.proxy.published) > count + 2, "it delivers")
        feed.stop()

    def test_the_server_checks_signatures_and_permissions(self):
        self.endpoint = self.server.endpoint
        self.variables["AWS_SECRET_ACCESS_KEY"] = "wrong-secret"
        self.assertRegex(self.refusal(), "SignatureDoesNotMatch.*; check the credentials")
        self.variables.update(AWS_ACCESS_KEY_ID=READ_ONLY_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY)
        self.assertIn("403 AccessDenied", self.refusal())
        self.variables["AWS_ACCESS_KEY_ID"] = ACCESS_KEY
        self.feed(FEW, *NOW).wait()
        self.check_generated(100)

    def test_a_missing_bucket_and_another_region_are_named(self):
        self.proxy.rule = lambda request: refusal(404, "NoSuchBucket")
        self.assertIn("make the bucket", self.refusal())
        self.proxy.rule = lambda request: refusal(301, "PermanentRedirect", **
                                                  {"x-amz-bucket-region": "eu-west-3"})
        self.assertIn("?region=eu-west-3", self.refusal())
        self.assertEqual(len(self.proxy.requests), 2)

    def test_a_lost_or_old_state_folder_does_not_write_to_a_used_prefix(self):
        self.deliver_some()
        shutil.copytree(self.state, self.folder / "copy")
        self.deliver_some()
        published = list(self.proxy.published)
        for self.state in (self.folder / "copy", self.folder / "empty"):
            self.assertIn("that state is lost or an old copy", self.feed(ENDLESS, *FAST).wait(1).log)
        for name in self.names():
            self.server.delete(self.prefix, name)
        self.assertIn("belongs to another feed", self.refusal())
        self.assertEqual(self.proxy.published, published)

    def test_an_old_state_folder_is_caught_on_a_later_page_of_the_listing(self):
        self.deliver_some()
        shutil.copytree(self.state, self.folder / "copy")
        last = self.names()[-1]
        for index in range(3):
            self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{last}+a b/{index}")

        def in_pages_of_one(request):
            request.path = request.path.replace("list-type=2", "list-type=2&max-keys=1")
            return request.forward()
        self.proxy.rule = in_pages_of_one
        self.deliver_some()
        published = list(self.proxy.published)
        self.state = self.folder / "copy"
        self.assertIn("that state is lost or an old copy", self.feed(ENDLESS, *FAST).wait(1).log)
        self.assertEqual(self.proxy.published, published)

    def test_a_listing_that_does_not_go_on_is_not_taken_for_whole(self):
        def page(token):
            body = f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
            return Answer(200, {}, body.encode())
        same = page("<NextContinuationToken>a/b=</NextContinuationToken>")
        pages = itertools.cycle([page(""), same, same])
        self.proxy.rule = lambda request: next(pages)
        self.assertIn("without a token for the listing's next page", self.refusal())
        self.assertEqual({seen.kind for seen in self.proxy.requests}, {"list"})

    def test_a_state_folder_serves_one_sink(self):
        self.feed(FEW, *NOW).wait()
        as_folder = self.tidemark("run", "--source", FEW, "--sink", self.state, *NOW, status=1)
        self.assertIn("give it as --state", failure_line(as_folder))
        self.endpoint = self.server.endpoint
        self.feed(FEW, *NOW).wait()
        self.server.delete(self.prefix, ".tidemark/feed")
        self.endpoint = self.proxy.endpoint
        self.assertIn("give the same endpoint", self.refusal())
        self.prefix += "x"
        self.assertIn(f"not to s3://lake/{self.prefix}", self.refusal())
        record = self.state / ".tidemark/delivery"
        record.write_bytes(record.read_bytes().replace(b"lake", b"lame"))
        self.assertIn("delivery is damaged", self.refusal())
        self.tidemark("run", "--source", FEW, "--sink", self.sink, *NOW)
        self.state = self.sink
        self.assertIn("is the sink of another feed", self.refusal())
        self.assertIn("is the sink of another feed", failure_line(self.feed(FEW, *NOW, "--rescan").wait(1)))
        self.assertEqual(len(Sink(self.sink).rows), 100)

    def test_credentials_come_from_a_profile_and_are_read_again_when_they_expire(self):
        token = "T/+=" * 400
        (self.folder / ".aws").mkdir()
        (self.folder / ".aws/config").write_text(
            "[default]\nregion=us-west-1\n[profile lake]\nregion = eu-north-1\n"
            "s3 =\n  addressing_style = path\n")

        def write(key):
            (self.folder / ".aws/new").write_text(
                f"[default]\r\naws_access_key_id=OTHER\r\n; a comment\r\n[lake]\r\n"
                f"aws_access_key_id = {key}\r\n"
                f"aws_secret_access_key = {SECRET_KEY}\r\naws_session_token = {token}\r\n")
            (self.folder / ".aws/new").rename(self.folder / ".aws/credentials")
        write("OLD")
        self.variables = {"AWS_PROFILE": "lake"}
        self.proxy.rule = lambda request: (refusal(400, "ExpiredToken") if request.kind == "put" and
                                           request.signer["key"] == "OLD" else request.forward())
        feed = self.feed(FEW, *NOW)
        feed.wait_until(lambda: "renew the credentials" in feed.log, "they have expired")
        write("NEW")
        self.assertNotRegex(feed.wait().log, f"{re.escape(SECRET_KEY)}|{re.escape(token[:12])}")
        self.assertEqual({(seen.key, seen.region, seen.token) for seen in self.proxy.requests},
                         {(key, "eu-north-1", token) for key in ("OLD", "NEW")})
        self.check_generated(100)

    def test_a_token_that_is_renewed_after_its_keys_is_taken_up(self):
        """As when `aws configure set` writes the three one by one."""
        credentials = self.folder / "credentials"
        keys = f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
        credentials.write_text(f"{keys}aws_session_token = OLD\n")
        self.variables = {"AWS_SHARED_CREDENTIALS_FILE": str(credentials)}

        def rule(request):
            if request.headers["x-amz-security-token"] != "OLD":
                return request.forward()
            credentials.write_text(f"{keys}aws_session_token = NEW\n")
            return refusal(400, "InvalidToken")
        self.proxy.rule = rule
        self.feed(FEW, *NOW).wait()
        self.check_generated(100)

    def test_a_mistyped_proxy_is_named_without_its_password(self):
        for proxy in ("http://me:hush/hush@127.0.0.1:1", "socks6://me:hush@127.0.0.1:1"):
            with self.subTest(proxy):
                self.variables.update(http_proxy=proxy, no_proxy="", NO_PROXY="")
                feed = self.feed(FEW, *NOW).wait(1)
                self.assertNotIn("hush", feed.log)
                self.assertIn("check https_proxy", failure_line(feed))

    def test_a_certificate_is_checked(self):
        certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        subprocess.run([
            "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
            "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key
        ], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.endpoint = Proxy(self, self.server.port, tls).endpoint
        self.assertIn("?ca_file=PATH", self.refusal())
        self.feed(FEW, *NOW, settings=f"&ca_file={certificate}").wait()
        self.check_generated(100)

    def test_wrong_calls_reach_no_server_and_quote_no_secret(self):
        at = f"endpoint={self.endpoint}"
        for sink, words in {
                f"s3://?{at}": "s3://BUCKET", f"s3://key:hush@lake?{at}": "credentials come from",
                f"s3://lake/a//b?{at}": "no part that is empty", f"s3://la ke?{at}": "no bucket's name",
                f"s3://lake?{at}&AWS_SECRET_ACCESS_KEY=hush": "has no setting AWS_SECRET_ACCESS_KEY",
                f"s3://lake?{at}&hush": "not NAME=VALUE", f"s3://lake?{at}&{at}": "given twice",
                f"s3://lake?{at}&region=a:b": "no region", f"s3://lake?{at}&region=%": "stray %",
                f"s3://lake?{at}&addressing=x": "auto|path|virtual",
                f"s3://lake?{at}&timeout_seconds=0": "from 1 to",
                "s3://lake?endpoint=http://a:hush@127.0.0.1:1": "with no user",
                "s3://lake?endpoint=127.0.0.1:1": "must be http://"
        }.items():
            with self.subTest(sink):
                line = failure_line(
                    self.tidemark("run", "--source", FEW, "--sink", sink, "--state", self.state, status=2,
                                  env=self.environment()))
                self.assertIn(words, line)
                self.assertNotIn("hush", line)
        self.assertIn("--state ./state",
                      self.tidemark("run", "--source", FEW, "--sink", self.uri(), status=2).log)
        self.assertIn(
            "leave it out",
            self.tidemark("run", "--source", FEW, "--sink", self.sink, "--state", self.state, status=2).log)
        self.variables = {}
        self.assertIn("there are no credentials", self.refusal())
        self.assertEqual((self.proxy.requests, self.state.exists()), ([], False))


class ServeTest(BucketMixin, DatabaseTest):
    def test_a_feed_is_created_paused_mended_restarted_and_canceled(self):
        self.database.query("CREATE TABLE item (id int PRIMARY KEY)")
        ids = itertools.count()
        appliance = Appliance(self).start(env=self.environment())
        appliance.join("key", {"eu": self.database.url})

        def catch_up():
            self.database.query("INSERT INTO item VALUES (%s)", [next(ids)])
            now = self.database.now_ns(), 0
            appliance.wait_until(
                lambda: parse_time(appliance.feed("shop")["delivery"]["resolved"] or "0.0000000000") > now,
                "it has delivered up to now")

        self.proxy.rule = lambda request: refusal(404, "NoSuchBucket")
        self.assertIn("make the bucket", appliance.command("feed", "create", "shop", "--source=eu", "--sink",
                                                           self.uri(), status=1).log)
        self.assertEqual(self.database.holdings(), [])
        self.proxy.heal()
        appliance.command("feed", "resume", "shop")
        catch_up()
        self.assertIn(
            "belongs to the feed shop",
            appliance.command("feed", "create", "two", "--source=eu", "--sink", self.uri(), status=1).log)
        self.assertIn("read its rows there", appliance.command("feed", "tail", "shop", status=1).log)
        self.proxy.rule = lambda request: refusal(503, "SlowDown")
        view = appliance.wait_until(lambda: (view := appliance.feed("shop"))["error"] and view,
                                    "it is retrying")
        self.assertEqual((view["state"], view["healthy"], view["delivery"]["retries"] > 0),
                         ("running", False, True))
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        appliance.wait_until(lambda: appliance.feed("shop")["state"] == "paused", "it has paused")
        appliance.process.kill()
        appliance.start(env=self.environment())
        self.assertGreater(appliance.feed("shop")["delivery"]["spooled_files"], 0)
        self.assertEqual(stat.S_IMODE((appliance.state / "feeds/shop.json").stat().st_mode), 0o600)

        self.endpoint = self.server.endpoint
        self.assertIn("delivers to", appliance.command("feed", "alter", "shop", "--sink",
                                                       self.uri().replace("?", "x?"), status=1).log)
        appliance.command("feed", "alter", "shop", "--sink", self.uri())
        appliance.command("feed", "resume", "shop")
        catch_up()
        view = appliance.ask("feed", "pause", "shop")
        self.assertEqual((view["delivery"]["spooled_files"], view["delivery"]["resolved"], view["error"]),
                         (0, view["resolved"], None))
        self.assertEqual(time_of_name(self.names()[-1].split("/")[1][:33]), parse_time(view["resolved"]))
        appliance.command("feed", "resume", "shop")
        catch_up()
        appliance.command("feed", "cancel", "shop")
        appliance.wait_until(lambda: not self.database.holdings(), "the source is released")
        Sink(self.download()).compare({"eu": self.database.url})

    def test_a_canceled_feed_keeps_its_name_until_its_rows_are_delivered(self):
        self.database.query("CREATE TABLE item AS SELECT 7 AS id; ALTER TABLE item ADD PRIMARY KEY (id)")
        appliance = Appliance(self).start(env=self.environment())
        self.state = appliance.state / "spool/shop"
        create = ("feed", "create", "shop", "--source=eu", "--sink")
        self.proxy.rule = lambda request: (refusal(403, "AccessDenied") if request.command == "PUT" else
                                           request.forward())
        appliance.command(*create, self.uri())
        appliance.join("key", {"eu": self.database.url})
        appliance.wait_until(lambda: appliance.feed("shop")["state"] == "paused", "it has paused")
        appliance.command("feed", "cancel", "shop")
        appliance.wait_until(lambda: not appliance.feed("shop")["releasing"], "the source is released")
        spooled = published_files(self.state)
        self.assertTrue(spooled)
        for sink in (self.uri("&mistyped=1"), self.sink):
            log = appliance.command(*create, sink, status=1).log
            self.assertEqual(published_files(self.state), spooled)
            self.assertIn("has files that are not delivered", log)
        self.proxy.heal()
        self.feed(f"eu={self.database.url}", command="drop").wait()
        self.assertEqual([row.fields["after"] for row in Sink(self.download()).rows], [{"id": 7}])
        appliance.command(*create, self.sink)
