"""Ports on loopback for the servers of tests and benchmarks."""

import os
import socket
from contextlib import ExitStack


def free_ports(count: int) -> int:
    """The first of so many neighbouring ports, below those that the kernel hands out by itself."""
    while True:
        first = 10000 + int.from_bytes(os.urandom(2), "big") % 20000
        try:
            with ExitStack() as sockets:
                for port in range(first, first + count):
                    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                        sockets.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", port))
            return first
        except OSError:
            continue
