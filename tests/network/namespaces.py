"""A private network for one test: relays, a forwarder and the appliance, each in a namespace of its own."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

from tests.network.appliance import Appliance

KERNEL_ADDRESS = "192.0.2.1"
PORT_ADDRESS = "192.0.2.2"
RELAY_ADDRESS = "192.0.2.3"
AF_PACKET = {"device": "net_af_packet0,iface=appliance,qpairs=2", "address": PORT_ADDRESS}
SOCKET = {"device": "socket"}
AS_ROOT = () if os.geteuid() == 0 else ("--user", "--map-root-user")


def require_namespaces():
    for program in ("ip", "ethtool", "unshare", "nsenter"):
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"):
            raise unittest.SkipTest(f"{program} is not installed")
    trial = subprocess.run(["unshare", *AS_ROOT, "--net", "ip", "link", "add", "type", "veth"],
                           capture_output=True, text=True)
    if trial.returncode != 0:
        raise unittest.SkipTest(f"cannot make a network namespace with a veth pair: {trial.stderr.strip()}")


class Namespace:
    """Lives as long as the test. One made `beside` another shares its user namespace."""

    def __init__(self, test, beside=None):
        maker = (*beside.inside, "unshare") if beside else ("unshare", *AS_ROOT)
        holder = test.spawn(*maker, "--net", "sh", "-c", "echo ready; exec sleep 3600")
        holder.wait_until(lambda: holder.output, "the namespace is made")
        self.pid = holder.child.pid
        self.inside = ("nsenter", f"--target={self.pid}", "--net",
                       *(("--user", "--preserve-credentials") if AS_ROOT else ()))

    def run(self, script):
        return subprocess.run([*self.inside, "sh", "-ec", f"PATH=$PATH:/usr/sbin; {script}"], check=True,
                              stdout=subprocess.PIPE, text=True).stdout


class Network:
    def __init__(self, test, mtu=1500):
        require_namespaces()
        self.test = test
        self.middle = Namespace(test)
        self.relay_side, self.appliance_side = Namespace(test, self.middle), Namespace(test, self.middle)
        for name, side, address in (("relay", self.relay_side, RELAY_ADDRESS),
                                    ("appliance", self.appliance_side, KERNEL_ADDRESS)):
            self.middle.run(f"ip link add to-{name} mtu {mtu} type veth peer name {name} mtu {mtu} "
                            f"netns {side.pid}; ip link set to-{name} up")
            # With offloads on, a veth passes frames that have no checksum yet and are not yet cut to size.
            side.run(f"ethtool -K {name} tx off; ip address add {address}/24 dev {name};"
                     f"ip link set {name} up")
        self.capture = test.folder / "capture"
        self.forwarder = test.spawn(*self.middle.inside, sys.executable,
                                    Path(__file__).with_name("forwarder.py"), "to-relay", "to-appliance",
                                    self.capture, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        test.addCleanup(self.forwarder.child.stdout.close)
        test.addCleanup(self.forwarder.child.stdin.close)
        self.set_faults()

    def set_faults(self, **faults):
        """Returns how often each fault has happened so far."""
        print(json.dumps(faults), file=self.forwarder.child.stdin, flush=True)
        answer = self.forwarder.child.stdout.readline()
        assert answer, self.forwarder.log
        return Counter(json.loads(answer))

    def appliance(self, port):
        return Appliance(self.test, self.appliance_side.inside, self.relay_side.inside, port=port,
                         relays={"listen": f"{KERNEL_ADDRESS}:7400"},
                         feeds={"range_distribution_strategy": "balanced_simple"}).start()
