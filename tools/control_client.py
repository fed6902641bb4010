"""A client of the control socket, for the benchmarks and the tests."""

import json
import socket
from pathlib import Path
from typing import Any

PATIENCE_S = 120


class Control:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.answers = self.socket.makefile("rb")

    def close(self) -> None:
        self.answers.close()
        self.socket.close()

    def exchange(self, line: bytes) -> Any:
        self.socket.sendall(line + b"\n")
        return json.loads(self.answers.readline())

    def ask(self, verb: str, **fields: object) -> Any:
        answer = self.exchange(json.dumps({"version": 1, "verb": verb, **fields}).encode())
        if not answer["ok"]:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def feed(self, name: str = "default") -> Any:
        return self.ask("feed.show", name=name)

    def source(self, name: str, feed: str = "default") -> Any:
        """Empty while the feed does not run."""
        sources = self.feed(feed).get("source_details", ())
        return next((source for source in sources if source["name"] == name), {})
