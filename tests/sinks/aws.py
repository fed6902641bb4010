"""Stands in on loopback for AWS's sources of credentials: STS, a container's agent, an instance's service.

A key's id says where it is from, as in "instance" or "lake-by-instance", and each has a new token.
"""

import json
import re
import threading
import time
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.harness.program import PATIENCE_S
from tests.sinks.seaweed import SECRET_KEY

ROLE = "arn:aws:iam::123456789012:role/"
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"
SESSION = "hush-session"
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(?P<key>[^/]+)/\d{8}/(?P<region>[^/]+)/sts/"
                           r"aws4_request, SignedHeaders=(?P<headers>[^,]+), Signature=(?P<signature>\w+)")


def sts_refusal(status, code, message="injected"):
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return status, f"<ErrorResponse>{error}</ErrorResponse>"


class Exchange(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def signer(self):
        """The key's id, if its signature is right."""
        found = AUTHORIZATION.fullmatch(self.headers["Authorization"])
        request = AWSRequest("POST", f"http://{self.headers['Host']}{self.path}",
                             {name: self.headers[name] for name in found["headers"].split(";")}, self.body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = SigV4Auth(Credentials(found["key"], SECRET_KEY), "sts", found["region"])
        signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        token = self.headers["X-Amz-Security-Token"]
        has_token = self.server.issued.get(token) == found["key"]
        is_temporary = found["key"] in self.server.issued.values()
        return found["key"] if signature == found["signature"] and has_token == is_temporary else None

    def sts(self):
        form = dict(parse_qsl(self.body.decode()))
        self.server.forms.append(form)
        if form["Action"] == "AssumeRole":
            source = self.signer()
        else:
            has_token = form["WebIdentityToken"] == self.server.token
            source = "web" if has_token and "Authorization" not in self.headers else None
        if not source:
            return sts_refusal(403, "AccessDenied", f"not {form.get('WebIdentityToken')}")
        keys = self.server.issue(f"{form['RoleArn'].removeprefix(ROLE)}-by-{source}", "SessionToken")
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        return 200, "<{0}Response><{0}Result><Credentials>{1}</Credentials></{0}Result></{0}Response>".format(
            form["Action"], fields)

    def container(self):
        if self.headers["Authorization"] != self.server.token:
            return 401, ""
        return 200, json.dumps(self.server.issue("container", "Token"))

    def instance(self):
        if self.command == "PUT" and self.path == "/latest/api/token":
            return (200, SESSION) if self.headers["X-aws-ec2-metadata-token-ttl-seconds"] else (400, "")
        if self.headers["X-aws-ec2-metadata-token"] != SESSION:
            return 401, ""
        if self.path == ROLES_PATH + "feed+role":
            return 200, json.dumps({"Code": "Success", **self.server.issue("instance", "Token")})
        return (200, "feed+role") if self.path == ROLES_PATH else (404, "")

    def answer(self):
        return {"/": self.sts, "/container": self.container}.get(self.path, self.instance)()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        answer = self.server.rule(self)
        if answer is not None:
            self.send_response(answer[0])
            self.send_header("Content-Length", len(answer[1].encode()))
            self.end_headers()
            self.wfile.write(answer[1].encode())

    do_GET = do_PUT = do_POST = serve


class Aws(ThreadingHTTPServer):
    """`rule` takes an Exchange, and gives a status and a text, or None to hang up. The methods that are named
    like a source give the variables that lead to it."""

    def __init__(self, test):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token_file = test.folder / "token"
        self.replace_token("hush/first+token=")
        self.lifetime_s = 3600
        self.issued = {}  # each token's key
        self.forms, self.paths = [], []
        self.lock = threading.Lock()
        self.heal()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.server_close)
        test.addCleanup(self.shutdown)

    def heal(self):
        self.rule = Exchange.answer

    def replace_token(self, token):
        self.token = token
        self.token_file.with_suffix(".new").write_text(token)
        self.token_file.with_suffix(".new").rename(self.token_file)

    def issue(self, key, token_name):
        with self.lock:
            self.issued[token := f"hush-{len(self.issued)}"] = key
        end = datetime.fromtimestamp(time.time() + self.lifetime_s, timezone.utc)
        return {"AccessKeyId": key, "SecretAccessKey": SECRET_KEY, token_name: token,
                "Expiration": end.strftime("%Y-%m-%dT%H:%M:%SZ")}

    def sts(self):
        return {"AWS_ENDPOINT_URL_STS": self.url}

    def web_identity(self):
        return {**self.sts(), "AWS_WEB_IDENTITY_TOKEN_FILE": str(self.token_file),
                "AWS_ROLE_ARN": ROLE + "pod"}

    def container(self):
        return {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(self.token_file)}

    def instance(self):
        """The only way in which a test turns the service on: together with an address on loopback."""
        return {"AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{self.url}/", "AWS_EC2_METADATA_DISABLED": "false",
                "AWS_METADATA_SERVICE_TIMEOUT": str(PATIENCE_S)}
