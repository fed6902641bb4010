"""Standbys that take over, URLs of several hosts, and slots that have a name."""

import json
import os
import shutil
import signal
import socket

from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, FAST, wait_until
from tests.network.namespaces import AS_ROOT
from tests.postgres.pair import PairTest, configure, frozen
from tests.postgres.valve import Valve
from tools.ports import free_ports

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
        feed.wait_until(lambda: "the slot is on 1 of 1 standby" in feed.log, "it says so")
        feed.wait_until(lambda: "standbys_with_slot: 1" in self.tidemark(*show).output, "it shows that")
        self.assertIn("1 of 1 standby has its slot", self.tidemark("status", "--control", control).output)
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

    def test_a_frozen_primary_is_left_for_the_one_that_took_over(self):
        self.start_standby()
        self.make_synchronous()
        feed = self.start_feed(*FAST, url=self.url)
        self.wait_for_copy(feed)
        self.insert(1)
        with frozen(self.cluster):
            self.promote()
            self.insert(2)
            self.wait_for_feed(feed)
            self.assertIn("is silent, and another server has taken over", feed.stop().log)
        self.assertEqual(self.keys(), [0, 1, 2])

    def test_nothing_is_published_that_the_synchronous_standby_lacks(self):
        """Without synchronized_standby_slots, and for a role that sees only the standby's slot."""
        self.database.query("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader; "
                            "CREATE PUBLICATION lake FOR TABLE t")
        self.start_standby()
        configure(self.cluster, synchronous_standby_names="ANY 1 (absent, twin)")
        feed = self.start_feed(*FAST, "--with", "publication=lake",
                               url=self.url.replace("postgres@", "reader@"))
        self.assertRegex(advice(self, self.url), "^ok: .*synchronous_standby_names would be survived[^\n]*$")
        self.wait_for_copy(feed)
        self.insert(1)
        self.wait_for_feed(feed)
        sender = self.database.value("SELECT pid FROM pg_stat_replication WHERE application_name = 'twin'")
        os.kill(sender, signal.SIGSTOP)
        self.database.query("SET synchronous_commit = local; INSERT INTO t VALUES (2)")
        feed.wait_until(lambda: "held back until the synchronous standbys" in feed.log, "it warns")
        os.kill(sender, signal.SIGKILL)
        self.cluster.stop(crash=True)
        self.promote()
        self.insert(3)
        self.wait_for_feed(feed)
        feed.stop()
        self.assertEqual(self.keys(), [0, 1, 3])


class LostCommitsTest(PairTest):
    """An asynchronous standby has the slot, and takes over without something that was published."""

    def lose(self, sql):
        self.start_standby()
        feed = self.start_feed(*FAST, url=self.url)
        self.wait_for_copy(feed)
        self.standby.stop()
        self.database.query(sql)
        self.wait_for_feed(feed)
        return feed

    def fail_over(self):
        self.cluster.stop(crash=True)
        self.standby.start()
        self.promote()

    def test_under_a_running_feed(self):
        feed = self.lose("INSERT INTO t VALUES (1)")
        self.fail_over()
        self.assertIn("restored or promoted", feed.wait(1).log)
        self.catch_up("--with", "on_gap=rescan", url=self.url)
        self.assertEqual(self.keys(), [0, 1, None, 0])

    def test_the_new_primary_repeats_the_change_and_writes_past_the_feed(self):
        self.lose("INSERT INTO t VALUES (1)").kill()
        self.fail_over()
        self.database.script("INSERT INTO t VALUES (1);" + "UPDATE t SET id = id;" * 500)
        self.assertIn("restored or promoted", self.catch_up(url=self.url, status=1).log)

    def test_a_migration_is_lost_and_only_another_database_is_written_to(self):
        self.lose("ALTER TABLE t ADD n int DEFAULT 1").stop()
        self.fail_over()
        self.cluster.psql(self.cluster.url(), "CREATE TABLE filler AS SELECT generate_series(1, 20000)")
        self.assertIn("restored or promoted", self.catch_up(url=self.url, status=1).log)


class UnsyncedSlotTest(PairTest):
    syncs_slots = False

    def test_a_slot_whose_log_was_not_copied_with_it(self):
        self.catch_up()
        segment = self.database.value("SELECT pg_walfile_name(restart_lsn) FROM pg_replication_slots")
        self.database.query("SELECT pg_switch_wal()")
        self.insert(1)
        self.cluster.stop()
        (self.cluster.data / "pg_wal" / segment).unlink()
        self.cluster.start()
        self.assertIn("lacks the log", self.catch_up("--with", "on_gap=rescan").log)
        self.assertEqual(self.keys(), [0, None, 0, 1])

    def test_a_standby_without_the_slot(self):
        self.start_standby()
        configure(self.standby, primary_slot_name="")
        self.assertRegex(advice(self, self.url), "(?s)a failover is a gap.*slot_name=.*set primary_slot_name")
        self.assertRegex(advice(self, self.url, *NAMED), "list 1_lake in Patroni")
        self.start_standby_again()
        feed = self.start_feed(*FAST, url=self.url)
        feed.wait_until(lambda: "on 0 of 1 standby that answers, so a failover" in feed.log, "it warns")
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
            closed = free_ports(1)
            url = self.url_of(port, closed, parameters="?connect_timeout=1")
            log = self.tidemark("drop", "--sink", self.sink, "--source", url, status=1).log
            self.assertRegex(log, f"(?s)port {port}, does not answer.*port {closed} failed")

    def test_nor_does_a_silent_address_of_one_name(self):
        hosts = self.folder / "hosts"
        hosts.write_text("127.0.0.1 pair\n127.0.0.2 pair\n")
        inside = ("unshare", *AS_ROOT, "--mount", "sh", "-ec",
                  f'mount --bind {hosts} /etc/hosts; exec "$@"', "sh")
        if self.spawn(*inside, "true").child.wait() != 0:
            self.skipTest("no mount namespaces")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            port = silent.getsockname()[1]
            self.addCleanup(Valve(self.database, address=("127.0.0.2", port)).close)
            self.spawn(*inside, BUILD / "tidemark", "run", "--sink", self.sink, "--until=now", "--source",
                       f"postgres://postgres@pair:{port}/{self.database.name}?connect_timeout=0").wait()
        self.check()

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
