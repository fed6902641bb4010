"""Feeds as durable jobs, on `serve` with a real relay and real databases."""

import json
import os
import re
import subprocess
import time
import unittest
from pathlib import Path

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink, parse_time, published_files, resolved_times
from tests.network.appliance import Appliance
from tools.ports import free_ports

SHOP = """CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1);
    CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)"""


class JobTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.shards = {"eu": self.database, "us": self.new_database()}
        for database in self.shards.values():
            database.query(SHOP)
        self.urls = {name: database.url for name, database in self.shards.items()}
        self.appliance = Appliance(self, inside=self.wrapper()).start()
        self.control = connect(self, self.appliance.process, self.appliance.control)
        self.key = self.appliance.create_key("both", *self.urls)
        self.relay = self.start_relay()

    def start_relay(self):
        return self.appliance.start_relay(self.key, self.urls)

    def wrapper(self):
        return ()

    def feed_command(self, *words, status=0):
        return self.appliance.command("feed", *words, status=status)

    def wait_for_state(self, name, state):
        def reached():
            feed = self.appliance.feed(name)
            return feed["state"] == state and not feed["settling"] and feed
        return self.appliance.wait_until(reached, f"{name} is {state}")

    def wait_until_current(self, name):
        now = time.time_ns(), 0

        def is_current():
            resolved = self.appliance.feed(name)["resolved"]
            return resolved and parse_time(resolved) > now
        self.appliance.wait_until(is_current, f"{name} is resolved up to now")

    def wait_until_scanned(self, source, topic, after=(0, 0)):
        """A table that is added joins with its scan, which a RESOLVED can still precede."""
        def is_there():
            return any((row.source, row.topic) == (source, topic) and row.time > after
                       for row in Sink(self.sink).rows)
        self.appliance.wait_until(is_there, f"{topic} of {source} is scanned")

    def compare(self, sink, *sources, topics=None):
        return Sink(sink).compare({name: self.urls[name] for name in sources}, topics)


