"""Standbys that take over, URLs of several hosts, and slots that have a name."""

import json
import shutil
import signal
import socket

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, wait_until
from tests.postgres.pair import PairTest, configure
from tools.throwaway_postgres import free_port

NAMED = ("--with", "slot_name=1_lake")


def advice(test, url, *flags):
    """The host's own findings decide the exit status."""
    doctor = test.start("doctor", "--json", "--sink", test.folder, "--source", url, *flags)
    doctor.child.wait()
    return "\n".join(f"{finding['verdict']}: {finding['text']}; {finding.get('remedy')}"
                     for finding in json.loads(doctor.output) if finding["topic"] == "failover")


class SyncedSlotTest(PairTest):
    def test_a_switchover_and_then_a_crash(self):
        self.catch_up()
        slot = self.database.value("SELECT slot_name FROM pg_replication_slots WHERE failover")
        self.cluster.psql(f"{self.database.url}?replication=database",  # as an earlier release made it
                          f"ALTER_REPLICATION_SLOT {slot} (FAILOVER false)")
        self.start_standby()
        self.assertRegex(advice(self, self.url), "^warning: .*SET synchronized_standby_slots = 'twin'[^\n]*$")
        self.make_synchronous()
        self.assertRegex(advice(self, self.url), "^ok: .*would be survived[^\n]*$")
        self.assertRegex(advice(self, self.database.url), "^warning: the URL names no standby")
        control = self.folder / "control"
        show = ("feed", "show", "default", "--control", control)
        feed = self.start_feed(*FAST, "--control", control, url=self.url)
        self.wait_for_copy(feed)
        feed.wait_until(lambda: "the slot is on 1 of 1 standbys" in feed.log, "it says so")
        feed.wait_until(lambda: "standbys_with_slot: 1" in self.tidemark(*show).output, "it shows that")
        self.insert(1)
        self.cluster.stop()
        self.promote()
        self.insert(2)
        self.wait_for_feed(feed)

        # The old primary comes back with its own slot, which is in the way of a copy.
        feed.stop()
        self.start_standby()
        self.make_synchronous()
        feed = self.start_feed(*FAST, url=self.url)
        wait_until(lambda: not self.on_standby("SELECT 1 FROM pg_replication_slots WHERE failover AND NOT "
                                               "synced"), "the stale slot is gone")
        self.standby.stop()  # or else it tries to copy again only after a pause
        feed.wait_until(lambda: "holds changes back for the standby of the slot twin" in feed.log, "it warns")
        self.start_standby()
        self.wait_for_copy(feed)
        feed.child.send_signal(signal.SIGSTOP)
        self.insert(3)
        self.cluster.stop(crash=True)
        self.promote()
        feed.child.send_signal(signal.SIGCONT)
        self.insert(4)
        self.wait_for_feed(feed)
        self.assertIn("following the new primary", feed.stop().log)
        self.assertEqual(self.keys(), [0, 1, 2, 3, 4])

    def test_a_standby_with_the_slot_that_lacks_a_published_change(self):
        self.start_standby()
        feed = self.start_feed(*FAST, url=self.url)
        self.wait_for_copy(feed)
        self.standby.stop()
        self.insert(1)
        self.wait_for_feed(feed)
        self.cluster.stop(crash=True)
        self.standby.start()
        self.promote()
        self.assertIn("restored or promoted", feed.wait(1).log)
        self.catch_up("--with", "on_gap=rescan", url=self.url)
        self.assertEqual(self.keys(), [0, 1, None, 0])


class UnsyncedSlotTest(PairTest):
    syncs_slots = False

    def test_a_standby_without_the_slot(self):
        self.start_standby()
        configure(self.standby, primary_slot_name="")
        self.assertRegex(advice(self, self.url), "(?s)a failover is a gap.*slot_name=.*set primary_slot_name")
        self.assertRegex(advice(self, self.url, *NAMED), "list 1_lake in Patroni")
        self.start_standby_again()
        feed = self.start_feed(*FAST, url=self.url)
        feed.wait_until(lambda: "on 0 of 1 standbys that answer, so a failover" in feed.log, "it warns")
        self.wait_for_feed(feed)
        self.cluster.stop()
        self.promote()
        self.assertIn("is missing", feed.wait(1).log)

    def start_standby_again(self):
        self.standby.stop()
        self.start_standby()

    def test_a_named_slot_that_is_copied_as_a_file(self):
        """As Patroni does it."""
        self.start_standby()
        self.catch_up(*NAMED, url=self.url)
        self.database.query("CHECKPOINT")
        self.standby.stop()
        self.standby.run_as_server("/bin/cp", "-r", str(self.cluster.data / "pg_replslot/1_lake"),
                                   str(self.standby.data / "pg_replslot"))
        self.start_standby()
        feed = self.start_feed(*FAST, *NAMED, url=self.url)
        self.insert(1)
        self.wait_for_feed(feed)
        self.cluster.stop()
        drop = ("drop", "--sink", self.sink, "--source", self.url)
        feed.stop()
        self.assertIn("is a standby", self.tidemark(*drop, status=1).log)
        self.promote()
        self.insert(2)
        self.catch_up(*NAMED, url=self.url)
        self.assertEqual(self.keys(), [0, 1, 2])
        self.tidemark(*drop)
        self.assertEqual(self.database.holdings(), [])


class OneServerTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0)")

    def url_of(self, *ports, parameters=""):
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        return f"postgres://postgres@{hosts}/{self.database.name}{parameters}"

    def slots(self):
        return [name for name, in self.database.query(
            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")]

    def test_a_silent_host_does_not_hide_the_next(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            port = silent.getsockname()[1]
            self.catch_up(url=self.url_of(port, self.cluster.port, parameters="?connect_timeout=0"))
            self.check()
            closed = free_port()
            url = self.url_of(port, closed, parameters="?connect_timeout=1")
            log = self.tidemark("drop", "--sink", self.sink, "--source", url, status=1).log
            self.assertRegex(log, f"(?s)port {port}, does not answer.*port {closed} failed")

    def test_a_slot_name_is_kept_to_or_changed_by_a_rescan(self):
        self.catch_up(*NAMED)
        self.assertIn("began with --with slot_name=1_lake", self.catch_up(status=1).log)
        self.database.query("ALTER TABLE t ADD x int DEFAULT 1")
        self.catch_up(*NAMED)
        self.assertEqual(self.slots(), ["1_lake"])
        self.catch_up("--with", "slot_name=other", "--rescan")
        self.assertEqual(self.slots(), ["other"])
        self.check()

    def test_a_slot_name_that_is_taken_or_malformed(self):
        self.database.query("SELECT pg_create_logical_replication_slot('1_lake', 'pgoutput')")
        self.assertIn("already has a replication slot 1_lake", self.catch_up(*NAMED, status=1).log)
        for name in ("a'b", "Lake", "a" * 64):
            self.assertIn("slot_name cannot be", self.catch_up("--with", f"slot_name={name}", status=1).log)
        self.assertEqual(self.database.holdings(), ["1_lake"])

    def test_dropping_a_named_slot_without_state(self):
        drop = ("drop", "--sink", self.sink, "--source", self.database.url)
        self.catch_up(*NAMED)
        shutil.rmtree(self.sink)
        self.tidemark(*drop, *NAMED)
        self.assertEqual(self.database.holdings(), [])
        self.catch_up(*NAMED)
        shutil.rmtree(self.sink)
        self.assertIn("the idle slot 1_lake stays", self.tidemark(*drop).log)
