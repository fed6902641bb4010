"""Runs one module of tests for ctest. If any test was skipped, ctest shows the module as skipped."""

import signal
import sys
import unittest

SKIPPED = 77

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = unittest.main(module=None, exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() or result.testsRun + len(result.skipped) == 0
             else SKIPPED if result.skipped else 0)
