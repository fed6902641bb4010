"""A relay's session with an appliance of one core, in the clear, as lines of a kind and hex bytes.

    claim, relay         the relay's claim, and one of its messages
    answer, appliance    an answer to the claim, and a message to the relay
    packet               a packet of the relay's stream
"""

import itertools
import select
import socket

from tests.faults.wire import (ANSWER_SIZE, BARRIER_DONE, CLAIM_SIZE, HEADER, RELEASE, START, Link, kind_of,
                               udp_socket, with_port)

# In place of the port that the appliance had.
RECORDED_PORT = 7401


def udp_address(appliance):
    return "127.0.0.1", appliance.port + 1


class Recorder:
    """Stands between a relay that it starts and the appliance. It passes things on only within `until`."""

    def __init__(self, appliance, key, urls):
        test = appliance.test
        self.appliance, self.events = appliance, []
        listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
        key_file = test.new_file("recorded.key",
                                 f"{key.partition('@')[0]}@127.0.0.1:{listener.getsockname()[1]}")
        appliance.start_relay(key_file, urls)
        self.near = Link(test, listener.accept()[0], key, is_relay=False)
        self.far = Link.to(appliance, key)
        self.udp, self.relay_address = udp_socket(test), None
        self.far.write(self.note("claim", self.near.read(CLAIM_SIZE)))
        for _ in range(2):
            self.near.write(self.note("answer", self.far.read(ANSWER_SIZE)))

    def note(self, kind, data):
        self.events.append((kind, data))
        return data

    def pass_message_to_relay(self):
        message = recorded = self.far.read_message()
        if kind_of(message) == START:
            recorded = with_port(message, udp_address(self.appliance)[1], RECORDED_PORT)
            message = with_port(recorded, RECORDED_PORT, self.udp.getsockname()[1])
        self.note("appliance", recorded)
        self.near.write(message)

    def pass_packet(self):
        datagram, sender = self.udp.recvfrom(1 << 16)
        if sender == udp_address(self.appliance):
            self.udp.sendto(self.near.seal(self.far.open(datagram)), self.relay_address)
        else:
            self.relay_address = sender
            packet = self.note("packet", self.near.open(datagram))
            self.udp.sendto(self.far.seal(packet), udp_address(self.appliance))

    def until(self, condition, what):
        def step():
            while self.near.has_input():
                self.far.write(self.note("relay", self.near.read_message()))
            while self.far.has_input():
                self.pass_message_to_relay()
            while select.select([self.udp], [], [], 0)[0]:
                self.pass_packet()
            return condition()
        self.appliance.wait_until(step, what)

    def save(self, path):
        path.write_text("".join(f"{kind} {data.hex()}\n" for kind, data in self.events))


def load_events(path):
    return [(kind, bytes.fromhex(data)) for kind, data in map(str.split, path.read_text().splitlines())]


class Player:
    """Plays the relay's part, and holds the appliance to the messages on which the rest depends."""

    def __init__(self, appliance, key, events):
        self.test, self.appliance, self.events = appliance.test, appliance, events
        self.link = Link.to(appliance, key)
        self.udp = udp_socket(self.test)
        self.packets, self.numbers, self.received = [], itertools.count(1), []
        self.link.write(events[0][1])

    def until(self, condition, what):
        """It reads no acks, but sends the whole stream again and again."""
        def step():
            for packet in self.packets:
                header = HEADER.pack(*HEADER.unpack_from(packet)[:-1], next(self.numbers))
                self.udp.sendto(self.link.seal(header + packet[HEADER.size:]), udp_address(self.appliance))
            while self.link.has_input():
                self.received.append(self.link.read_message())
            return condition()
        return self.appliance.wait_until(step, what)

    def expect(self, recorded):
        kind = kind_of(recorded)
        if kind == START:
            recorded = with_port(recorded, RECORDED_PORT, udp_address(self.appliance)[1])
        message = self.until(lambda: next((each for each in self.received if kind_of(each) == kind), None),
                             f"a message of kind {kind} comes")
        self.received.remove(message)
        self.test.assertEqual(message.hex(), recorded.hex())

    def play(self):
        for kind, data in self.events:
            if kind == "answer":  # all but its port
                answer = self.link.read(ANSWER_SIZE)
                self.test.assertEqual(answer[:6] + answer[8:], data[:6] + data[8:])
            elif kind == "relay":
                self.link.write(data)
            elif kind == "packet":
                self.packets.append(data)
            elif kind == "appliance" and kind_of(data) in (START, BARRIER_DONE):
                self.expect(data)

    def released(self):
        return max(map(position_released, self.received), default=0)


def position_released(message):
    return int.from_bytes(message[11:], "little") if kind_of(message) == RELEASE else 0
