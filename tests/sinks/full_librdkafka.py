"""The Kafka tests again, with the program on a librdkafka that can log in to Kafka 4 with SCRAM."""

import os
import unittest
from pathlib import Path

from tests.feed.generated import failure_line
from tests.harness.program import EXTRAS
from tests.sinks import test_kafka
from tests.sinks.test_kafka import FEW, NOW

LIBRARY = EXTRAS / "kafka/lib/librdkafka.so.1"


def setUpModule():
    if not LIBRARY.exists():
        raise unittest.SkipTest(f"no newer librdkafka: micromamba create -p {EXTRAS}/kafka -c conda-forge "
                                "librdkafka")


class Newer:
    """As the manual has it. The mock cluster and kcat keep the system's library."""

    def start(self, *arguments, **popen):
        return super().start(*arguments, **popen, env={**os.environ, "LD_PRELOAD": str(LIBRARY)})


class SecurityTest(Newer, test_kafka.SecurityTest):
    def test_scram_works_with_kafka_4_or_the_library_is_named(self):
        self.feed(FEW, *NOW, settings=self.scram()).wait()
        self.assertEqual(sum(len(table.keyed) for table in self.check_topic("orders")[0].values()), 100)

    def test_a_wrong_password_is_not_blamed_on_the_library(self):
        self.assertRegex(failure_line(self.feed(FEW, settings=self.scram("hush")).wait(1)),
                         "SCRAM-SHA-256[^;]*; check the sink's sasl settings$")

    def test_it_is_the_newer_library_that_is_loaded(self):
        feed = self.feed(test_kafka.ENDLESS, settings=self.scram())
        feed.wait_until(lambda: self.gate.forwarded, "it has logged in")
        mapped = Path(f"/proc/{feed.child.pid}/maps").read_text().split()
        self.assertEqual({path for path in mapped if "librdkafka" in path}, {str(LIBRARY.resolve())})


class MessageTest(Newer, test_kafka.MessageTest):
    pass


class FaultTest(Newer, test_kafka.FaultTest):
    pass


class SettingsTest(Newer, test_kafka.SettingsTest):
    pass
