"""Stands between relays and an appliance of one core, and keeps in the clear all that passes."""

import select
import socket
import threading

from tests.faults.recording import udp_address
from tests.faults.wire import ANSWER_SIZE, CLAIM_SIZE, START, Link, kind_of, udp_socket, with_port


class TappedLink:
    def __init__(self, tap, connection):
        self.tap = tap
        self.near = Link(tap.test, connection, tap.key, is_relay=False)
        self.far = Link.to(tap.appliance, tap.key)
        self.udp, self.relay_address, self.answers = udp_socket(tap.test), None, 0
        self.far.write(self.near.read(CLAIM_SIZE))

    def read_for_relay(self):
        if self.answers < 2:
            self.answers += 1
            return self.far.read(ANSWER_SIZE)
        message = self.far.read_message()
        self.tap.messages.append(message)
        if kind_of(message) == START:
            return with_port(message, udp_address(self.tap.appliance)[1], self.udp.getsockname()[1])
        return message

    def step(self):
        while self.near.has_input():
            self.tap.messages.append(self.near.read_message())
            self.far.write(self.tap.messages[-1])
        while self.far.has_input():
            self.near.write(self.read_for_relay())
        while select.select([self.udp], [], [], 0)[0]:
            datagram, sender = self.udp.recvfrom(1 << 16)
            if sender == udp_address(self.tap.appliance):
                self.udp.sendto(self.near.seal(self.far.open(datagram)), self.relay_address)
            else:
                self.relay_address = sender
                self.tap.packets.append(self.near.open(datagram))
                self.udp.sendto(self.far.seal(self.tap.packets[-1]), udp_address(self.tap.appliance))

    def close(self):
        self.near.connection.close()
        self.far.connection.close()


class Wiretap:
    """A relay that is started with its `key_file` goes through it. Stop it before the test's clean-ups, which
    close its links."""

    def __init__(self, appliance, *sources):
        self.appliance, self.test = appliance, appliance.test
        self.messages, self.packets, self.links = [], [], []
        self.key = appliance.create_key("tap", *sources).read_text()
        self.listener = self.test.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.key_file = self.test.new_file(
            "tapped.key", f"{self.key.partition('@')[0]}@127.0.0.1:{self.listener.getsockname()[1]}")
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self):
        """Either end may be killed at any moment. The relay then calls again."""
        while not self.stopping.is_set():
            ends = [end for link in self.links for end in (link.near, link.far, link.udp)]
            if self.listener in select.select([self.listener, *ends], [], [], 0.05)[0]:
                connection = self.listener.accept()[0]
                try:
                    self.links.append(TappedLink(self, connection))
                except (AssertionError, OSError):
                    connection.close()
            for link in list(self.links):
                try:
                    link.step()
                except (AssertionError, OSError):
                    link.close()
                    self.links.remove(link)

    def stop(self):
        self.stopping.set()
        self.thread.join()
