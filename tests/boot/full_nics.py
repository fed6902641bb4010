"""`serve` on emulated NICs through vfio, in a server with two NUMA nodes. Each test boots once."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess

from tests.boot.guest import MANAGEMENT_MAC, VIRTIO_PORT, Guest, drive
from tests.boot.image import WithImage
from tests.harness.program import BUILD, ProgramTest
from tests.harness.sink import Sink
from tests.network.namespaces import KERNEL_ADDRESS, PORT_ADDRESS

STARTS = int(os.environ.get("TIDEMARK_STARTS", "20"))
ROWS = 2000
VLAN, VLAN_PORT_ADDRESS, VLAN_RELAY_ADDRESS = 7, "198.51.100.2", "198.51.100.3"
# Node 0 has CPUs 0 and 1. Node 1 has the other two, and the NIC.
NIC = "0000:81:00.0"
TWO_SOCKETS = ("-smp", "4,sockets=2,cores=2", "-m", "2048",
               *(word for node, cpus in enumerate(("0-1", "2-3"))
                 for word in ("-object", f"memory-backend-ram,id=memory{node},size=1024M",
                              "-numa", f"node,nodeid={node},cpus={cpus},memdev=memory{node}")),
               "-device", "pxb-pcie,id=far,bus_nr=128,numa_node=1,bus=pcie.0,addr=06.0",
               "-device", "pcie-root-port,id=riser,bus=far,chassis=1")
CONFIG = f"""[appliance]
{{cores}}
[port]
device = {NIC}
mtu = 9000
{{port}}
[relays]
listen = {KERNEL_ADDRESS}:7400
[feeds]
min_checkpoint_frequency = 200ms
range_distribution_strategy = balanced_simple
"""
LOG = "journalctl -o cat _SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID tidemark)"


class NicTest(WithImage, ProgramTest):
    """The relay runs in the guest, whose kernel has VLANs. Its packets leave by the management NIC."""

    def boot(self, nic, queues=1):
        """The programs are this build's, so an image that was kept stays good."""
        (folder := self.folder / "data").mkdir()
        (folder / "tidemark.ini").write_text(re.sub(r"(?m)^(cpus|device|address) =.*", "", self.config))
        for program in ("tidemark", "tidemark-relay"):
            subprocess.run(["strip", "-o", folder / program, BUILD / program], check=True)
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-L", "tidemark-data", "-d", folder, self.disk], check=True)
        arguments = (self.built / "tidemark.ipxe").read_text().splitlines()[1].partition("initramfs ")[2]
        self.guest = Guest(self, self.key, "-kernel", self.built / "vmlinuz",
                           "-initrd", self.built / "initramfs", "-append", arguments,
                           *drive(self.disk, "data", ",bus=pcie.0"), queues=queues,
                           hardware=(*TWO_SOCKETS, "-device", f"{nic},netdev=port,bus=riser,romfile="))
        self.guest.wait_for_console("Healthy")
        self.shell(f"""systemctl stop tidemark tidemark-console
            install /data/tidemark /data/tidemark-relay /usr/bin
            link=$(basename $(dirname $(grep -l {MANAGEMENT_MAC} /sys/class/net/*/address)))
            ip link set $link mtu 9000
            ip link add link $link name tagged up type vlan id {VLAN}
            ip address add {VLAN_RELAY_ADDRESS}/24 dev tagged""")

    def shell(self, script):
        result = self.guest.try_ssh(f"set -e; {script}")
        if result.returncode != 0:
            log = self.guest.try_ssh("journalctl -n 40 -u 'tidemark*' -u 'relay-*'; tidemark status").stdout
            self.fail(f"{script}\n{result.stdout}{result.stderr}{log}")
        return result.stdout

    def await_in_guest(self, condition):
        return self.shell(f"timeout 300 sh -c {shlex.quote(f'until {condition}; do sleep 1; done')}")

    def configure(self, cores, port=f"address = {PORT_ADDRESS}"):
        config = shlex.quote(CONFIG.format(cores=cores, port=port))
        self.shell(f"systemctl stop tidemark; echo {config} > /data/tidemark.ini; "
                   "tidemark setup; tidemark doctor")

    def start_feed(self, name):
        self.shell(f"""(umask 077; tidemark key create {name} --source {name} > /run/{name}.key)
            systemd-run --unit=relay-{name} tidemark-relay --key-file /run/{name}.key \\
                --source '{name}=gen://?rows={ROWS}'
            tidemark feed create {name} --source {name} --sink /srv/{name}""")

    def expect_feed(self, name):
        self.await_in_guest(f"tidemark feed show {name} --json | grep -q succeeded")
        archive = self.shell(f"""journalctl -u relay-{name} > /srv/{name}.log; systemctl stop relay-{name}
            tar -czC /srv {name} {name}.log | base64""")
        subprocess.run(["tar", "-xzC", self.folder], input=base64.b64decode(archive), check=True)
        self.assertEqual(sorted(row.fields["key"] for row in Sink(self.folder / name).rows),
                         [[number + 1] for number in range(ROWS)])
        self.assertNotIn("MTU", (self.folder / f"{name}.log").read_text())

    def check_rows(self, cores):
        self.configure(cores)
        self.shell("systemctl start tidemark")
        self.start_feed("plain")
        self.expect_feed("plain")
        for core in json.loads(self.shell("tidemark status --json"))["cores"]:
            self.assertEqual((core["rows"] > 0, core["dropped_bad_frame"]), (True, 0), core)

        self.configure(cores, f"address = {VLAN_PORT_ADDRESS}\nvlan = {VLAN}")
        self.shell("systemctl start tidemark")
        self.start_feed("tagged")
        self.expect_feed("tagged")
        self.shell(f"ping -c 1 -w 60 -M do -s 8972 {VLAN_PORT_ADDRESS}")

        self.guest.monitor("set_link port off")
        self.await_in_guest(f"{LOG} | grep link.is | tail -n 1 | grep -q down")
        self.start_feed("cut")
        self.await_in_guest("tidemark feed show cut | grep -q 'no answer'")
        self.guest.monitor("set_link port on")
        self.expect_feed("cut")
        self.assertNotIn("DPDK:", self.shell(LOG))

    def test_virtio_and_starts_on_either_node(self):
        self.boot(VIRTIO_PORT, queues=2)
        self.configure("cpus = 2-3")
        self.assertEqual(self.shell(f"cd /sys; cat bus/pci/devices/{NIC}/numa_node devices/system/node/node0/"
                                    "hugepages/hugepages-2048kB/nr_hugepages").split(), ["1", "0"])
        # Setup has moved every process to node 0, which has no hugepages. Some starts are moved back.
        starts = self.shell(f"""for start in $(seq {STARTS}); do
                cpus=$(echo 0 1 0-3 3 | cut -d' ' -f$((start % 4 + 1)))
                systemd-run --quiet --unit=start$start -p Type=notify -p User=tidemark \\
                    -p CPUAffinity=$cpus -p LimitMEMLOCK=infinity -p RuntimeDirectory=tidemark \\
                    tidemark serve --config /data/tidemark.ini && systemctl stop start$start || true
                systemctl is-failed --quiet start$start && journalctl -u start$start || echo served
            done""")
        self.assertEqual(starts, "served\n" * STARTS)
        self.assertEqual(self.shell("journalctl -u 'start*'").count("serving:"), STARTS)
        self.check_rows("cpus = 2-3")

    def test_intel(self):
        self.boot("e1000e")
        self.check_rows("cpus = 3")

    def test_the_image_has_drivers_and_firmware(self):
        shutil.copy(self.built / "initramfs", self.folder)
        subprocess.run(["cpio", "--extract", "--quiet", "--file=initramfs", "root.squashfs"], cwd=self.folder,
                       check=True)
        names = subprocess.check_output(["unsquashfs", "-l", self.folder / "root.squashfs"], text=True)
        for driver in ("mlx4", "mlx5", "ice", "i40e", "iavf", "ixgbe", "ena", "gve"):
            self.assertRegex(names, rf"/pmds-[\d.]+/librte_net_{driver}\.so")
        for name in ("/ice/ddp/ice.pkg\n", "/ice/ddp/ice-", "/mlx5_ib.ko", "/ib_uverbs.ko", "/libmlx5.so"):
            self.assertTrue(name in names, name)
