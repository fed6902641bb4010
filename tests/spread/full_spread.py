"""The long form: many kills, each at a write to the bucket that is drawn by lot."""

from tests.lake.bank import rounds
from tests.spread.shards import SpreadTest


class CrashTest(SpreadTest):
    def test_no_crash_in_a_regrouping_loses_or_doubles_a_row(self):
        self.start_load()
        self.host.create("--with=nodes=3")
        self.suffer(rounds(60))
        sink = self.check_bank(self.host)
        print(f"\n{len(sink.rows)} rows in {len(sink.files)} files", flush=True)
