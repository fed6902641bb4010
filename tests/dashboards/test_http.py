"""The HTTP port: where it listens, what it refuses, health, and clients that misbehave."""

import os
import re
import socket
import subprocess

from tests.boot.test_watchdog import PTRACE_DETACH, PTRACE_INTERRUPT, PTRACE_SEIZE, ptrace, stopped_core
from tests.dashboards.watched import ENDLESS, Site
from tests.harness.program import ProgramTest
from tests.harness.sink import resolved_times

CONNECTIONS_MAX = 128


def listening(process):
    sockets = subprocess.run(["ss", "-Hltnp"], check=True, capture_output=True, text=True).stdout
    return [line.split()[3] for line in sockets.splitlines() if f"pid={process.child.pid}," in line]


class HttpTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.site = Site()

    def run_flags(self, *flags, source=ENDLESS):
        return "run", "--source", source, "--sink", self.sink, *flags

    def test_it_listens_only_when_asked_and_a_bare_port_is_loopback(self):
        silent = self.start(*self.run_flags())
        silent.wait_until(lambda: resolved_times(self.sink), "it runs")
        self.assertEqual(listening(silent), [])
        silent.stop()
        feed, _ = self.site.run(self, "--source", ENDLESS)
        self.assertEqual(listening(feed), [f"127.0.0.1:{self.site.port}"])
        self.assertIn(self.site.url, feed.log)

    def test_a_wrong_or_taken_address_is_named(self):
        config = self.folder / "given.ini"
        for address in ("0", "65536", ":7480", "127.0.0.1", "http://127.0.0.1:7480", "[::1]:7480", "-1", ""):
            with self.subTest(address):
                self.assertIn("--http", self.tidemark(*self.run_flags(f"--http={address}"), status=2).log)
                config.write_text(f"[appliance]\nhttp = {address}")
                self.assertRegex(self.tidemark("serve", "--config", config, "--check", status=2).log,
                                 r"given\.ini:2: http cannot be .*such as 7480")
        with socket.create_server(("127.0.0.1", self.site.port)):
            refused = self.tidemark(*self.run_flags("--http", f"localhost:{self.site.port}"), status=1)
        self.assertIn(f"cannot listen for HTTP on 127.0.0.1:{self.site.port}", refused.log)
        self.assertFalse(self.sink.exists())

    def test_it_is_read_only_and_serves_only_its_own_files(self):
        self.site.run(self, "--source", ENDLESS)
        for method in ("POST", "PUT", "DELETE"):
            self.assertEqual(self.site.request("/metrics", method)[0], 405)
        for path in ("/nothing", "/../tsconfig.json", "//main.js", "/metrics/"):
            self.assertEqual(self.site.request(path)[0], 404)
        self.assertEqual(self.site.request("/healthz?verbose", "HEAD"), (200, ""))
        for name in re.findall(r'(?:href|src)="([^"]*)"', self.site.request("/")[1]):
            self.assertEqual(self.site.request(f"/{name}")[0], 200)

    def test_it_is_alive_but_not_ready_while_it_checks_its_source(self):
        mute = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        feed = self.start(*self.run_flags("--http", self.site.port,
                                          source=f"postgres://127.0.0.1:{mute.getsockname()[1]}/shop"))
        feed.wait_until(lambda: self.site.request("/healthz") == (200, "ok\n"), "it answers")
        for path in ("/readyz", "/metrics"):
            self.assertEqual(self.site.request(path), (503, "starting\n"))
        feed.stop()

    def test_it_is_not_ready_while_it_stops(self):
        feed, _ = self.site.run(self, "--source", ENDLESS)
        with stopped_core(feed, 1):
            feed.child.terminate()
            feed.wait_until(lambda: self.site.request("/readyz") == (503, "stopping\n"), "it says so")
        feed.wait()

    def test_a_stalled_core_or_control_core_is_unhealthy(self):
        process = self.site.serve(self).process

        def expect(status, text):
            process.wait_until(lambda: self.site.request("/healthz") == (status, text), f"it says {text}")
            self.assertEqual(self.site.request("/readyz")[0], status)
        with stopped_core(process, 1):
            expect(503, "core 1 is stalled\n")
            self.assertEqual(self.site.values("core_stalled", core="1"), [1])
        expect(200, "ok\n")
        ptrace(PTRACE_SEIZE, process.child.pid)
        ptrace(PTRACE_INTERRUPT, process.child.pid)
        os.waitpid(process.child.pid, 0)
        try:
            expect(503, "the control core is stalled\n")
            self.assertEqual(self.site.request("/metrics"), (503, "the control core is stalled\n"))
        finally:
            ptrace(PTRACE_DETACH, process.child.pid)
        expect(200, "ok\n")
        self.assertEqual(self.site.values("core_stalled"), [0, 0])

    def stuck_client(self, request):
        client = self.enterContext(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.connect(("127.0.0.1", self.site.port))
        client.sendall(request)

    def test_stuck_clients_hold_up_neither_the_feed_nor_its_stop(self):
        feed, control = self.site.run(self, "--source", ENDLESS)
        never_read = b"GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n" * 500
        for request in (never_read, b"GET /metr", b"", b"\x00\xff\r\n\r\n") * 4:
            self.stuck_client(request)
        rows = self.site.total("feed_rows_total")
        feed.wait_until(lambda: self.site.total("feed_rows_total") > rows, "others are served")
        for _ in range(CONNECTIONS_MAX):
            self.stuck_client(b"GET /metr")
        commits = control.feed()["commits"]
        feed.wait_until(lambda: control.feed()["commits"] > commits + 5, "it commits with every place taken")
        feed.stop()
