"""Kills and power cuts under load. full_crashes.py has more rounds."""

import unittest
from contextlib import suppress

from tests.faults.disks import ImageDisk, enter_private_mounts
from tests.lake.bank import BankTest, rounds


def setUpModule():
    """The readers' process is started after this, so that it sees the test's disk."""
    with suppress(unittest.SkipTest):
        enter_private_mounts()


class CrashTest(BankTest):
    kills, power_cuts, compactions = 7, 5, 2

    def test_kills(self):
        self.crash_again_and_again(rounds(self.kills))

    def test_power_cuts(self):
        disk = ImageDisk(self, self.folder / "disk", 1024)
        self.sink = disk.path / "lake"
        self.crash_again_and_again(rounds(self.power_cuts), disk.cut_power)

    def test_kills_in_compactions(self):
        self.kill_in_compactions(rounds(self.compactions))