class LifeCycleTest(JobTest):
    def test_every_state_survives_a_restart(self):
        names = {"running": "live/../ü", "paused": "p", "failed": "f", "succeeded": "s", "canceled": "c"}
        fields = {"failed": {"tables": ["nothing"], "options": ["on_error=fail"]},
                  "succeeded": {"options": ["initial_scan=only"]}}
        for state, name in names.items():
            self.control.ask("feed.create", name=name, sources=["eu"], sink=str(self.folder / state),
                             **fields.get(state, {}))
        for state in ("paused", "canceled"):
            self.wait_until_current(names[state])
        self.feed_command("pause", "p")
        self.feed_command("cancel", "c")
        for state, name in names.items():
            self.wait_for_state(name, state)
        paused_at = self.appliance.feed("p")["high_water"]

        self.appliance.process.kill()
        self.database.query("INSERT INTO item VALUES (2)")
        self.appliance.start()
        self.assertEqual({feed["state"]: feed["name"] for feed in self.appliance.ask("feed", "list")}, names)
        self.assertEqual(self.appliance.feed("p")["high_water"], paused_at)
        self.assertIn("there is no table nothing", self.appliance.feed("f")["error"])
        for name in "fsc":
            self.assertIn("final", self.feed_command("resume", name, status=1).log)
        self.feed_command("resume", "p")
        for state in ("running", "paused"):
            self.wait_until_current(names[state])
            self.compare(self.folder / state, "eu")
        self.assertEqual(len(Sink(self.folder / "succeeded").rows), 2)
        self.appliance.wait_until(lambda: len(self.database.holdings()) == 4, "only two feeds hold anything")

    def test_alter_adds_and_drops_tables_and_sources(self):
        self.appliance.create_feed("shop", ["eu"], self.sink, "--table", "item")
        self.wait_until_current("shop")
        self.feed_command("alter", "shop", "--add-table", "other", "--add-source", "us")
        self.wait_until_scanned("eu", "other")
        self.wait_until_current("shop")
        self.compare(self.sink, "eu", "us")

        self.feed_command("alter", "shop", "--drop-table", "item", "--drop-source", "eu")
        self.appliance.wait_until(lambda: not self.appliance.feed("shop")["releasing"], "eu is released")
        self.assertEqual(self.database.holdings(), [])
        for database in self.shards.values():
            database.query("INSERT INTO item VALUES (2); UPDATE other SET id = 2")
        self.wait_until_current("shop")
        sink = self.compare(self.sink, "us", topics=["other"])
        self.assertEqual({(row.source, row.topic) for row in sink.rows if row.fields["key"] == [2]},
                         {("us", "other")})

        self.feed_command("alter", "shop", "--add-source", "eu", "--add-table", "item")
        self.wait_until_scanned("us", "item", after=sink.resolved[-1])
        self.wait_until_current("shop")
        self.compare(self.sink, "eu", "us")

    def test_a_table_that_the_source_refuses_fails_the_command(self):
        self.appliance.wait_until(lambda: len(self.appliance.relays()["connected"]) == 2, "it has a relay")
        create = ("create", "shop", "--source=eu", "--sink", self.sink)
        for words in ((*create, "--table=item", "--table=typo"), ("resume", "shop")):
            self.assertIn("there is no table typo", self.feed_command(*words, status=1).log)
        self.feed_command("alter", "shop", "--drop-table=typo")
        self.feed_command("resume", "shop")
        self.wait_until_current("shop")

    def test_a_paused_feed_remembers_what_it_set_aside(self):
        self.shards["us"].query("CREATE TABLE mark (step int)")
        self.appliance.create_feed("shop", ["eu", "us"], self.sink)
        self.wait_until_current("shop")
        self.feed_command("pause", "shop")
        self.appliance.process.stop()
        self.assertRegex(self.appliance.start().command("status").output,
                         "^Not healthy:\n  feed shop: set aside in source us: table public.mark .*FULL;\n\n")
        self.feed_command("alter", "shop", "--drop-table=mark")
        self.feed_command("resume", "shop")
        self.appliance.wait_until(lambda: self.appliance.feed("shop")["healthy"], "it is healthy")

    def test_a_gap_sets_one_source_aside_until_it_is_rescanned(self):
        self.appliance.create_feed("shop", ["eu", "us"], self.sink)
        self.appliance.create_feed("bystander", ["us"], self.folder / "bystander")
        self.wait_until_current("shop")
        self.feed_command("pause", "shop")
        self.database.drop_slots()
        self.database.query("UPDATE item SET id = 5")
        self.control.ask("feed.resume", name="shop")
        self.appliance.wait_until(lambda: self.appliance.feed("shop")["set_aside"], "it is set aside")
        self.wait_until_current("shop")
        line = "feed shop: set aside in source eu: .*slot .* is missing.*`tidemark feed rescan`"
        self.assertRegex(self.appliance.command("status").output, f"^Not healthy:\n(.*\n)*  {line}")
        for words in (("status",), ("feed", "show", "shop")):
            self.assertEqual(self.appliance.command(*words).output.count(" is missing"), 1)
        self.assertRegex(self.feed_command("show", "shop").output, f"\neu +set aside (.*\n)*{line}")
        self.wait_until_current("bystander")

        self.feed_command("rescan", "shop", "--source", "eu")
        self.wait_until_current("shop")
        self.appliance.process.stop()
        self.appliance.start()
        self.wait_until_current("shop")
        truncated = [row.source for row in self.compare(self.sink, "eu", "us").rows
                     if row.fields.get("truncate")]
        self.assertEqual(truncated, ["eu", "eu"])

    def test_a_cancel_reaches_a_relay_that_was_away(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.wait_until_current("shop")
        self.relay.stop()
        self.appliance.wait_until(lambda: "(no relay)" in self.feed_command("list").output,
                                  "the relay is missed")
        self.assertIn("keeps its slot", self.feed_command("cancel", "shop").output)
        self.appliance.process.stop()
        self.appliance.start()
        self.assertEqual(len(self.database.holdings()), 2)
        self.assertIn("feed shop: source eu is not released yet", self.appliance.command("status").output)
        self.appliance.start_relay(self.key, self.urls)
        self.appliance.wait_until(lambda: self.database.holdings() == [], "the source is released")

    def test_a_cancel_releases_a_source_that_a_restored_state_does_not_know(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.wait_until_current("shop")
        stored = self.appliance.state / "feeds" / "shop.json"
        backup = stored.read_bytes()
        self.feed_command("alter", "shop", "--add-source", "us")
        self.wait_until_scanned("us", "item")
        self.appliance.process.stop()
        stored.write_bytes(backup)
        self.appliance.start()
        self.assertIn("--add-source", self.wait_for_state("shop", "paused")["error"])
        self.feed_command("cancel", "shop")
        self.appliance.wait_until(lambda: all(shard.holdings() == [] for shard in self.shards.values()),
                                  "both sources are released")

    def test_a_sink_that_has_vanished_is_not_started_over(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.wait_until_current("shop")
        self.appliance.process.stop()
        self.sink.rename(self.folder / "unmounted")
        self.appliance.start()
        self.assertIn("no longer holds", self.wait_for_state("shop", "paused")["error"])
        self.assertIn("no longer holds", self.feed_command("resume", "shop", status=1).log)
        (self.folder / "unmounted").rename(self.sink)
        self.feed_command("resume", "shop")
        self.wait_until_current("shop")
        self.assertEqual(len(self.compare(self.sink, "eu").rows), 2)

    def test_a_source_that_never_had_a_relay_needs_no_release(self):
        self.appliance.create_feed("shop", ["typo"], self.sink)
        self.feed_command("cancel", "shop")
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.wait_until_current("shop")

    def test_a_relay_at_another_database_cannot_confirm_a_release(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.wait_until_current("shop")
        self.feed_command("pause", "shop")
        self.relay.stop()
        self.appliance.start_relay(self.key, {"eu": self.urls["us"]})
        self.control.ask("feed.cancel", name="shop")
        self.appliance.wait_until(lambda: "not the database" in self.appliance.process.log, "it is refused")
        self.assertEqual(self.appliance.feed("shop")["releasing"], ["eu"])
        self.feed_command("cancel", "shop", "--abandon")
        self.assertEqual((self.appliance.feed("shop")["releasing"], len(self.database.holdings())), ([], 2))

    def test_a_source_that_cannot_begin_is_not_healthy(self):
        blocker = self.database.connect()
        self.addCleanup(blocker.close)
        blocker.cursor().execute("BEGIN; SELECT txid_current()")
        self.appliance.create_feed("shop", ["eu"], self.sink, "--with", "lagging_threshold=500ms")
        self.appliance.wait_until(lambda: self.control.source("eu", "shop")["activity"] == "starting",
                                  "it starts")
        self.appliance.wait_until(lambda: not self.control.ask("status")["healthy"], "it is unhealthy")
        self.assertIn("source eu has not begun", self.appliance.command("status").output)
        self.assertIn("a source that has not begun", self.appliance.command("spans", "--lagging").output)
        self.appliance.wait_until(lambda: "it has not begun" in self.appliance.process.log, "the log says so")

    def test_wrong_feeds_are_refused_and_leave_nothing(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        for words, status, text in [
            (("shop", "--source=eu", "--sink", self.folder / "new"), 1, "already a feed shop"),
            (("new", "--source=eu", "--sink", f"{self.sink}/."), 1, "belongs to the feed shop"),
            (("new", "--source=eu", "--sink", self.sink / "in"), 1, "inside or around"),
            (("new", "--source=eu", "--sink", self.folder), 1, "inside or around"),
            (("new", "--source=eu", "--sink", self.appliance.config / "x"), 1, "cannot write to the sink"),
            (("new", "--source=postgres://u:hush@h/d", "--sink", self.folder / "new"), 2,
             "goes to tidemark-relay"),
            *((("new", "--source=eu", "--sink", sink), 2, "must be a folder, s3://")
              for sink in ("s3:/lake/shop", "kafka:127.0.0.1:1?sasl.password=hush", "GS://lake")),
            (("new", "--source=eu", "--sink", self.folder / "new", "--with=speed=11"), 2,
             'no option "speed"'),
        ]:
            log = self.feed_command("create", *words, status=status).log
            self.assertIn(text, log)
            self.assertNotIn("hush", log)
        self.assertEqual([feed["name"] for feed in self.appliance.ask("feed", "list")], ["shop"])
        self.assertFalse((self.folder / "new").exists())

    def test_output_that_cannot_be_written_is_a_failure(self):
        control = ("--control", self.appliance.control)
        check = ("serve", "--check", "--config", self.appliance.config)
        with open("/dev/full", "wb") as full:
            for words in (("status", *control), ("feed", "list", "--json", *control), check):
                self.assertIn("No space left", self.tidemark(*words, stdout=full, status=1).log)
            self.assertIn("key revoke lost", self.tidemark("key", "create", "lost", "--source=eu", *control,
                                                           stdout=full, status=1).log)
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        self.assertEqual(self.tidemark("status", *control, stdout=writing).log, "")

    def test_a_damaged_or_newer_job_file_is_refused_by_name(self):
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.appliance.process.stop()
        path = self.appliance.state / "feeds/shop.json"
        stored = path.read_text()
        for text, finding in ((stored[:-20], "is damaged"),
                              (stored.replace('"version":1', '"version":4'), "has format 4")):
            path.write_text(text)
            self.assertIn(f"{path} {finding}",
                          self.tidemark("serve", "--config", self.appliance.config, status=1).log)


class TailTest(JobTest):
    def tail(self, *words):
        return self.start("feed", "tail", *words, "--control", self.appliance.control)

    def rows_of(self, tail):
        lines = map(json.loads, tail.output.splitlines())
        return [(line["source"], line["topic"], *line["key"]) for line in lines if "resolved" not in line]

    def test_a_feed_without_a_sink_keeps_its_rows_for_the_next_tail(self):
        self.appliance.create_feed("pipe", ["eu"], "-", "--table", "item")
        first = self.tail("pipe")
        first.wait_until(lambda: "resolved" in first.output, "the scan is out")
        self.assertIn("another `feed tail`", self.tail("pipe").wait(1).log)
        first.stop()
        self.database.query("INSERT INTO item VALUES (2)")
        self.wait_until_current("pipe")
        second = self.tail("pipe")
        self.feed_command("cancel", "pipe")
        second.wait()
        self.assertEqual((self.rows_of(first), self.rows_of(second)),
                         ([("eu", "item", 1)], [("eu", "item", 2)]))

    def spool_a_row(self, key):
        """Gives its file."""
        self.database.query("INSERT INTO item VALUES (%s), (%s)", [key, -key])
        self.wait_until_current("pipe")
        spool = Path(self.appliance.feed("pipe")["folder"])
        return [path for path in published_files(spool) if path.suffix == ".ndjson"][-1]

    def read_up_to_now(self):
        now, tail = (time.time_ns(), 0), self.tail("pipe")
        resolved = re.compile(r'"resolved":"([\d.]+)"')
        tail.wait_until(lambda: any(parse_time(found) > now for found in resolved.findall(tail.output)),
                        "it is current")
        return tail.stop()

    def check_rescanned(self, *keys):
        self.feed_command("rescan", "pipe")
        lines = list(map(json.loads, self.read_up_to_now().output.splitlines()))
        scan, = [index for index, line in enumerate(lines) if line.get("truncate")]
        self.assertEqual([line for line in lines[:scan] if "resolved" in line], [])
        self.assertCountEqual([line["key"][0] for line in lines[scan + 1:] if "key" in line], keys)

    def test_a_spooled_file_that_is_removed_or_cut_stops_the_feed_until_a_rescan(self):
        self.appliance.create_feed("pipe", ["eu"], "-", "--table", "item")
        self.read_up_to_now()
        file = self.spool_a_row(2)
        file.unlink()
        tail = self.tail("pipe").wait(1)
        self.assertRegex(tail.log, f"{file.name} was removed.*feed rescan")
        self.assertEqual(tail.output, "")
        self.assertIn(file.name, self.wait_for_state("pipe", "paused")["error"])
        self.appliance.process.stop()
        self.appliance.start()
        self.control = connect(self, self.appliance.process, self.appliance.control)
        self.control.ask("feed.resume", name="pipe")
        self.assertIn(file.name, self.wait_for_state("pipe", "paused")["error"])
        self.check_rescanned(1, 2, -2)

        file = self.spool_a_row(3)
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
        self.assertIn(f"{file.name} was cut", self.tail("pipe").wait(1).log)
        self.wait_for_state("pipe", "paused")
        self.check_rescanned(1, 2, -2, 3, -3)

    def test_a_spooled_file_that_is_removed_is_healed_if_that_was_asked_for(self):
        self.appliance.create_feed("pipe", ["eu"], "-", "--table", "item", "--with", "on_gap=rescan")
        self.read_up_to_now()
        self.spool_a_row(2).unlink()
        self.tail("pipe").wait(1)
        self.appliance.process.wait_until(lambda: "scans it again" in self.appliance.process.log, "it heals")
        self.wait_until_current("pipe")
        rows = [line for line in map(json.loads, self.read_up_to_now().output.splitlines()) if "key" in line]
        last = max(index for index, row in enumerate(rows) if row.get("gap"))
        self.assertCountEqual([row["key"][0] for row in rows[last + 1:]], [1, 2, -2])

    def test_unread_rows_are_not_replaced_by_a_new_feed(self):
        self.appliance.create_feed("pipe", ["eu"], "-", "--table", "item", "--with", "initial_scan=only")
        self.wait_for_state("pipe", "succeeded")
        self.appliance.wait_until(lambda: not self.appliance.feed("pipe")["releasing"], "it is released")
        refusal = self.feed_command("create", "pipe", "--source=eu", "--sink=-", status=1)
        self.assertIn("nobody has read", refusal.log)
        self.assertEqual(self.rows_of(self.tail("pipe").wait()), [("eu", "item", 1)])

    def test_a_passing_feed_goes_when_its_reader_is_killed(self):
        tail = self.tail("--source", "us", "--table", "other")
        tail.wait_until(lambda: "resolved" in tail.output, "the scan is out")
        self.assertEqual(self.rows_of(tail.kill()), [("us", "other", 1)])
        self.appliance.wait_until(lambda: self.appliance.ask("feed", "list") == [], "the feed is gone")
        self.assertEqual(self.shards["us"].holdings(), [])
        self.assertEqual(list((self.appliance.state / "spool").iterdir()), [])

    def test_a_tail_says_why_no_rows_come(self):
        self.appliance.join("down", {"down": f"postgres://127.0.0.1:{free_ports(1)}/shop"})
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.feed_command("pause", "shop")
        tails = {"source typo has no relay": self.tail("--source", "typo"),
                 "Connection refused": self.tail("--source", "down"), "is paused": self.tail("shop")}
        for words, tail in tails.items():
            tail.wait_until(lambda: words in tail.log, f"it says: {words}")
        for words, tail in tails.items():
            self.assertEqual((tail.stop().log.count(words), tail.output), (1, ""))

    def test_a_passing_feed_reports_its_error(self):
        self.assertIn("there is no table nothing",
                      self.tail("--source", "us", "--table", "nothing").wait(1).log)


class FullDiskTest(JobTest):
    def wrapper(self):
        if subprocess.run(["unshare", "-Urm", "true"], stderr=subprocess.DEVNULL).returncode != 0:
            raise unittest.SkipTest("this machine allows no mount namespace")
        self.small = self.folder / "small"
        self.small.mkdir()
        return "unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', self.small

    def test_a_full_disk_pauses_its_feed_alone(self):
        small = f"/proc/{self.appliance.process.child.pid}/root{self.small}"
        self.appliance.create_feed("tight", ["eu"], self.small / "lake")
        self.appliance.create_feed("roomy", ["eu"], self.sink)
        self.wait_until_current("tight")
        with open(f"{small}/ballast", "wb") as ballast:
            ballast.write(bytes(3 << 20))
            ballast.flush()
            self.database.query("INSERT INTO item SELECT generate_series(2, 20000)")
            self.assertIn("No space left", self.wait_for_state("tight", "paused")["error"])
            self.database.query("INSERT INTO other VALUES (2)")
            self.wait_until_current("roomy")
            self.compare(self.sink, "eu")
            ballast.truncate(0)
        before = len(resolved_times(f"{small}/lake"))
        self.feed_command("resume", "tight")
        self.wait_until_current("tight")
        self.feed_command("pause", "tight")
        self.assertGreater(len(self.compare(f"{small}/lake", "eu").resolved), before)
