"""A client of the control socket, as a program would write one."""

import json
import socket

from tests.harness.program import PATIENCE_S


class Control:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.answers = self.socket.makefile("rb")

    def close(self):
        self.answers.close()
        self.socket.close()

    def exchange(self, line):
        self.socket.sendall(line + b"\n")
        return json.loads(self.answers.readline())

    def ask(self, verb, **fields):
        answer = self.exchange(json.dumps({"version": 1, "verb": verb, **fields}).encode())
        assert answer["ok"], answer
        return answer["result"]

    def feed(self, name="default"):
        return self.ask("feed.show", name=name)

    def source(self, name, feed="default"):
        return next((source for source in self.feed(feed).get("source_details", ()) if source["name"] == name), {})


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
