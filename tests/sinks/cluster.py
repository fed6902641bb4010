"""librdkafka's mock cluster in this process, or the real one that TIDEMARK_KAFKA names; read back by kcat."""

import ctypes
import json
import os
import shutil
import subprocess
import unittest
from collections import namedtuple

from tests.harness.program import PATIENCE_S

PRODUCE = 0
NOT_LEADER = 6
REQUEST_TIMED_OUT = 7
MESSAGE_TOO_LARGE = 10
NOT_ENOUGH_REPLICAS = 19
TOPIC_AUTHORIZATION_FAILED = 29
UNKNOWN_TOPIC = 3
CONNECTION_CLOSED = -195
BROKERS = (1, 2, 3)

Message = namedtuple("Message", "topic partition key value")


def java_partition(key, partitions):
    """MurmurHash2 with Kafka's seed, as its Java client applies it."""
    def mix(value):
        return value * 0x5bd1e995 & 0xffffffff
    state = 0x9747b28c ^ len(key)
    whole = len(key) // 4 * 4
    for at in range(0, whole, 4):
        word = mix(int.from_bytes(key[at:at + 4], "little"))
        state = mix(state) ^ mix(word ^ word >> 24)
    if whole < len(key):
        state = mix(state ^ int.from_bytes(key[whole:], "little"))
    state = mix(state ^ state >> 13)
    return ((state ^ state >> 15) & 0x7fffffff) % partitions


class Cluster:
    def __init__(self, brokers):
        if shutil.which("kcat") is None:
            raise unittest.SkipTest("no kcat: apt-get install kcat")
        self.brokers = brokers

    def kcat(self, *flags):
        return subprocess.run(["kcat", "-q", "-F", os.devnull, "-b", self.brokers, "-J", *flags], check=True,
                              stdout=subprocess.PIPE, timeout=PATIENCE_S).stdout

    def topics(self, prefix):
        """The number of partitions of each, by its name without the prefix."""
        return {topic["topic"][len(prefix):]: len(topic["partitions"])
                for topic in json.loads(self.kcat("-L"))["topics"] if topic["topic"].startswith(prefix)}

    def read(self, prefix, topic, hidden=()):
        """In order within each partition, and without those at the hidden (partition, offset)."""
        lines = self.kcat("-C", "-e", "-o", "beginning", "-X", "fetch.wait.max.ms=10", "-t", prefix + topic)
        return [Message(topic, message["partition"], message["key"], message["payload"])
                for message in map(json.loads, lines.splitlines())
                if (message["partition"], message["offset"]) not in hidden]


class MockCluster(Cluster):
    def __init__(self, test, brokers=len(BROKERS)):
        self.library = library = ctypes.CDLL("librdkafka.so.1")
        for name in ("conf_new", "new", "mock_cluster_new"):
            getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        conf = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(conf, b"log_level", b"0", None, ctypes.c_size_t(0))
        client = ctypes.c_void_p(library.rd_kafka_new(0, conf, None, ctypes.c_size_t(0)))
        test.addCleanup(library.rd_kafka_destroy, client)
        self.handle = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, brokers))
        test.addCleanup(self.call, "cluster_destroy")
        super().__init__(self.call("cluster_bootstraps").decode())

    def call(self, name, *arguments):
        return getattr(self.library, f"rd_kafka_mock_{name}")(
            self.handle, *(value.encode() if isinstance(value, str) else value for value in arguments))

    def fail_requests(self, *errors):
        """The next produce requests, one each."""
        self.call("push_request_errors_array", PRODUCE, ctypes.c_size_t(len(errors)),
                  (ctypes.c_int * len(errors))(*errors))

    def heal(self):
        self.call("clear_request_errors", PRODUCE)

    def set_all(self, state):
        for broker in BROKERS:
            self.call(f"broker_set_{state}", broker)
