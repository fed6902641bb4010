"""The built programs as processes that a test starts, and that are gone when it ends."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from tools import no_cloud

no_cloud.isolate()

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIDEMARK_BUILD", ROOT / "build"))
# PostgreSQL 18 and DuckDB, where `tools/dev test` could install them.
EXTRAS = Path(os.environ.get("TIDEMARK_EXTRAS", ROOT / "build/extras"))
PATIENCE_S = int(os.environ.get("TIDEMARK_PATIENCE_S", 120))
FAST = ("--with", "min_checkpoint_frequency=50ms", "--with", "resolved=50ms")


def spread_over(cores):
    return ("--cores", str(cores), "--with", "range_distribution_strategy=balanced_simple")


def wait_until(condition, what, patience_s=PATIENCE_S):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.02)
    return value


class Process:
    def __init__(self, command, folder, **popen):
        if popen.get("env") is not None:
            popen["env"] = {**no_cloud.GUARDS, **popen["env"]}
        self.log_path = Path(tempfile.mkdtemp(dir=folder)) / "stderr"
        self.output_path = self.log_path.with_name("stdout")
        with self.log_path.open("wb") as log, self.output_path.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": log}
            self.child = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *map(str, command)],
                                          **{**streams, **popen})

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def output(self):
        return self.output_path.read_text(errors="replace")

    def wait(self, status=0):
        try:
            actual = self.child.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.child.args} did not end:\n{self.log}") from None
        assert actual == status, f"{self.child.args} exited {actual}, not {status}:\n{self.log}"
        return self

    def wait_until(self, condition, what):
        """Fails at once if the process ends first."""
        def holds():
            ended = self.child.poll() is not None
            value = condition()
            assert value or not ended, f"it ended before {what}:\n{self.log}"
            return value
        return wait_until(holds, what)

    @contextlib.contextmanager
    def frozen(self):
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.child.send_signal(signal.SIGCONT)

    def handles(self, number):
        """By a handler, or by a signalfd, for which it blocks the signal."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        masks = re.findall(r"Sig(?:Blk|Cgt):\s*(\w+)", status)
        return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)

    def stop(self):
        """A program that is still being loaded would die of the signal."""
        wait_until(lambda: self.child.poll() is not None or self.handles(signal.SIGTERM), "it can be stopped")
        self.child.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """The process must have been running."""
        self.child.kill()
        return self.wait(-signal.SIGKILL)

    def discard(self):
        self.child.kill()
        self.child.wait()


class ProgramTest(unittest.TestCase):
    """Has a scratch `folder`, and a `sink` in it that does not exist yet."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tidemark-test-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.sink = self.folder / "lake"

    def new_file(self, name, contents):
        """For its owner alone. It never replaces a file, which a process that is starting may yet read."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / name
        path.touch(0o600)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def spawn(self, *command, **popen):
        process = Process(command, self.folder, **popen)
        self.addCleanup(process.discard)
        return process

    def start(self, *arguments, **popen):
        return self.spawn(BUILD / "tidemark", *arguments, **popen)

    def tidemark(self, *arguments, status=0, **popen):
        return self.start(*arguments, **popen).wait(status)
