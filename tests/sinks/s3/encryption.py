"""Server-side encryption."""

from tests.feed.generated import failure_line
from tests.harness.program import ProgramTest
from tests.sinks.bucket import FEW, NOW, SharedBucket
from tests.sinks.s3_proxy import refusal, with_kms

LARGE_ROWS = 40000  # in one file of two parts
LARGE = f"gen://?rows={LARGE_ROWS}"
KEY = "arn:aws:kms:us-east-1:123456789012:key/1234abcd"


class EncryptionTest(SharedBucket, ProgramTest):
    def test_the_server_encrypts_every_object_with_its_own_key(self):
        self.endpoint = self.server.endpoint
        self.feed(LARGE, *NOW, settings="&sse=AES256").wait()
        self.check_generated(LARGE_ROWS)
        heads = [self.server.client.head_object(Bucket="lake", Key=f"{self.prefix}/{key}")
                 for key in self.server.keys(self.prefix)]
        self.assertEqual({head.get("ServerSideEncryption") for head in heads}, {"AES256"})

    def test_a_kms_key_is_named_in_just_the_requests_that_make_an_object(self):
        self.proxy.rule = with_kms
        self.feed(LARGE, *NOW, settings=f"&sse=aws:kms&sse_kms_key_id={KEY}&sse_bucket_key=true").wait()
        self.check_generated(LARGE_ROWS)
        asked = {"": "aws:kms", "-aws-kms-key-id": KEY, "-bucket-key-enabled": "true"}
        for seen in self.proxy.requests:
            makes_object = seen.kind in ("put", "begin") or (seen.kind, seen.method) == ("owner", "PUT")
            if seen.kind != "state":
                self.assertEqual(seen.encryption, asked if makes_object else {}, seen)
        heads = [seen.encryption for seen in self.proxy.requests
                 if (seen.name, seen.method) == ("head", "PUT")]
        self.assertEqual(heads, [asked] * max(len(heads), 1))
        read = {seen.name for seen in self.proxy.requests if seen.kind == "get"}
        self.assertEqual((self.proxy.count("part"), read & set(self.proxy.published)), (2, set()))

    def test_a_server_that_ignores_the_setting_gets_no_rows(self):
        self.assertIn("without confirming sse=AES256",
                      failure_line(self.feed(FEW, *NOW, settings="&sse=AES256").wait(1)))
        self.assertEqual(self.names(), [])

    def test_a_wrong_key_is_named(self):
        self.proxy.rule = lambda request: (refusal(400, "KMS.NotFoundException") if request.encryption
                                           else request.forward())
        self.assertIn("check sse_kms_key_id",
                      failure_line(self.feed(FEW, *NOW, settings="&sse=aws:kms&sse_kms_key_id=a").wait(1)))
