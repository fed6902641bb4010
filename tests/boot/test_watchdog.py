"""What the programs tell a service manager, which here is a socket of the test's."""

import ctypes
import os
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.program import BUILD, ProgramTest
from tests.network.appliance import Appliance

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


def ptrace(request, thread):
    if ctypes.CDLL(None, use_errno=True).ptrace(request, thread, None, None) != 0:
        raise OSError(ctypes.get_errno(), "ptrace failed")


@contextmanager
def stopped_core(process, core):
    """A signal would stop every thread."""
    thread, = [int(task.name) for task in Path(f"/proc/{process.child.pid}/task").iterdir()
               if (task / "comm").read_text().endswith(f"worker-{core + 1}\n")]
    ptrace(PTRACE_SEIZE, thread)
    ptrace(PTRACE_INTERRUPT, thread)
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread)


class WatchdogTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind(str(self.folder / "notify"))
        self.manager.setblocking(False)
        self.unwatched = {**os.environ, "NOTIFY_SOCKET": self.manager.getsockname()}
        self.watched = {**self.unwatched, "WATCHDOG_USEC": "60000000"}
        self.messages = []

    def heard(self):
        with suppress(BlockingIOError):
            while True:
                self.messages.append(self.manager.recv(100).decode())
        return self.messages

    def wait_for_feedings(self, process, more):
        goal = self.heard().count("WATCHDOG=1") + more
        process.wait_until(lambda: self.heard().count("WATCHDOG=1") >= goal, "the watchdog is fed")

    def test_one_stopped_core_starves_the_watchdog(self):
        appliance = Appliance(self).start(env=self.watched)
        serve = appliance.process
        self.wait_for_feedings(serve, 2)
        self.assertEqual(self.messages[0], "READY=1")
        with stopped_core(serve, 1):
            before = len(self.heard())
            serve.wait_until(lambda: self.heard() and "core 1 has stalled" in serve.log, "it names the core")
            self.assertEqual(len(appliance.ask("status")["cores"]), 2)
            # One may have been on its way, and the core's last turn earns another.
            self.assertLessEqual(len(self.heard()) - before, 2)
        self.wait_for_feedings(serve, 2)
        self.assertIn("core 1 runs again", serve.stop().log)

    def test_run_is_watched_too(self):
        run = self.start("run", "--source", "gen://?rows=10&rate=10", "--sink", self.sink, env=self.watched)
        self.wait_for_feedings(run, 2)
        self.assertEqual(self.messages[0], "READY=1")
        run.stop()

    def test_ready_only_when_serving(self):
        appliance = Appliance(self)
        appliance.state.mkdir()
        (appliance.state / "keys.json").write_text("damaged")
        failed = self.tidemark("serve", "--config", appliance.config, status=1, env=self.unwatched)
        self.assertIn("keys.json", failed.log)
        self.assertEqual(self.heard(), [])
        (appliance.state / "keys.json").unlink()
        appliance.start(env=self.unwatched).wait_until(self.heard, "it is ready")
        key = appliance.create_key("host", "eu")
        appliance.process.stop()
        self.assertEqual(self.heard(), ["READY=1"])

        # A relay must not hold up its host's boot while the appliance is down.
        relay = self.spawn(BUILD / "tidemark-relay", "--key-file", key, "--source", "eu=gen://?rows=1",
                           env=self.unwatched)
        relay.wait_until(lambda: self.heard() == ["READY=1"] * 2, "the relay is ready")
        relay.stop()
