"""Stands before one mock broker and gives it what it lacks: TLS, and a login by SASL PLAIN or SCRAM."""

import hashlib
import hmac
import socket
import socketserver
import ssl
import struct
import threading
from base64 import b64encode
from contextlib import suppress

METADATA = 3
SASL_HANDSHAKE = 17
API_VERSIONS = 18
SASL_AUTHENTICATE = 36
AUTHENTICATION_FAILED = 58
SCRAM = b"SCRAM-SHA-256"
SALT = b"pepper"
ITERATIONS = 4096


def read_frame(stream):
    size = stream.read(4)
    return stream.read(int.from_bytes(size, "big"))


def framed(message):
    return struct.pack(">i", len(message)) + message


def text(value):
    return struct.pack(">h", len(value)) + value


def address(port, host="127.0.0.1"):
    return text(host.encode()) + struct.pack(">i", port)


class Session(socketserver.BaseRequestHandler):
    is_logged_in = False
    mechanism = conversation = nonce = None

    def handle(self):
        gate = self.server
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (suppress(OSError), gate.tls.wrap_socket(self.request, server_side=True) as client,
              socket.create_connection(("127.0.0.1", gate.upstream)) as self.broker,
              client.makefile("rb") as requests, self.broker.makefile("rb") as self.answers):
            while (request := read_frame(requests)) and (answer := self.answer(request)):
                client.sendall(framed(answer))

    def forward(self, request):
        self.broker.sendall(framed(request))
        return read_frame(self.answers)

    def plain(self, message):
        """This and the next give the reply, or None to refuse."""
        self.is_logged_in = message == b"\0" + self.server.user + b"\0" + self.server.password
        return b"" if self.is_logged_in else None

    def scram(self, message):
        """Kafka 4 wants its nonce back as it is. Kafka 3 lets anything come before it."""
        fields = dict(field.split(b"=", 1) for field in message.removeprefix(b"n,,").split(b","))
        if self.nonce is None:
            self.nonce = fields[b"r"] + b"broker"
            challenge = b"r=%s,s=%s,i=%d" % (self.nonce, b64encode(SALT), ITERATIONS)
            self.conversation = message.removeprefix(b"n,,") + b"," + challenge
            return challenge if fields[b"n"] == self.server.user else None
        said = self.conversation + b"," + message.rpartition(b",p=")[0]
        salted = hashlib.pbkdf2_hmac("sha256", self.server.password, SALT, ITERATIONS)
        client, server = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
        signature = hmac.digest(hashlib.sha256(client).digest(), said, "sha256")
        proof = b64encode(bytes(map(int.__xor__, client, signature)))
        nonce = fields[b"r"] if self.server.kafka >= 4 else fields[b"r"][-len(self.nonce):]
        self.is_logged_in = (nonce, fields[b"p"]) == (self.nonce, proof)
        return b"v=" + b64encode(hmac.digest(server, said, "sha256")) if self.is_logged_in else None

    def answer(self, request):
        """None hangs up, as a broker does on a client that has not logged in."""
        kind, _, number, name_length = struct.unpack_from(">hh4sh", request)
        if kind == API_VERSIONS:
            return self.with_sasl(self.forward(request))
        if kind == SASL_HANDSHAKE:
            self.mechanism = request[10 + name_length + 2:]
            return number + struct.pack(">hi", 0, 2) + text(b"PLAIN") + text(SCRAM)
        if kind == SASL_AUTHENTICATE:
            message = request[10 + name_length + 4:]
            reply = self.scram(message) if self.mechanism == SCRAM else self.plain(message)
            words = b"invalid credentials with SASL mechanism " + self.mechanism if reply is None else b""
            return (number + struct.pack(">h", AUTHENTICATION_FAILED if words else 0) + text(words) +
                    framed(reply or b""))
        if not self.is_logged_in:
            return None
        self.server.forwarded.add(kind)
        answer = self.forward(request)
        if kind == METADATA:
            return answer.replace(address(self.server.upstream), address(self.server.port))
        return answer

    @staticmethod
    def with_sasl(versions):
        """The mock refuses the newest form of this request, and the client then asks in the oldest."""
        number, code, count = struct.unpack_from(">4shi", versions)
        if code != 0:
            return versions
        added = struct.pack(">6h", SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0)
        return struct.pack(">4shi", number, code, count + 2) + added + versions[10:]


class Gate(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, test, broker, user, password):
        super().__init__(("127.0.0.1", 0), Session)
        test.addCleanup(self.server_close)
        self.upstream, self.port = int(broker.split(":")[1]), self.server_address[1]
        self.forwarded = set()
        self.user, self.password = user.encode(), password.encode()
        self.kafka = 4
        self.certificate, key = test.folder / "gate.pem", test.folder / "gate.key"
        test.spawn("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1",
                   "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-out", self.certificate,
                   "-keyout", key).wait()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.shutdown)
