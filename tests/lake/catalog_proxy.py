"""Stands before the REST catalog: has a prefix, checks log-ins, gives OAuth tokens, and injects faults."""

import http.client
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY

# As Amazon's S3 Tables has it, which a signature must escape twice.
PREFIX = "arn%3Aaws%3As3tables%3Abucket%2Flake"
CLIENT_ID, CLIENT_SECRET = "tide+mark", "s3cr3t&of:the=client"


def refusal(status, message="injected"):
    return status, {"error": {"message": message, "type": "Exception", "code": status}}


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    @property
    def is_commit(self):
        return self.command == "POST" and "/tables/" in self.path

    def has_token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ") in self.server.tokens

    def has_signature(self):
        """For the service glue in eu-west-1."""
        signed = re.search(r"SignedHeaders=([^,]+), ?Signature=(\w+)", self.headers.get("Authorization", ""))
        if not signed:
            return False
        request = AWSRequest(self.command, f"http://{self.headers['Host']}{self.path}",
                             {name: self.headers[name] for name in signed[1].split(";")}, self.body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "glue", "eu-west-1")
        return signed[2] == auth.signature(auth.string_to_sign(request, auth.canonical_request(request)),
                                           request)

    def grant(self):
        if dict(parse_qsl(self.body.decode())) != {"grant_type": "client_credentials",
                                                   "scope": self.server.scope,
                                                   "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}:
            return 401, {"error": "invalid_client"}
        self.server.grants += 1
        self.server.tokens.add(token := f"granted-{self.server.grants}")
        return 200, {"access_token": token, "token_type": "bearer", "expires_in": self.server.lifetime_s}

    def forward(self):
        if urlsplit(self.path).path == "/api/v1/config":
            self.server.warehouse = dict(parse_qsl(urlsplit(self.path).query)).get("warehouse")
            return 200, {"defaults": {"prefix": "outranked"}, "overrides": {"prefix": PREFIX}}
        if not self.path.startswith(f"/api/v1/{PREFIX}/"):
            return refusal(404, "no such prefix")
        path = self.path.replace(f"/api/v1/{PREFIX}", "/v1")
        request = AWSRequest(self.command, f"http://127.0.0.1:{self.server.upstream}{path}", {}, self.body)
        S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1").add_auth(request)
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        try:
            connection.request(self.command, path, self.body, dict(request.headers))
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read() or "{}")
        finally:
            connection.close()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/api/v1/oauth/tokens":
            answer = self.grant()
        elif self.server.admits(self):
            answer = self.server.rule(self)
        else:
            self.server.refusals += 1
            answer = refusal(401, f"not valid: {self.headers['Authorization']}")
        self.close_connection = answer is None
        if answer is not None:
            body = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = serve


class CatalogProxy(ThreadingHTTPServer):
    """`admits` and `rule` take an Exchange. A rule gives a status and its JSON, or None to hang up."""

    def __init__(self, test, upstream):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}/api"
        self.upstream = upstream
        self.admits, self.rule = bool, Exchange.forward
        self.tokens, self.scope, self.lifetime_s = set(), "catalog", 3600
        self.grants = self.refusals = 0
        self.warehouse = None
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.server_close)
        test.addCleanup(self.shutdown)
