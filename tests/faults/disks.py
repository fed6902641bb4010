"""Small disks of a test's own, mounted where no other process sees them, and what can go wrong with them."""

import ctypes
import errno
import functools
import os
import subprocess
import unittest
from pathlib import Path

from tests.harness.program import wait_until

CLONE_NEWNS = 0x20000
# The journal is committed only when a program asks for it, and a rename flushes nothing.
EXT4_OPTIONS = "loop,noauto_da_alloc,commit=300,errors=remount-ro"


def run(*command):
    subprocess.run(command, check=True, env={**os.environ, "PATH": f"{os.defpath}:/usr/sbin:/sbin"})


@functools.cache
def enter_private_mounts():
    """For this process and those that it starts from now on. Their mounts end with them."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        raise unittest.SkipTest("mounting needs root; run the test with sudo")
    run("mount", "--make-rprivate", "/")


class Disk:
    def __init__(self, test, path):
        enter_private_mounts()
        self.path = path
        self.filler = path / "filler"
        path.mkdir()
        test.addCleanup(lambda: path.is_mount() and run("umount", "--lazy", path))

    def fill(self, leaving=0):
        with self.filler.open("wb", buffering=0) as filler:
            try:
                while filler.write(bytes(1 << 16)):
                    pass
            except OSError as error:
                assert error.errno == errno.ENOSPC, error
            filler.truncate(max(filler.tell() - leaving, 0))

    def make_room(self):
        self.filler.unlink()


class MemoryDisk(Disk):
    def __init__(self, test, path, megabytes):
        super().__init__(test, path)
        run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path)


class ImageDisk(Disk):
    """ext4 in a sparse file. What the file system has not written to that file is lost in a power cut."""

    def __init__(self, test, path, megabytes, image=None):
        super().__init__(test, path)
        if not os.access("/dev/loop-control", os.W_OK):
            raise unittest.SkipTest("there are no loop devices")
        self.image = image or path.with_suffix(".image")
        with self.image.open("xb") as file:
            file.truncate(megabytes << 20)
        run("mkfs.ext4", "-q", "-b4096", "-m0", "-Elazy_itable_init=0,lazy_journal_init=0", self.image)
        self.mount()

    def mount(self):
        run("mount", "-o", EXT4_OPTIONS, self.image, self.path)

    def unmount(self):
        """The kernel holds a killed process's files until its last writes have ended."""
        wait_until(lambda: subprocess.run(["umount", self.path], stderr=subprocess.DEVNULL).returncode == 0,
                   "the disk is unmounted")

    def cut_power(self):
        """Goes on from a copy of the image, taken while it is mounted and no write is under way."""
        device = self.path.stat().st_dev
        counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
        copy = self.image.with_suffix(".cut")

        def copied_at_rest():
            before = counters.read_text().split()
            run("cp", "--sparse=always", self.image, copy)
            in_flight = int(before[8])
            return in_flight == 0 and counters.read_text().split() == before
        wait_until(copied_at_rest, "the disk is at rest")
        self.unmount()
        copy.replace(self.image)
        self.mount()
