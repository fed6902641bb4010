"""A bad network between two interfaces of a test's own namespace.

Usage: forwarder.py RELAY_SIDE APPLIANCE_SIDE CAPTURE. Each line on standard input is a JSON object that
replaces its faults, and is answered with what it has done so far.
"""

import json
import random
import select
import socket
import struct
import sys
import time
from collections import Counter

EVERY_PROTOCOL = 3
HEADERS = 42
PACKET_HEADER = 16
HOLD_S = 0.005


def is_udp(frame):
    return frame[12:14] == b"\x08\x00" and frame[23] == socket.IPPROTO_UDP


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", 0xffff - (total - 1) % 0xffff - 1)


def with_payload(frame, payload):
    """A sound frame, so that the payload gets past the kernel or the port."""
    ip = frame[14:16] + struct.pack("!H", 28 + len(payload)) + frame[18:24] + bytes(2) + frame[26:34]
    udp = frame[34:38] + struct.pack("!HH", 8 + len(payload), 0)
    return frame[:14] + ip[:10] + checksum(ip) + ip[12:] + udp + payload


class Forwarder:
    def __init__(self, names, capture):
        self.sides = []
        for name in names:
            side = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            side.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            side.bind((name, EVERY_PROTOCOL))
            self.sides.append(side)
        self.capture = capture
        self.random = random.Random(1)
        self.faults = {}
        self.done = Counter()
        self.held = []
        self.earlier = {side: [] for side in self.sides}

    def happens(self, fault):
        happens = self.random.random() < self.faults.get(fault, 0)
        self.done[fault] += happens
        return happens

    def bad_copies(self, frame, target):
        payload = frame[HEADERS:]
        place = self.random.randrange(len(payload))
        if self.happens("alter"):
            flipped = payload[place] ^ 1 << self.random.randrange(8)
            yield with_payload(frame, payload[:place] + bytes([flipped]) + payload[place + 1:])
        if self.happens("cut"):
            yield with_payload(frame, payload[:place])
        if self.happens("cut_frame"):
            yield frame[:HEADERS + place]
        if self.happens("random"):
            yield with_payload(frame, self.random.randbytes(place))
        if self.happens("random_body"):
            yield with_payload(frame,
                               payload[:PACKET_HEADER] + self.random.randbytes(len(payload) - PACKET_HEADER))
        if self.happens("other_session"):
            yield with_payload(frame, payload[:4] + b"\xff\xff\xff\x7f" + payload[8:])
        if self.earlier[target] and self.happens("replay"):
            yield self.random.choice(self.earlier[target])
        self.earlier[target] = [*self.earlier[target][-200:], frame]

    def forward(self, frame, target):
        self.capture.write(frame)
        self.done["largest"] = max(self.done["largest"], len(frame) - 14)
        if self.happens("loss") or (is_udp(frame) and (self.happens("udp_loss") or
                                                       len(frame) - 14 > self.faults.get("udp_mtu", 9000))):
            return
        # The bad copies go first, so that each gets its chance before the real packet is known.
        for copy in self.bad_copies(frame, target) if is_udp(frame) else ():
            target.send(copy)
        if self.happens("duplication"):
            target.send(frame)
        if self.happens("reordering"):
            self.held.append((time.monotonic() + HOLD_S, frame, target))
        else:
            target.send(frame)

    def run(self):
        while True:
            for ready in select.select([sys.stdin, *self.sides], [], [], HOLD_S if self.held else None)[0]:
                if ready is not sys.stdin:
                    frame, address = ready.recvfrom(1 << 16)
                    if address[2] != socket.PACKET_OUTGOING:
                        self.forward(frame, self.sides[ready is self.sides[0]])
                elif line := sys.stdin.readline():
                    self.faults = json.loads(line)
                    self.capture.flush()
                    print(json.dumps(self.done), flush=True)
                else:
                    return
            while self.held and self.held[0][0] <= time.monotonic():
                _, frame, target = self.held.pop(0)
                target.send(frame)


if __name__ == "__main__":
    with open(sys.argv[3], "wb") as capture_file:
        Forwarder(sys.argv[1:3], capture_file).run()
