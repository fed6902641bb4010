"""A mock cluster that checks an idempotent producer's sequence numbers, as a real broker does.

librdkafka's mock checks them only in a request with a transactional id. It appends any other batch as often
as it comes, and in any order. So a proxy before each broker keeps that state, for the whole cluster."""

import socket
import socketserver
import struct
import threading
from collections import defaultdict, namedtuple
from contextlib import suppress

from tests.sinks.cluster import PRODUCE, MockCluster
from tests.sinks.kafka_gate import METADATA, address, framed, read_frame, text

FIND_COORDINATOR = 10
OUT_OF_ORDER_SEQUENCE = 45
BATCHES_REMEMBERED = 5
PRODUCER_AT = 43  # in a batch of records

Batch = namedtuple("Batch", "topic partition producer epoch sequence count")


def take_text(data):
    """Gives it, empty if it is null, and what follows."""
    end = 2 + max(struct.unpack_from(">h", data)[0], 0)
    return data[2:end], data[end:]


def body_of(request):
    return take_text(request[8:])[1]


def batch_in(request):
    """librdkafka sends one batch in a request."""
    _, body = take_text(body_of(request))
    topic, rest = take_text(body[10:])
    partitions, partition = struct.unpack_from(">ii", rest)
    assert (*struct.unpack_from(">2xh", request), *struct.unpack_from(">6xi", body), partitions) == (7, 1, 1)
    return Batch(topic, partition, *struct.unpack_from(">qhii", rest, 12 + PRODUCER_AT))


def answer_head(batch):
    """What lies between an answer's number and its error code."""
    return struct.pack(">i", 1) + text(batch.topic) + struct.pack(">ii", 1, batch.partition)


class Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (suppress(OSError), socket.create_connection(("127.0.0.1", self.server.upstream)) as self.broker,
              self.request.makefile("rb") as requests, self.broker.makefile("rb") as self.answers):
            while request := read_frame(requests):
                if not (answer := self.server.cluster.answer(request, self.forward)):
                    break
                self.request.sendall(framed(answer))

    def forward(self, request):
        self.broker.sendall(framed(request))
        return read_frame(self.answers)


class Front(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, test, cluster, broker, host):
        super().__init__((host, 0), Session)
        test.addCleanup(self.server_close)
        self.cluster, self.upstream, self.port = cluster, int(broker.split(":")[1]), self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        test.addCleanup(self.shutdown)


class SequencedCluster(MockCluster):
    def __init__(self, test, host="127.0.0.1"):
        super().__init__(test)
        self.host = host
        self.lock = threading.Lock()
        self.appended = defaultdict(list)  # each producer's batches in a partition, with their answers
        self.answers_to_lose = 0  # the next batches are appended, and then their connection is closed
        self.duplicates = 0
        self.out_of_order = 0
        self.fronts = [Front(test, self, broker, host) for broker in self.brokers.split(",")]
        self.brokers = ",".join(f"{host}:{front.port}" for front in self.fronts)

    def set_all(self, state):
        """Not between an append and its answer, which the proxy has to see."""
        with self.lock:
            super().set_all(state)

    def answer(self, request, forward):
        """Nothing hangs up."""
        kind = int.from_bytes(request[:2], "big")
        if kind == PRODUCE:
            with self.lock:
                return self.produce(request, forward)
        answer = forward(request)
        for front in self.fronts if kind in (METADATA, FIND_COORDINATOR) else ():
            answer = answer.replace(address(front.upstream), address(front.port, self.host))
        return answer

    def produce(self, request, forward):
        batch, number = batch_in(request), request[4:8]
        if batch.producer < 0:
            earlier = []
        else:
            earlier = self.appended[batch.topic, batch.partition, batch.producer]
        if answer := dict(earlier[-BATCHES_REMEMBERED:]).get(batch):
            self.duplicates += 1
            return number + answer
        # A broker takes any first number from a producer that it does not know.
        last = earlier[-1][0] if earlier else None
        if last and batch.sequence != (last.sequence + last.count if batch.epoch == last.epoch else 0):
            self.out_of_order += 1
            return number + answer_head(batch) + struct.pack(">hqqqi", OUT_OF_ORDER_SEQUENCE, -1, -1, -1, 0)
        answer = forward(request)
        if answer.startswith(number + answer_head(batch) + struct.pack(">h", 0)):
            earlier.append((batch, answer[4:]))
            if self.answers_to_lose > 0:
                self.answers_to_lose -= 1
                return None
        return answer
