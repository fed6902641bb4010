"""A mock cluster that fences a transactional producer, as a real broker does.

librdkafka's mock gives each producer of a transactional id a number of its own, lets the earlier ones go on,
and shows consumers every message. So the proxies refuse all but the newest, and note what was committed."""

import struct
import threading
from collections import defaultdict

from tests.harness.program import PATIENCE_S
from tests.sinks.kafka_gate import text
from tests.sinks.kafka_sequences import (FIND_COORDINATOR, SequencedCluster, answer_head, batch_in, body_of,
                                         take_text)

INIT_PRODUCER_ID = 22
ADD_PARTITIONS = 24
END_TRANSACTION = 26
COORDINATOR_NOT_AVAILABLE = 15
INVALID_PRODUCER_EPOCH = 47
TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53


def partitions_refused(body):
    """The answer to the rest of a request that adds partitions to a transaction."""
    answer, (topics,), body = body[:4], struct.unpack_from(">i", body), body[4:]
    for _ in range(topics):
        topic, body = take_text(body)
        (count,) = struct.unpack_from(">i", body)
        answer += text(topic) + body[:4] + b"".join(
            body[at:at + 4] + struct.pack(">h", INVALID_PRODUCER_EPOCH) for at in range(4, 4 + 4 * count, 4))
        body = body[4 + 4 * count:]
    return bytes(4) + answer


class Hold:
    """Of one request, on its way to the broker."""

    def __init__(self, is_wanted):
        self.is_wanted = is_wanted
        self.has_caught, self.may_go, self.is_answered = (threading.Event() for _ in range(3))


class FencingCluster(SequencedCluster):
    def __init__(self, test, host):
        super().__init__(test, host)
        self.test = test
        self.newest = {}  # each transactional id's producer
        self.inits = 0
        self.fenced = 0  # requests
        self.coordinator_error = 0
        self.open = defaultdict(list)  # each producer's offsets that are not committed, with their places
        self.holds = []

    def hold_next(self, kind, containing=b"", after=b""):
        """The next such request, once one with the bytes `after` has come."""
        has_come = False

        def is_wanted(request):
            nonlocal has_come
            has_come |= after in request
            return has_come and request[1] == kind and containing in request
        self.holds.append(hold := Hold(is_wanted))
        self.test.addCleanup(hold.may_go.set)
        return hold

    def uncommitted(self, topic):
        """The partitions and offsets that a consumer with read_committed does not see."""
        with self.lock:
            return {place[1:] for places in self.open.values() for place in places
                    if place[0] == topic.encode()}

    def answer(self, request, forward):
        with self.lock:
            hold = next((hold for hold in self.holds if hold.is_wanted(request)), None)
            if hold is not None:
                self.holds.remove(hold)
        if hold is None:
            return self.answer_now(request, forward)
        hold.has_caught.set()
        hold.may_go.wait(PATIENCE_S)
        try:
            return self.answer_now(request, forward)
        finally:
            hold.is_answered.set()

    def answer_now(self, request, forward):
        kind, number = int.from_bytes(request[:2], "big"), request[4:8]
        if kind == FIND_COORDINATOR and self.coordinator_error:
            return number + struct.pack(">ihhihi", 0, self.coordinator_error, -1, -1, 0, -1)
        handle = {INIT_PRODUCER_ID: self.init, ADD_PARTITIONS: self.add_partitions,
                  END_TRANSACTION: self.end}.get(kind)
        if handle is None:
            return super().answer(request, forward)
        with self.lock:
            return handle(request, forward)

    def is_fenced(self, name, producer):
        is_fenced = bool(name) and self.newest.get(name) != producer
        self.fenced += is_fenced
        return is_fenced

    def init(self, request, forward):
        """Its version is a flexible one: a byte follows each header, and a text has its length plus one."""
        body = body_of(request)[1:]
        name = body[1:body[0]]
        (current,) = struct.unpack_from(">4xq", body, 1 + len(name))
        if current >= 0 and self.is_fenced(name, current):
            return request[4:8] + struct.pack(">xihqhx", 0, INVALID_PRODUCER_EPOCH, -1, -1)
        answer = forward(request)
        code, producer = struct.unpack_from(">9xhq", answer)
        if name and code == 0:
            self.newest[name] = producer
            self.inits += 1
        return answer

    def add_partitions(self, request, forward):
        name, rest = take_text(body_of(request))
        if self.is_fenced(name, *struct.unpack_from(">q", rest)):
            return request[4:8] + partitions_refused(rest[10:])
        return forward(request)

    def end(self, request, forward):
        name, rest = take_text(body_of(request))
        producer, commits = struct.unpack_from(">q2x?", rest)
        if self.is_fenced(name, producer):
            return request[4:8] + struct.pack(">ih", 0, INVALID_PRODUCER_EPOCH)
        answer = forward(request)
        if commits and answer.endswith(bytes(2)):
            self.open.pop(producer, None)
        return answer

    def produce(self, request, forward):
        (name, _), batch = take_text(body_of(request)), batch_in(request)
        head = request[4:8] + answer_head(batch)
        if self.is_fenced(name, batch.producer):
            return head + struct.pack(">hqqqi", INVALID_PRODUCER_EPOCH, -1, -1, -1, 0)
        answer = super().produce(request, forward)
        if name and answer and answer.startswith(head + bytes(2)):
            (first,) = struct.unpack_from(">q", answer, len(head) + 2)
            self.open[batch.producer] += [(batch.topic, batch.partition, offset)
                                          for offset in range(first, first + batch.count)]
        return answer
