"""How the runner of tests judges a skip."""

import os
import sys

from tests.harness.main import FAILED, SKIPPED
from tests.harness.program import BUILD, ROOT, ProgramTest

SAMPLES = """import unittest
class Passes(unittest.TestCase):
    def test_it(self): pass
class Fails(unittest.TestCase):
    def test_it(self): self.fail()
class Skips(unittest.TestCase):
    def test_it(self): self.skipTest("no moon")
class SkipsInPart(unittest.TestCase):
    def test_it(self):
        with self.subTest(): self.skipTest("no moon")
class SkipsWhole(Passes):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no moon")
"""
GOOGLETEST = ("--googletest", BUILD / "tests/tooling/samples")


class SkipsTest(ProgramTest):
    def judge(self, status, *arguments, expected=None):
        (self.folder / "samples.py").write_text(SAMPLES)
        (self.folder / "expected").write_text(expected or "")
        environment = {**os.environ, "PYTHONPATH": f"{ROOT}:{self.folder}",
                       "TIDEMARK_EXPECTED_SKIPS": "" if expected is None else str(self.folder / "expected")}
        return self.spawn(sys.executable, "-m", "tests.harness.main", *arguments,
                          env=environment).wait(status).log

    def test_a_skip_says_why_and_fails_only_where_it_is_not_expected(self):
        for sample in (["samples.Skips"], ["samples.SkipsInPart"], ["samples.SkipsWhole"],
                       [*GOOGLETEST, "Skips"]):
            with self.subTest(sample):
                self.assertRegex(self.judge(SKIPPED, *sample), "SKIPPED: .*Skips.*: no moon\n")
                self.judge(SKIPPED, *sample, expected="# Why.\n*Skips*: no moon\n")
                log = self.judge(FAILED, *sample, expected="*Skips*: no sun\n*Other*: no moon\n")
                self.assertRegex(log, "FAILED: .*Skips.*: no moon\n")

    def test_a_disabled_case_is_a_skip(self):
        self.assertIn("it is disabled", self.judge(FAILED, *GOOGLETEST, "Disabled", expected=""))

    def test_a_skip_hides_no_failure(self):
        self.judge(FAILED, "samples.Skips", "samples.Fails")
        self.judge(FAILED, *GOOGLETEST, "Fails")

    def test_a_pass_needs_a_test(self):
        self.judge(0, "samples.Passes", expected="")
        self.judge(0, *GOOGLETEST, "Passes", expected="")
        self.judge(FAILED, "json")
        self.judge(FAILED, *GOOGLETEST, "Missing")
