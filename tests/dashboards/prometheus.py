"""A real Prometheus on loopback, with the project's alert rules as they are shipped."""

import json
import os
import shutil
import subprocess
import unittest
from urllib.parse import urlencode

from tests.dashboards.watched import Site
from tests.harness.program import ROOT

DASHBOARDS = ROOT / "perf/dashboards"
UNPACKED = ROOT / "build/prometheus/usr/bin"


def program(name):
    path = shutil.which(name, path=f"{UNPACKED}{os.pathsep}{os.environ['PATH']}")
    if path is None:
        raise unittest.SkipTest(f"no {name}: `tools/dev test` unpacks Debian's prometheus in build/")
    return path


def promtool(*words, text=None):
    result = subprocess.run([program("promtool"), *words], input=text, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr


class Prometheus:
    """Belongs to a ProgramTest."""

    def __init__(self, test, target):
        self.site = Site()
        config = test.folder / "prometheus.yml"
        config.write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(DASHBOARDS / "alerts.yml")],
            "scrape_configs": [{"job_name": "tidemark",
                                "static_configs": [{"targets": [f"127.0.0.1:{target.port}"]}]}]}))
        self.process = test.spawn(program("prometheus"), f"--config.file={config}",
                                  f"--storage.tsdb.path={test.folder / 'series'}",
                                  f"--web.listen-address=127.0.0.1:{self.site.port}")
        self.process.wait_until(lambda: self.site.request("/-/ready")[0] == 200, "Prometheus is ready")

    def ask(self, path, **parameters):
        status, text = self.site.request(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def query(self, expression):
        """The labels of each series that has a number."""
        return [series["metric"] for series in self.ask("query", query=expression)["result"]
                if series["value"][1] != "NaN"]

    def firing(self):
        return [alert for alert in self.ask("alerts")["alerts"] if alert["state"] == "firing"]
