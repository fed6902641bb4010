"""A loopback proxy before a test's own server that holds a scan's queries back, so that the test can act at
an exact point of the scan."""

import contextlib
import socket
import threading

CHUNK_QUERY = b"COPY (SELECT"


class Valve:
    """Holds each chunk's query for which `holds(number, sql)` is true, until it is opened."""

    def __init__(self, database, holds):
        self.server_port = database.cluster.port
        self.holds = holds
        self.queries = []
        self.held = 0
        self.lock = threading.Lock()
        self.opened = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        port = self.listener.getsockname()[1]
        self.url = f"postgres://postgres@127.0.0.1:{port}/{database.name}?sslmode=disable"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            answers = threading.Thread(target=self.forward, args=[server, client], daemon=True)
            answers.start()
            self.forward(client, server)
            answers.join()

    def forward(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if CHUNK_QUERY in data and self.must_hold(data):
                    self.opened.wait()
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def must_hold(self, sql):
        with self.lock:
            holds = self.holds(len(self.queries), sql)
            self.queries.append(sql)
            self.held += holds
            return holds

    def open(self):
        self.opened.set()

    def close(self):
        self.open()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
