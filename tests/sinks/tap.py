"""A loopback proxy before a test's own server. The test sees the bytes, and can hold or change them."""

import socket
import threading
from contextlib import suppress


class Tap:
    def __init__(self, test, port, to_client, to_server=bytes):
        self.port, self.to_client, self.to_server = port, to_client, to_server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        test.addCleanup(self.listener.close)
        test.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=self.forward, args=[client, server, self.to_server], daemon=True).start()
            self.forward(server, client, self.to_client)

    def forward(self, source, target, change):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                target.sendall(change(data))
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
