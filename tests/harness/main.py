"""Runs tests for ctest, and judges their skips.

    main MODULE[.CLASS[.TEST]]...      Python tests; unittest's flags work too
    main --googletest PROGRAM SUITE    one suite of a googletest program
    main --classes MODULE              only prints the names of its classes of tests

A skip makes ctest show the whole as skipped. If TIDEMARK_EXPECTED_SKIPS names a file, as it does in CI, a
skip that the file does not list is a failure.
"""

import importlib
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

from tools import no_cloud

FAILED = 1
SKIPPED = 77


def run_python():
    """Returns whether tests ran and none failed, and each skip as a name and a reason."""
    result = unittest.main(module=None, exit=False, verbosity=2).result
    return (result.wasSuccessful() and result.testsRun + len(result.skipped) > 0,
            [(test.id(), reason) for test, reason in result.skipped])


def run_googletest(program, suite):
    """Likewise. The program's exit status tells nothing of a skipped or a disabled case; its report does."""
    with tempfile.NamedTemporaryFile() as report:
        command = [program, f"--gtest_filter={suite}.*", f"--gtest_output=xml:{report.name}"]
        if subprocess.run(command).returncode != 0:
            return False, []
        cases = list(ElementTree.parse(report.name).iter("testcase"))
    skips = []
    for case in cases:
        if case.get("result") != "completed":
            skip = case.find("skipped")
            reason = "it is disabled" if skip is None else skip.get("message").splitlines()[-1]
            skips.append((f"{case.get('classname')}.{case.get('name')}", reason))
    return bool(cases), skips


def classes_of(module_name):
    module = importlib.import_module(module_name)
    return [name for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, unittest.TestCase)
            and unittest.defaultTestLoader.getTestCaseNames(value)]


def is_listed(name, reason, listing):
    lines = [line.partition(": ") for line in listing.splitlines() if not line.startswith("#")]
    return any(fnmatchcase(name, pattern) and reason == listed for pattern, _, listed in lines if listed)


def exit_status(passed, skips):
    path = os.environ.get("TIDEMARK_EXPECTED_SKIPS")
    for name, reason in skips:
        if path and not is_listed(name, reason, Path(path).read_text()):
            print(f"FAILED: {name}: {reason}\n  Make it run here, or list it in {path}.", file=sys.stderr)
            passed = False
        else:
            print(f"SKIPPED: {name}: {reason}", file=sys.stderr)
    return FAILED if not passed else SKIPPED if skips else 0


if __name__ == "__main__":
    no_cloud.isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.argv[1:2] == ["--classes"]:
        print(*classes_of(sys.argv[2]), sep=";", end="")
        sys.exit()
    outcome = run_googletest(*sys.argv[2:]) if sys.argv[1:2] == ["--googletest"] else run_python()
    sys.exit(exit_status(*outcome))
