"""A clean Debian root from this machine's apt sources, booted under systemd, cut off from the network."""

import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.harness.program import PATIENCE_S, Process
from tools import no_cloud
from tools.appliance.debian_root import mmdebstrap

POWER_OFF = signal.SIGRTMIN + 4
# In a mount namespace, so that systemd-nspawn needs no systemd outside and leaves nothing in /run. The
# network namespace is not its own, as with --private-network it hides /sys/module, which DPDK needs.
BOOT = """echo $$ > "$1/cgroup.procs"
mount --bind "$2" /sys/fs/cgroup
mount -t tmpfs run /run
ip link add rows type veth peer name far
for link in lo rows far; do ip link set "$link" up; done
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
exec systemd-nspawn --boot --directory="$3" --register=no --keep-unit --link-journal=no \\
    --capability=CAP_NET_ADMIN --resolv-conf=off --console=pipe $4"""


def remove_cgroup(path):
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


class ContainerTest(unittest.TestCase):
    """Its tests share one root, which `hooks` fills."""

    maxDiff = None
    nspawn_flags = ""

    @classmethod
    def hooks(cls):
        """Shell commands, run outside the root, which is their $1."""
        raise NotImplementedError

    @classmethod
    def setUpClass(cls):
        if os.geteuid() != 0:
            raise unittest.SkipTest("booting a container needs root")
        cls.folder = Path(tempfile.mkdtemp(prefix="tidemark-test-"))
        cls.addClassCleanup(subprocess.run, ["rm", "-rf", "--one-file-system", cls.folder], check=True)
        cls.root = cls.folder / "root"
        cls.make_root()
        cls.boot()

    @classmethod
    def make_root(cls):
        mmdebstrap(cls.root, "--variant=apt", "--include=systemd,dbus,postgresql",
                   *(f"--customize-hook={hook}" for hook in cls.hooks()))

    @classmethod
    def boot(cls):
        hierarchy = subprocess.check_output(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], text=True).strip()
        own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
        cgroup = Path(hierarchy + own, cls.folder.name)
        cgroup.mkdir()
        cls.addClassCleanup(remove_cgroup, cgroup)
        nspawn = Process(["unshare", "--mount", "--net", "sh", "-ec", BOOT, "sh", cgroup, hierarchy,
                          cls.root, cls.nspawn_flags], cls.folder)
        cls.addClassCleanup(nspawn.discard)
        members = cgroup / "payload/init.scope/cgroup.procs"
        cls.init = int(nspawn.wait_until(lambda: members.exists() and members.read_text().split(),
                                         "systemd runs")[0])
        cls.addClassCleanup(lambda: (os.kill(cls.init, POWER_OFF), nspawn.wait()))
        nspawn.wait_until(lambda: cls.attempt("systemctl is-active multi-user.target").returncode == 0,
                          "it has booted")

    @classmethod
    def attempt(cls, script):
        return subprocess.run(["nsenter", "--all", "--target", str(cls.init), "sh", "-ec", script], text=True,
                              env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8",
                                   **no_cloud.GUARDS},
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=5 * PATIENCE_S)

    @classmethod
    def shell(cls, script):
        """Runs inside, as root, and returns the output."""
        done = cls.attempt(script)
        if done.returncode != 0:
            journal = cls.attempt("journalctl --lines=20 --unit='tidemark*'").stdout
            raise AssertionError(f"{script}\n{done.stdout}{done.stderr}{journal}")
        return done.stdout.strip()

    def property_of(self, unit, name):
        return self.shell(f"systemctl show --value --property={name} {unit}")
