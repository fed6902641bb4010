"""A loopback proxy before a test's own server that holds queries back, so that the test can act at an
exact point of a scan or a backlog."""

import contextlib
import socket
import threading

CHUNK_QUERY = b"SAVEPOINT chunk"
BATCH_QUERY = b"pg_logical_slot_peek_binary_changes"


class Valve:
    """Holds each such `query` for which `holds(number, sql)` is true, until it is opened. After
    `answer_limit` bytes of an answer to any of them it hangs up, or with `stalls` falls silent."""

    def __init__(self, database, holds=lambda number, sql: False, query=CHUNK_QUERY, answer_limit=None,
                 stalls=False, address=("127.0.0.1", 0)):
        self.query, self.answer_limit, self.stalls = query, answer_limit, stalls
        self.allowances = {}
        self.server_port = database.cluster.port
        self.holds = holds
        self.queries = []
        self.held = 0
        self.lock = threading.Lock()
        self.opened = threading.Event()
        self.listener = socket.create_server(address)
        port = self.listener.getsockname()[1]
        self.url = f"postgres://postgres@{address[0]}:{port}/{database.name}?sslmode=disable"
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
                if self.query in data:
                    self.allowances[target] = self.answer_limit
                    if self.must_hold(data):
                        self.opened.wait()
                target.sendall(self.rewrite(data))
                if self.is_spent(source, len(data)):
                    break
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def rewrite(self, data):
        return data

    def is_spent(self, server, length):
        if self.allowances.get(server) is None:
            return False
        self.allowances[server] -= length
        if self.allowances[server] <= 0 and self.stalls:
            self.opened.wait()
        return self.allowances[server] <= 0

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
