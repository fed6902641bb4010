"""Credentials that expire while they are in use."""

import json
import re

from tests.feed.generated import failure_line, rows_published
from tests.harness.program import FAST, ProgramTest
from tests.sinks.aws import Aws
from tests.sinks.bucket import FEW, IN_PARTS, MANY, MANY_ROWS, NOW, SPOOLED, SharedBucket
from tests.sinks.s3_proxy import Answer, refusal
from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY

SLOW = "gen://?rows=100000000&rate=100"


class RenewalTest(SharedBucket, ProgramTest):
    def setUp(self):
        super().setUp()
        self.aws = Aws(self)
        self.expired = set()
        self.proxy.rule = lambda request: (refusal(400, "ExpiredToken") if request.headers[
            "x-amz-security-token"] in self.expired else request.forward())

    def tokens(self):
        return {seen.token for seen in self.proxy.requests}

    def await_delivery(self, feed):
        count = len(self.proxy.published)
        feed.wait_until(lambda: len(self.proxy.published) > count + 1, "it delivers")

    def check_stopped(self, feed):
        self.check_generated(rows_published(feed.stop()), was_stopped=True)
        self.assertNotIn("hush", feed.log)

    def test_keys_are_replaced_unasked_and_outlast_a_source_that_is_away(self):
        self.variables, self.aws.lifetime_s = self.aws.web_identity(), 3
        feed = self.feed(SLOW, *FAST)
        self.await_delivery(feed)
        self.aws.replace_token("hush-second")
        first = self.tokens() | set(self.aws.issued)
        feed.wait_until(lambda: self.tokens() - first, "it has other keys, for the new token")

        self.aws.rule = lambda exchange: (503, "")
        feed.wait_until(lambda: re.search("retrying: .*cannot renew the credentials.* 503", feed.log),
                        "the keys have expired")
        self.aws.lifetime_s = 3600
        self.aws.heal()
        self.await_delivery(feed)
        self.check_stopped(feed)

    def test_keys_that_have_not_expired_are_used_while_their_renewal_fails(self):
        def once(exchange):
            return (500, "") if self.aws.issued else exchange.answer()
        self.run_flags = (SPOOLED,)  # so that the keys are asked for only once
        self.variables, self.aws.lifetime_s, self.aws.rule = self.aws.container(), 20, once
        feed = self.feed(SLOW, *FAST)
        feed.wait_until(lambda: "cannot renew" in feed.log, "a renewal has failed")
        self.assertRegex(re.search(".*cannot renew", feed.log)[0], "the credentials last until")
        self.aws.lifetime_s = 3600
        self.aws.heal()
        self.await_delivery(feed)
        self.check_stopped(feed)

    def test_an_expired_token_costs_one_renewal_for_all_uploads_and_no_error(self):
        def rule(request, usual=self.proxy.rule):
            if request.kind in ("part", "put") and request.name.endswith(".ndjson"):
                with self.aws.lock:
                    self.expired = self.expired or {request.headers["x-amz-security-token"]}
            return usual(request)
        self.variables, self.proxy.rule = self.aws.instance(), rule
        self.assertNotIn("retrying", self.feed(MANY, *IN_PARTS).wait().log)
        used = {seen.token for seen in self.proxy.requests if seen.name.endswith(".ndjson")}
        self.assertEqual(used - self.expired, {list(self.aws.issued)[-1]})
        self.assertEqual(len(used), 2)
        self.check_generated(MANY_ROWS)

    def test_readers_renew_too_even_on_an_answer_without_a_body(self):
        self.feed(FEW, *NOW).wait()
        self.variables = self.aws.container()
        for command, kind in (("cat",), "get"), (("verify", "--sink"), "list"), (("cat",), "head"):
            def rule(request, stale=f"hush-{len(self.aws.issued)}"):
                if (request.kind, request.headers["x-amz-security-token"]) != (kind, stale):
                    return request.forward()
                return Answer(400, {}, b"") if request.command == "HEAD" else refusal(400, "ExpiredToken")
            self.proxy.rule, issued = rule, len(self.aws.issued)
            reader = self.tidemark(*command, self.uri(), env=self.environment())
            self.assertRegex(reader.output, '"id":100,|ok: 100 rows')
            self.assertEqual(len(self.aws.issued), issued + 2)

    def test_a_process_is_run_again_and_its_file_may_vanish_without_a_change_of_identity(self):
        def write(token):
            printed.write_text(json.dumps({"Version": 1, "AccessKeyId": "process", "SessionToken": token,
                                           "SecretAccessKey": SECRET_KEY}))
        printed, config = self.folder / "printed", self.folder / "config"
        config.write_text(f"[default]\ncredential_process = cat {printed}\n")
        write("hush-old")
        self.variables = {**self.aws.instance(), "AWS_CONFIG_FILE": str(config)}
        feed = self.feed(SLOW, *FAST)
        self.await_delivery(feed)
        config.rename(self.folder / "away")
        self.expired.add("hush-old")
        feed.wait_until(lambda: "has lost its credentials" in feed.log, "it misses the file")
        write("hush-new")
        (self.folder / "away").rename(config)
        self.await_delivery(feed)
        self.check_stopped(feed)
        self.assertEqual((self.tokens(), self.aws.paths), ({"hush-old", "hush-new"}, []))

    def test_a_missing_permission_stops_the_feed_though_new_keys_are_to_be_had(self):
        self.variables = self.aws.web_identity()
        self.proxy.rule = lambda request: (refusal(403, "AccessDenied") if request.kind == "put"
                                           else request.forward())
        self.assertIn("let these credentials", failure_line(self.feed(FEW, *NOW).wait(1)))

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
