"""Feeds of generator sources, whose rows are known in advance."""

from collections import Counter

from tests.harness.program import ProgramTest
from tests.harness.sink import Sink


class GeneratedTest(ProgramTest):
    def expect_rows(self, appliance, feed, sink, counts):
        """Waits for the feed's end. `counts` is by source name."""
        appliance.wait_until(lambda: appliance.feed(feed)["state"] != "running", "the feed has ended")
        shown = appliance.feed(feed)
        self.assertEqual(shown["state"], "succeeded", shown)
        rows = Sink(sink).rows
        self.assertEqual(Counter(row.source for row in rows), counts)
        self.assertEqual(len({(row.source, row.topic, *row.fields["key"]) for row in rows}), len(rows))
