"""A server's /sys and /proc in a folder: two NUMA nodes, an IOMMU, a management NIC and a spare one."""

import os
import shutil
from pathlib import Path

MANAGEMENT = "0000:01:00.0"
SPARE = "0000:81:00.0"
DISK = "0000:02:00.0"
ROUTE_HEADER = "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"


class FakeHost:
    def __init__(self, root):
        self.root = root
        self.add_device(MANAGEMENT, "igb", group=1, node=0, interface="eth1", flags=0x1003)
        self.add_device(SPARE, "ixgbe", group=2, node=1, interface="eth10", flags=0x1002)
        self.add_device(DISK, "nvme", group=3, node=0, kind=0x010802)
        for node in (None, 0, 1):
            self.set_hugepages(node, 0, 0)
        self.route_by("eth1")
        self.write("sys/devices/system/cpu/online", "0-7")
        self.write("proc/1/status", "Name:\tsystemd\nCpus_allowed:\tff\nCpus_allowed_list:\t0-7")
        self.write("proc/self/status", "CapEff:\t0000000000000000")
        self.limit_locked_memory("unlimited")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def link(self, path, target):
        (self.root / target).mkdir(parents=True, exist_ok=True)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).unlink(missing_ok=True)
        (self.root / path).symlink_to(self.root / target)

    def add_device(self, address, driver, group, node, kind=0x020000, interface=None, flags=0):
        folder = f"sys/bus/pci/devices/{address}"
        self.write(f"{folder}/class", f"{kind:#08x}")
        self.write(f"{folder}/numa_node", node)
        self.write(f"{folder}/local_cpulist", ("0-3", "4-7")[node])
        self.link(f"{folder}/driver", f"sys/bus/pci/drivers/{driver}")
        self.link(f"{folder}/iommu_group", f"sys/kernel/iommu_groups/{group}")
        self.write(f"sys/kernel/iommu_groups/{group}/devices/{address}", "")
        if interface:
            self.write(f"{folder}/net/{interface}/flags", hex(flags))
            self.link(f"sys/class/net/{interface}", f"{folder}/net/{interface}")

    def identify(self, address, vendor, model):
        self.write(f"sys/bus/pci/devices/{address}/vendor", hex(vendor))
        self.write(f"sys/bus/pci/devices/{address}/device", hex(model))

    def install_drivers(self, *names):
        """This machine's own."""
        plugins, = Path("/usr/lib").glob("*/dpdk/pmds-*")
        (folder := self.root / plugins.relative_to("/")).mkdir(parents=True, exist_ok=True)
        for name in names:
            for plugin in plugins.glob(f"librte_net_{name}.so.*"):
                (folder / plugin.name).symlink_to(plugin)

    def hold_address(self, address):
        self.write("proc/net/fib_trie", "Local:\n  +-- 192.0.2.0/24 2 0 2\n     |-- 192.0.2.0\n"
                   f"        /24 link UNICAST\n     |-- {address}\n        /32 host LOCAL")

    def bind(self, address, driver):
        self.link(f"sys/bus/pci/devices/{address}/driver", f"sys/bus/pci/drivers/{driver}")
        shutil.rmtree(self.root / f"sys/bus/pci/devices/{address}/net")

    def set_hugepages(self, node, count, free, size_kb=2048):
        folder = "sys/kernel/mm" if node is None else f"sys/devices/system/node/node{node}"
        self.write(f"{folder}/hugepages/hugepages-{size_kb}kB/nr_hugepages", count)
        self.write(f"{folder}/hugepages/hugepages-{size_kb}kB/free_hugepages", free)

    def route_by(self, interface):
        self.write("proc/net/route", f"{ROUTE_HEADER}"
                   "docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0\n"
                   f"{interface}\t00000000\t010200C0\t0003\t0\t0\t0\t00000000\t0\t0\t0")

    def limit_locked_memory(self, limit):
        self.write("proc/self/limits", f"Max open files  1024  4096  files\n"
                   f"Max locked memory         {limit}              unlimited            bytes")

    def snapshot(self):
        paths = [os.path.join(folder, name) for folder, folders, names in os.walk(self.root)
                 for name in folders + names]
        return {path: os.lstat(path).st_mtime_ns for path in paths}
