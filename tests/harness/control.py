"""Reaching the control socket of a process that a test has started."""

from tools.control_client import Control


def connect(test, process, path):
    """Waits until the process serves its socket."""
    def attempt():
        try:
            return Control(path)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
    control = process.wait_until(attempt, "the control socket is there")
    test.addCleanup(control.close)
    return control
