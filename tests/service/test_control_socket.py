"""The control socket and its CLI, on `run --control`."""

import json
import socket
import stat

from tests.harness.control import connect
from tests.harness.program import FAST, ProgramTest
from tests.harness.sink import Sink, published_files


class ControlSocketTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "not made yet/control"
        self.feed = self.run_feed(self.sink)
        self.control = connect(self, self.feed, self.path)
        self.wait_for_more_rows()

    def run_feed(self, sink):
        return self.start("run", "--source", "eu=gen://?rows=1000000&rate=500&tables=2", "--sink", sink,
                          "--cores", "2", "--control", self.path, *FAST)

    def cli(self, *words, status=0):
        return self.tidemark(*words, "--control", self.path, status=status)

    def wait_for_more_rows(self):
        before = self.control.feed()["rows"]
        self.feed.wait_until(lambda: self.control.feed()["rows"] > before + 20, "more rows are published")

    def raw_client(self):
        client = socket.socket(socket.AF_UNIX)
        self.addCleanup(client.close)
        client.connect(str(self.path))
        return client

    def assert_each_row_once(self):
        ids = sorted(row.fields["key"][0] for row in Sink(self.sink).rows)
        self.assertEqual(ids, list(range(1, len(ids) + 1)))

    def test_the_socket_is_the_owners_and_goes_with_the_process(self):
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o600)
        self.assertIn("in use", self.run_feed(self.folder / "other").wait(1).log)
        self.feed.stop()
        self.assertFalse(self.path.exists())
        self.assertIn("cannot reach the control socket", self.cli("status", status=1).log)

    def test_a_dead_socket_is_replaced_and_a_file_is_not(self):
        self.feed.kill()
        feed = self.run_feed(self.sink)
        self.assertEqual(connect(self, feed, self.path).feed()["state"], "running")
        feed.stop()
        self.path.write_text("mine")
        self.assertIn("not a socket", self.run_feed(self.sink).wait(1).log)
        self.assertEqual(self.path.read_text(), "mine")
        self.path /= "control"
        self.assertIn("cannot make the folder", self.run_feed(self.sink).wait(1).log)

    def test_show_and_status(self):
        feed = json.loads(self.cli("feed", "show", "default", "--json").output)
        self.assertEqual((feed["state"], feed["error"], feed["sources"]), ("running", None, ["eu"]))
        self.assertRegex(feed["high_water"], r"^\d{19}\.\d{10}$")
        self.assertGreaterEqual(feed["lag_seconds"], 0)
        self.assertRegex(self.cli("status").output, r"(?s)^Healthy\..*default +running.*eu \(")
        self.assertRegex(self.cli("feed", "show", "default").output, r"State: +running")
        self.assertEqual([f["name"] for f in json.loads(self.cli("feed", "list", "--json").output)],
                         ["default"])

    def test_pause_alter_resume_and_cancel(self):
        self.assertIn("is paused", self.cli("feed", "pause", "default").output)
        at_pause = published_files(self.sink)
        self.cli("feed", "alter", "default", "--with", "file_size=1KiB")
        self.assertEqual(published_files(self.sink), at_pause)
        self.cli("feed", "resume", "default")
        self.wait_for_more_rows()
        self.assertLess(max(path.stat().st_size for path in published_files(self.sink)[len(at_pause):]), 1500)
        self.assertIn("is canceled", self.cli("feed", "cancel", "default").output)
        self.feed.wait()
        self.assert_each_row_once()

    def test_a_stop_resolves_every_row_that_it_published(self):
        for _ in range(5):
            self.control.ask("feed.resume", name="default")
            self.wait_for_more_rows()
            self.cli("feed", "pause", "default")
            sink = Sink(self.sink)
            self.assertLess(max(row.time for row in sink.rows), sink.resolved[-1])

    def test_async_flush_changes_without_a_restart(self):
        for value in ("off", "on"):
            commits = self.control.feed()["commits"]
            feed = self.control.ask("feed.alter", name="default", options=[f"async_flush={value}"])
            self.assertFalse(feed["settling"])
            self.assertGreaterEqual(feed["commits"], commits)
            self.wait_for_more_rows()
        self.assertEqual(self.control.feed()["options"].count("async_flush=on"), 1)
        self.feed.stop()
        self.assertEqual(self.feed.log.count("published "), 1)
        self.assert_each_row_once()

    def test_wrong_calls_change_nothing(self):
        before = self.control.feed()["options"]
        for words, status, text in [
            (("feed", "show", "nothing"), 1, "there is no feed nothing"),
            (("feed", "show"), 2, "name is missing"),
            (("feed", "alter", "default"), 2, "nothing to alter"),
            (("feed", "alter", "default", "--with", "file_size=big"), 2, "file_size cannot be"),
            (("feed", "alter", "default", "--with", "partition_format=flat"), 1, "are fixed"),
            (("feed", "alter", "default", "--with", "cores=5"), 2, "does not exist"),
            (("feed", "alter", "default", "--with", "end_time=2020-01-01T00:00:00Z"), 1, "has passed that"),
            (("feed", "alter", "default", "--drop-source", "eu"), 1, "last source"),
            (("feed", "create", "x", "--source", "eu", "--sink", "/x"), 1, "only its one feed"),
            (("core", "drain", "2"), 2, "from 0 to 1"),
        ]:
            self.assertIn(text, self.cli(*words, status=status).log)
        self.assertEqual(self.control.feed()["options"], before)
        self.wait_for_more_rows()

    def test_rubbish_gets_an_answer(self):
        for line, text in [
            (b"\xff\x00garbage", "one JSON object"), (b"", "one JSON object"), (b"[1]", "one JSON object"),
            (b"[" * 100000, "one JSON object"), (b'{"verb":"status"}', "version 1"),
            (b'{"version":2,"verb":"status"}', "version 1"), (b'{"version":1,"verb":"x"}', "feed.show"),
            (b'{"version":1,"verb":"feed.show","name":7}', '"name" is missing'),
            (b'{"version":1,"verb":"feed.alter","name":"default","options":[1]}', "list of strings"),
            (b'{"version":1,"verb":"core.drain","core":"0"}', "no such core"),
        ]:
            answer = self.control.exchange(line)
            self.assertEqual((answer["ok"], answer["kind"]), (False, "usage"))
            self.assertIn(text, answer["error"])
        self.wait_for_more_rows()

    def test_clients_that_stall_or_flood_harm_no_one_else(self):
        endless = self.raw_client()
        with self.assertRaises(OSError):
            endless.sendall(b"x" * (8 << 20))
        self.assertIn(b"at most", endless.recv(1000))
        deaf = self.raw_client()
        deaf.setblocking(False)
        deaf.send(b'{"version":1,"verb":"status"}\n' * 5000)
        self.wait_for_more_rows()
        for _ in range(200):
            self.raw_client().sendall(b'{"version":1,')
        self.assertIn("Healthy", self.cli("status").output)
        self.control = connect(self, self.feed, self.path)
        self.wait_for_more_rows()

    def test_tail_follows_a_feed_that_has_a_folder(self):
        tail = self.start("feed", "tail", "default", "--control", self.path)
        tail.wait_until(lambda: tail.output.count('"resolved"') >= 3, "resolved lines come")
        lines = list(map(json.loads, tail.stop().output.splitlines()))
        self.assertEqual({line["topic"] for line in lines if "key" in line}, {"orders_0", "orders_1"})
        self.feed.stop()
        self.assert_each_row_once()
