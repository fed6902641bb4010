"""A process with an HTTP port, and its metrics."""

import http.client
import re

from tests.harness.control import connect
from tests.harness.program import FAST, PATIENCE_S
from tests.network.appliance import Appliance
from tools.ports import free_ports

ENDLESS = "gen://?rows=1000000000&rate=200"
# Markup, quotes, a backslash, a newline, both forms of a terminal's escape, and a turn of the text.
HOSTILE = "<img src=x onerror=alert(1)>\"'\\\n\x1b[2J\x9b31m\u202e%s{}"
SPELLED_OUT = "<img src=x onerror=alert(1)>\"'\\\\x0a\\x1b[2J\\x9b31m\\u202e%s{}"
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"', re.DOTALL)


def parse_metrics(text):
    """Values by name and labels."""
    samples = {}
    for line in text.split("\n"):
        if line and not line.startswith("#"):
            series, value = line.rsplit(" ", 1)
            labels = frozenset((name, re.sub(r"\\(.)", lambda match: match[1].replace("n", "\n"), escaped))
                               for name, escaped in LABEL.findall(series))
            key = series.split("{")[0], labels
            assert key not in samples, f"{line} is there twice"
            samples[key] = float(value)
    return samples


class Site:
    def __init__(self):
        self.port = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}/"

    def request(self, path, method="GET"):
        """The status and the body; (None, "") while nothing listens."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            connection.request(method, path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        except ConnectionRefusedError:
            return None, ""
        finally:
            connection.close()

    def metrics(self):
        status, text = self.request("/metrics")
        assert status == 200, (status, text)
        return parse_metrics(text)

    def values(self, name, **labels):
        return [value for (series, has), value in self.metrics().items()
                if series == f"tidemark_{name}" and labels.items() <= has]

    def total(self, name, **labels):
        return sum(self.values(name, **labels))

    def run(self, test, *flags):
        """Starts `tidemark run` on this port. Returns the process and its control socket."""
        process = test.start("run", "--sink", test.sink, "--cores", "2", "--http", self.port, "--control",
                             test.folder / "control.sock", *FAST, *flags)
        process.wait_until(lambda: self.request("/readyz")[0] == 200, "it is ready")
        return process, connect(test, process, test.folder / "control.sock")

    def serve(self, test, **sections):
        appliance = Appliance(test, appliance={"http": self.port}, **sections).start()
        appliance.wait_until(lambda: self.request("/readyz")[0] == 200, "it is ready")
        return appliance
