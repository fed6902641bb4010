"""What the programs that tests and benchmarks start see of the user's AWS settings."""

import os
import sys

from tests.harness.program import ROOT, ProgramTest
from tools.no_cloud import GUARDS


class NoCloudTest(ProgramTest):
    def check_guarded(self, process):
        lines = process.wait().output.splitlines()
        self.assertEqual(dict(line.split("=", 1) for line in lines if line.startswith("AWS_")), GUARDS)

    def test_the_users_variables_are_replaced(self):
        users = {**os.environ, "AWS_PROFILE": "production", "AWS_ENDPOINT_URL_STS": "http://127.0.0.1:2",
                 "AWS_EC2_METADATA_DISABLED": "false"}
        for module in "tests.harness.program", "perf":
            script = f"import os, {module}; os.execvp('env', ['env'])"
            self.check_guarded(self.spawn(sys.executable, "-B", "-c", script, cwd=ROOT, env=users))

    def test_an_environment_that_a_test_makes_from_nothing_has_the_guards(self):
        self.check_guarded(self.spawn("env", env={"PATH": os.environ["PATH"]}))
