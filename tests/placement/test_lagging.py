"""No shard holds up another."""

import json

from tests.harness.control import connect
from tests.harness.database import QUICK, Database, DatabaseTest
from tests.harness.program import FAST, ProgramTest
from tests.harness.sink import Sink, published_files, resolved_times
from tools.throwaway_postgres import Cluster

SLOT_POSITION = """SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots
    WHERE database = current_database()"""


def lagging_sources(control):
    return {span["source"] for span in control.ask("spans", lagging=True)["spans"]}


class StoppedShardTest(DatabaseTest):
    def run_shards(self, *flags):
        return self.start("run", *(f"--source={name}={url}" for name, url in self.urls.items()), "--sink",
                          self.sink,
                          "--cores", "2", "--control", self.folder / "control", *FAST, *flags)

    def write_and_see_it_published(self, feed, first):
        self.database.query("INSERT INTO item SELECT generate_series(%s, %s)", [first, first + 499])
        written_to = self.database.value("SELECT pg_current_wal_lsn() - '0/0'")
        feed.wait_until(lambda: self.database.value(SLOT_POSITION) >= written_to,
                        "the live shard's slot advances")
        self.assertEqual(sorted(row.fields["key"][0] for row in Sink(self.sink).rows if row.source == "live"),
                         list(range(first + 500)))

    def test_the_other_shard_goes_on_and_a_restart_repeats_nothing(self):
        other_cluster = self.enterContext(Cluster(**QUICK))
        other = Database(other_cluster)
        self.urls = {"live": self.database.url, "down": other.url}
        for database in (self.database, other):
            database.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (0)")
        feed = self.run_shards("--with", "lagging_threshold=2s")
        control = connect(self, feed, self.folder / "control")
        feed.wait_until(lambda: resolved_times(self.sink), "both are scanned")

        other_cluster.stop()
        feed.wait_until(lambda: control.source("down")["error"], "the loss is noticed")
        self.write_and_see_it_published(feed, 1)
        held_at = resolved_times(self.sink)[-1]
        feed.wait_until(lambda: "source down holds the high-water" in feed.log, "the log names the shard")
        feed.wait_until(lambda: lagging_sources(control) == {"down"},
                        "only its span lags")
        cli = ("--control", self.folder / "control")
        self.assertRegex(self.tidemark("spans", "--lagging", *cli).output,
                         r"default +down +item +\[0,256\) +\d")
        self.assertRegex(self.tidemark("status", *cli).output, r"Not healthy:\n.*source down: ")
        self.assertFalse(json.loads(self.tidemark("status", "--json", *cli).output)["healthy"])

        feed.kill()
        feed = self.run_shards()
        self.write_and_see_it_published(feed, 501)
        self.assertEqual(sum(row.time > held_at for row in Sink(self.sink).rows), 1000)

        other_cluster.start()
        other.query("INSERT INTO item VALUES (1)")
        newest = max(row.time for row in Sink(self.sink).rows)
        feed.wait_until(lambda: resolved_times(self.sink)[-1] > newest, "RESOLVED moves again")
        feed.stop()
        self.run_shards("--until", "now").wait()
        Sink(self.sink).compare(self.urls)


class CatchUpLimitTest(ProgramTest):
    def test_sources_with_a_backlog_take_turns(self):
        sources = [f"--source=s{number}=gen://?rows=3000" for number in range(8)]
        self.tidemark("run", *sources, "--sink", self.sink, "--cores", "2", "--with",
                      "concurrent_catch_ups=1")
        rows = Sink(self.sink).rows
        self.assertEqual([row.source for row in rows],
                         [f"s{number}" for number in range(8) for _ in range(3000)])
        sources_by_commit = {}
        for row in rows:
            sources_by_commit.setdefault(row.file.name.split("-")[1], set()).add(row.source)
        self.assertEqual({len(names) for names in sources_by_commit.values()}, {1})
        self.assertEqual(published_files(self.sink)[-1].suffix, ".RESOLVED")
