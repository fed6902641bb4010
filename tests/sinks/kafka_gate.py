"""Stands before one mock broker and gives it what it lacks: TLS, and a login by SASL PLAIN."""

import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress

METADATA = 3
SASL_HANDSHAKE = 17
API_VERSIONS = 18
SASL_AUTHENTICATE = 36
AUTHENTICATION_FAILED = 58


def read_frame(stream):
    size = stream.read(4)
    return stream.read(int.from_bytes(size, "big"))


def framed(message):
    return struct.pack(">i", len(message)) + message


def text(value):
    return struct.pack(">h", len(value)) + value


def address(port):
    return text(b"127.0.0.1") + struct.pack(">i", port)


class Session(socketserver.BaseRequestHandler):
    is_logged_in = False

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

    def answer(self, request):
        """None hangs up, as a broker does on a client that has not logged in."""
        kind, _, number, name_length = struct.unpack_from(">hh4sh", request)
        if kind == API_VERSIONS:
            return self.with_sasl(self.forward(request))
        if kind == SASL_HANDSHAKE:
            return number + struct.pack(">hi", 0, 1) + text(b"PLAIN")
        if kind == SASL_AUTHENTICATE:
            self.is_logged_in = request[10 + name_length + 4:] == self.server.login
            code, words = (0, b"") if self.is_logged_in else (AUTHENTICATION_FAILED, b"Invalid password")
            return number + struct.pack(">h", code) + text(words) + framed(b"")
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
        self.login = f"\0{user}\0{password}".encode()
        self.certificate, key = test.folder / "gate.pem", test.folder / "gate.key"
        test.spawn("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1",
                   "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-out", self.certificate,
                   "-keyout", key).wait()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.shutdown)
