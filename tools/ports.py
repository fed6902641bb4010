"""Ports on loopback for the servers of tests and benchmarks.

A server binds its port some time after it was chosen, and again after each restart. So a port stays its
process's until that ends: it is below those that the kernel hands out, and its byte of a file is locked.
"""

import fcntl
import functools
import os
import secrets
import socket
import tempfile
import threading
from contextlib import ExitStack

PORTS = range(10000, 30000)

given: set[int] = set()  # the file's locks do not keep out their own process
choosing = threading.Lock()


@functools.cache
def claims_file() -> int:
    path = os.path.join(tempfile.gettempdir(), f"tidemark-ports-{os.geteuid()}")
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def claim(ports: range) -> bool:
    if not given.isdisjoint(ports):
        return False
    claims = claims_file()
    try:
        fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, len(ports), ports.start)
        given.update(ports)
        with ExitStack() as sockets:
            for port in ports:
                for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                    sockets.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def free_ports(count: int) -> int:
    """The first of so many neighbouring ports."""
    with choosing:
        for _ in PORTS:
            first = secrets.choice(PORTS[:-count])
            if claim(range(first, first + count)):
                return first
    raise RuntimeError(f"no {count} neighbouring ports are free from {PORTS.start} to {PORTS.stop}")
