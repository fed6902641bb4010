"""Stands before the S3 server: checks each signature as AWS does, keeps a log, and injects faults."""

import http.client
import re
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/]+)/\d{8}/(?P<region>[^/]+)/s3/aws4_request, "
    r"?SignedHeaders=(?P<headers>[^,]+), ?Signature=(?P<signature>\w+)")

ENCRYPTION = "x-amz-server-side-encryption"

Answer = namedtuple("Answer", "status headers body")


def refusal(status, code, **headers):
    return Answer(status, headers, f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode())


def with_kms(exchange):
    """A rule that plays a server with KMS: it confirms the method, and its ETags are no MD5."""
    answer = exchange.forward()
    if exchange.kind == "state":
        answer.headers[ENCRYPTION] = exchange.encryption.get("", "aws:kms")
    elif exchange.kind in ("owner", "put", "complete"):
        answer.headers.update({ENCRYPTION: exchange.encryption.get("", "aws:kms"), "ETag": '"opaque"'})
    return answer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except OSError:
            pass  # the client was killed, or does not trust the certificate

    @property
    def name(self):
        return unquote(urlsplit(self.path).path).rsplit("/", 1)[1]

    @property
    def kind(self):
        query = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if self.name == "feed":
            return "owner"
        if "/.tidemark/" in unquote(self.path):
            return "state"
        if self.command == "HEAD":
            return "head"
        if self.command == "GET":
            return "get" if self.name else "list"
        if self.command == "POST":
            return "begin" if "uploads" in query else "complete"
        if self.command == "DELETE":
            return "abort" if "uploadId" in query else "delete"
        return "part" if "partNumber" in query else "put"

    @property
    def encryption(self):
        """The headers that ask for it, by the rest of their names."""
        return {name[len(ENCRYPTION):]: value for name, value in self.headers.items()
                if name.startswith(ENCRYPTION)}

    def check_signature(self):
        """From the decoded path and query, so that a client must have escaped and sorted them rightly."""
        self.signer = AUTHORIZATION.fullmatch(self.headers["Authorization"])
        parts = urlsplit(self.path)
        query = "&".join(f"{name}={quote(value, safe='')}"
                         for name, value in parse_qsl(parts.query, keep_blank_values=True))
        signed = self.signer["headers"].split(";")
        request = AWSRequest(self.command,
                             f"http://{self.headers['Host']}{quote(unquote(parts.path))}?{query}",
                             {name: self.headers[name]
                              for name in signed})
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = S3SigV4Auth(Credentials(self.signer["key"], SECRET_KEY), "s3", self.signer["region"])
        expected = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        must_be_signed = {
            name
            for name in map(str.lower, self.headers) if name.startswith(("x-amz-", "content-md5"))
        }
        return expected == self.signer["signature"] and must_be_signed <= set(signed)

    def forward(self):
        headers = {
            name: self.headers[name]
            for name in ("Content-MD5", "If-Match", "If-None-Match", "Range") if name in self.headers
        }
        request = AWSRequest(self.command, f"http://127.0.0.1:{self.server.upstream}{self.path}", headers,
                             self.body)
        S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1").add_auth(request)
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        try:
            connection.request(self.command, self.path, self.body, dict(request.headers))
            answer = connection.getresponse()
            if answer.status == 200 and self.kind in ("put", "complete"):
                self.server.published.append(self.name)
            headers = {"ETag": answer.headers.get("ETag", "")}
            if self.command == "HEAD":
                headers["Content-Length"] = answer.headers.get("Content-Length", 0)
            return Answer(answer.status, headers, answer.read())
        finally:
            connection.close()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_signed = self.check_signature()
        self.server.requests.append(Seen(self.kind, self.name, self.signer["key"], self.signer["region"],
                                         self.headers["x-amz-security-token"], self.command, self.encryption))
        answer = self.server.rule(self) if is_signed else refusal(403, "SignatureDoesNotMatch")
        self.close_connection = answer is None
        if answer is not None:
            self.send_response(answer.status)
            for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else answer.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


Seen = namedtuple("Seen", "kind name key region token method encryption")


class Proxy(ThreadingHTTPServer):
    """`rule` takes an Exchange, and gives an Answer, or None to hang up."""

    def __init__(self, test, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls is not None:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.upstream = upstream
        self.requests = []
        self.published = []
        self.released = threading.Event()
        self.heal()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.server_close)
        test.addCleanup(self.shutdown)
        test.addCleanup(self.released.set)

    def heal(self):
        self.rule = Exchange.forward

    def hang(self):
        """For a rule: gives no answer until the test ends."""
        self.released.wait()

    def count(self, kind):
        return sum(request.kind == kind for request in self.requests)
