"""Buckets, prefixes and settings that a feed must refuse."""

import itertools
import shutil
import ssl
import subprocess

from tests.feed.generated import failure_line
from tests.harness.program import FAST, ProgramTest
from tests.harness.sink import Sink
from tests.network.appliance import Appliance
from tests.sinks.bucket import ENDLESS, FEW, NOW, SPOOLED, SharedBucket
from tests.sinks.s3_proxy import Answer, Proxy, refusal
from tests.sinks.seaweed import ACCESS_KEY, READ_ONLY_KEY, SECRET_KEY


class RefusalTest(SharedBucket, ProgramTest):
    def refusal(self, status=1, **arguments):
        return failure_line(self.feed(FEW, *NOW, **arguments).wait(status))

    def deliver_some(self):
        count = len(self.proxy.published)
        feed = self.feed(ENDLESS, *FAST)
        feed.wait_until(lambda: len(self.proxy.published) > count + 2, "it delivers")
        feed.stop()

    def test_a_prefix_inside_or_around_another_is_refused(self):
        def run(name, prefix, *flags, status):
            self.prefix, self.state = prefix, self.folder / name
            return self.feed(FEW, *NOW, *flags).wait(status).log

        top = self.prefix
        run("files", f"{top}/a/files", status=0)
        run("tables", f"{top}/b/tables", "--with=format=iceberg", status=0)
        for flags in ((), ("--with=format=iceberg",)):
            for other in (f"{top}/a/files", f"{top}/b/tables"):
                self.assertIn(f"is inside s3://lake/{other}/", run("new", f"{other}/x/y", *flags, status=1))
                self.assertIn(f"contains s3://lake/{other}/",
                              run("new", other.rpartition("/")[0], *flags, status=1))
        run("beside", f"{top}/a/files2", status=0)

        appliance = Appliance(self).start(env=self.environment())
        self.prefix = f"{top}/c"
        appliance.create_feed("idle", ["eu"], self.uri())
        self.prefix = f"{top}/c/d"
        refused = appliance.command("feed", "create", "in", "--source=eu", "--sink", self.uri(), status=1)
        self.assertIn("belongs to the feed idle", refused.log)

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
        self.run_flags = (SPOOLED,)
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
        self.run_flags = (SPOOLED,)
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
        self.run_flags = (SPOOLED,)

        def page(token):
            body = f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
            return Answer(200, {}, body.encode())
        same = page("<NextContinuationToken>a/b=</NextContinuationToken>")
        pages = itertools.cycle([page(""), same, same])
        self.proxy.rule = lambda request: next(pages)
        self.assertIn("without a token for the listing's next page", self.refusal())
        self.assertEqual({seen.kind for seen in self.proxy.requests}, {"list"})

    def test_a_state_folder_serves_one_sink(self):
        self.run_flags = (SPOOLED,)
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
                f"s3://lake?{at}&sse=kms": "AES256|aws:kms",
                f"s3://lake?{at}&sse=AES256&sse_kms_key_id=a": "sse_kms_key_id needs sse=aws:kms",
                f"s3://lake?{at}&sse_bucket_key=true": "sse_bucket_key needs sse=aws:kms",
                f"s3://lake?{at}&sse=aws:kms&sse_bucket_key=1": "true|false",
                f"s3://lake?{at}&sse=aws:kms&sse_kms_key_id=a%0D%0Ab:c": "is one word",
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
