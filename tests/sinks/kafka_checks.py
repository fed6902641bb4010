"""Holds a feed's topics to Kafka's guarantee."""

import json
from collections import defaultdict

from tests.harness.sink import Row, Table, database_contents, decode, parse_time
from tests.sinks import cluster as kafka


class TopicChecks:
    """For a test that has `kafka` and `prefix`."""

    def read(self, topic):
        return self.kafka.read(self.prefix, topic)

    def check_topic(self, topic):
        """Asserts the guarantees. Returns the tables that first sightings give, and the repeats' count."""
        partitions = self.kafka.topics(self.prefix)[topic]
        resolved, newest, seen, repeats = {}, {}, set(), 0
        tables = defaultdict(Table)
        for message in self.read(topic):
            fields = decode(message.value)
            if "resolved" in fields:
                self.assertGreaterEqual(parse_time(fields["resolved"]),
                                        resolved.get(message.partition, (0, 0)))
                resolved[message.partition] = parse_time(fields["resolved"])
                continue
            source, time = fields.get("source"), parse_time(fields["updated"])
            self.assertGreater(time, resolved.get(message.partition, (0, 0)),
                               "a row follows its resolved message")
            if not fields.get("truncate"):
                self.assertEqual(json.loads(message.key), [source] * bool(source) + fields["key"])
                self.assertEqual(message.partition, kafka.java_partition(message.key.encode(), partitions))
            if (message.partition, message.value) in seen:
                repeats += 1
                continue
            seen.add((message.partition, message.value))
            self.assertGreaterEqual(time, newest.get((message.partition, message.key), (0, 0)), message)
            newest[message.partition, message.key] = time
            tables[source, message.partition].apply(Row(source, topic, time, fields, None))
        self.assertEqual((len(resolved), len(set(resolved.values()))), (partitions, 1))
        return tables, repeats

    def compare(self, topic, urls, table=None):
        tables, repeats = self.check_topic(topic)
        for source, url in urls.items():
            contents = Table().contents()
            for (owner, _), part in tables.items():
                contents.update(part.contents() if owner == source else {})
            self.assertTrue(contents == database_contents(url)[table or topic],
                            f"{topic} of {source} differs")
        return repeats
