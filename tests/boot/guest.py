"""The appliance image in QEMU, on a bridge in a network namespace that leads nowhere else."""

import os
import shutil
import subprocess
import sys
import unittest

from tests.harness.program import wait_until
from tests.network.namespaces import KERNEL_ADDRESS, RELAY_ADDRESS, Namespace, require_namespaces

MANAGEMENT_MAC = "52:54:00:00:00:01"
MANAGEMENT_NIC = "0000:00:04.0"
PORT_NIC = "0000:00:05.0"
DATA_DISK = "/dev/disk/by-id/virtio-data"
UEFI_FIRMWARE = "/usr/share/ovmf/OVMF.fd"
PATIENCE_S = 900
MACHINE = ("qemu-system-x86_64", "-accel", "tcg", "-machine", "q35,kernel-irqchip=split",
           "-cpu", "max,la57=off", "-nodefaults", "-vga", "std",
           "-display", "none", "-monitor", "stdio", "-device", "intel-iommu,intremap=on,caching-mode=on",
           "-netdev", "tap,id=management,ifname=management,script=no,downscript=no",
           "-device", f"virtio-net-pci,netdev=management,addr=04.0,mac={MANAGEMENT_MAC},bootindex=1")
VIRTIO_PORT = "virtio-net-pci,disable-legacy=on,iommu_platform=on,mq=on,vectors=6,host_mtu=9000"
ONE_SOCKET = ("-smp", "3", "-m", "1536", "-device", f"{VIRTIO_PORT},netdev=port,addr=05.0,romfile=")
BRIDGE = f"""ip link add bridge type bridge; ip address add {RELAY_ADDRESS}/24 dev bridge
    ip tuntap add management mode tap; ip tuntap add port mode tap {{mode}}
    for tap in management port; do ip link set dev $tap mtu 9000 master bridge up; done
    ip link set dev bridge up"""

DHCP = ("/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro",
        "--interface=bridge", f"--dhcp-range={KERNEL_ADDRESS},static",
        f"--dhcp-host={MANAGEMENT_MAC},{KERNEL_ADDRESS}", f"--dhcp-boot=http://{RELAY_ADDRESS}/tidemark.ipxe")


def require_qemu():
    require_namespaces()
    if not (all(map(shutil.which, (MACHINE[0], DHCP[0], "ssh"))) and os.access("/dev/net/tun", os.W_OK)):
        raise unittest.SkipTest("this needs QEMU, dnsmasq, ssh and /dev/net/tun")


def drive(path, name, options=""):
    return ("-drive", f"file={path},format=raw,if=none,id={name}",
            "-device", f"virtio-blk-pci,drive={name},serial={name}{options}")


class Guest:
    """Belongs to a ProgramTest, and runs until that ends or its power is cut."""

    def __init__(self, test, private_key, *flags, pxe_folder=None, hardware=ONE_SOCKET, queues=2):
        self.test, self.private_key = test, private_key
        self.network = Namespace(test)
        self.network.run(BRIDGE.format(mode="multi_queue" if queues > 1 else ""))
        test.spawn(*self.network.inside, *DHCP)
        if pxe_folder:
            server = test.spawn(*self.network.inside, sys.executable, "-u", "-m", "http.server", "80",
                                "--bind", RELAY_ADDRESS, "--directory", pxe_folder)
            server.wait_until(lambda: server.output, "it serves the PXE files")
        self.serial = test.folder / "serial"
        self.serial.touch()
        self.read_up_to = 0
        self.qemu = test.spawn(*self.network.inside, *MACHINE, *hardware,
                               "-netdev", f"tap,id=port,ifname=port,script=no,downscript=no,queues={queues}",
                               "-serial", f"file:{self.serial}", *flags, stdin=subprocess.PIPE, text=True)
        test.addCleanup(self.qemu.child.stdin.close)

    @property
    def console(self):
        """Since the last reset, or the last `forget_console`."""
        return self.serial.read_bytes()[self.read_up_to:].decode(errors="replace")

    def forget_console(self):
        self.read_up_to = self.serial.stat().st_size

    def wait_until(self, condition, what):
        def holds():
            assert self.qemu.child.poll() is None, self.qemu.log
            return condition()
        try:
            return wait_until(holds, what, PATIENCE_S)
        except AssertionError as failure:
            raise AssertionError(f"{failure}\nThe console ends:\n{self.console[-3000:]}") from None

    def wait_for_console(self, text):
        self.wait_until(lambda: text in self.console, f"the console shows {text!r}")

    def monitor(self, command):
        """Returns once QEMU has done it."""
        wait_until(lambda: "(qemu)" in self.qemu.output, "the monitor is there")
        prompts = self.qemu.output.count("(qemu)")
        print(command, file=self.qemu.child.stdin, flush=True)
        wait_until(lambda: self.qemu.output.count("(qemu)") > prompts, f"QEMU has done {command}")

    def try_ssh(self, command, *options):
        """The first host key is taken on trust, and any other is refused."""
        settings = ("BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "ConnectTimeout=120",
                    "StrictHostKeyChecking=accept-new", f"UserKnownHostsFile={self.test.folder}/known_hosts")
        return subprocess.run([*self.network.inside, "ssh", "-F", "none", "-i", self.private_key,
                               *(f"-o{option}" for option in (*options, *settings)), f"root@{KERNEL_ADDRESS}",
                               command],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_S)

    def ssh(self, command, status=0):
        result = self.try_ssh(command)
        assert result.returncode == status, result
        return result.stdout + result.stderr * (status != 0)

    def wait_for_ssh(self):
        self.wait_until(lambda: self.try_ssh("true").returncode == 0, "SSH lets the operator in")
