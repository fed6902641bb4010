"""The appliance image, built as the manual says and booted in QEMU."""

import json
import re
import shutil
import subprocess
import sys
from datetime import datetime, timezone

from tests.boot.guest import DATA_DISK, MANAGEMENT_NIC, PORT_NIC, UEFI_FIRMWARE, Guest, drive
from tests.boot.image import DISK_SIZE, WithImage
from tests.harness.program import BUILD
from tests.harness.sink import Sink
from tests.network.namespaces import KERNEL_ADDRESS, PORT_ADDRESS
from tests.network.shards import ShardsTest


class ImageTest(WithImage, ShardsTest):
    def boot_from_disk(self, *flags):
        image = shutil.copy(self.built / "tidemark.img", self.folder)
        return Guest(self, self.key, *drive(image, "boot", ",bootindex=0"), *drive(self.disk, "data"), *flags)

    def sink_on_disk(self, name):
        """Replays the journal on a copy, which must then be whole."""
        (folder := self.folder / name).mkdir()
        copy = shutil.copy(self.disk, folder)
        for command in (("e2fsck", "-p", "-E", "journal_only"), ("e2fsck", "-fp"),
                        ("debugfs", "-R", f"rdump /srv/lake {folder}")):
            result = subprocess.run([f"/sbin/{command[0]}", *command[1:], copy], capture_output=True)
            self.assertLessEqual(result.returncode, 1, result)
        return Sink(folder / "lake")

    def catch_up_in(self, guest):
        """The guest does the waiting, as a login is costly under emulation."""
        moment = datetime.now(timezone.utc).strftime("%Y%m%d%H%M%S%f") + "9" * 14
        guest.ssh("until for last in /srv/lake/*/*.RESOLVED; do :; done; "
                  f"[[ ${{last##*/}} > {moment} ]]; do sleep 1; done")

    def check_host(self, guest):
        self.assertEqual([finding for finding in json.loads(guest.ssh("tidemark doctor --json"))
                          if finding["verdict"] != "ok"], [])
        self.assertIn("vfio-pci", guest.ssh(f"readlink /sys/bus/pci/devices/{PORT_NIC}/driver"))
        pages = dict(line.split()[:2] for line in guest.ssh("cat /proc/meminfo").splitlines())
        self.assertLess(int(pages["HugePages_Free:"]), int(pages["HugePages_Total:"]))
        # A worker may end while it is listed.
        tasks = guest.ssh("grep -s Cpus_allowed_list /proc/1/status /proc/$$/status "
                          "/proc/$(systemctl show -P MainPID tidemark)/task/*/status; true")
        self.assertEqual(sorted(cpus for line in tasks.splitlines() if (cpus := line.split()[-1]) != "0"),
                         ["1", "2"], tasks)
        cores = json.loads(guest.ssh("tidemark status --json"))["cores"]
        self.assertEqual([core["rows"] > 0 for core in cores], [True, True])
        fetch = f"urlopen('http://{KERNEL_ADDRESS}:7480/metrics').read().decode()"
        self.assertIn('feed="shop"', guest.network.run(
            f'no_proxy="*" {sys.executable} -c "from urllib.request import urlopen; print({fetch})"'))
        guest.network.run(f"ping -c 1 -w 60 -M do -s 8972 {PORT_ADDRESS}")
        self.assertNotRegex(guest.ssh("journalctl -b -u tidemark"), "DPDK:|io_uring")
        self.assertEqual(guest.ssh("systemctl --failed --no-legend"), "")

    def test_a_bare_server_becomes_a_feed_that_survives_a_hard_reset(self):
        guest = self.boot_from_disk()
        guest.wait_for_console("Healthy")
        self.assertIn("on lakeside", guest.console)
        self.make_shards("eu")
        (key := self.folder / "eu.key").touch(0o600)
        key.write_text(guest.ssh("tidemark key create eu-host --source eu"))
        self.spawn(*guest.network.inside, BUILD / "tidemark-relay", "--key-file", key,
                   f"--source=eu={self.source('eu')['eu']}")
        guest.ssh("tidemark feed create shop --source eu --sink /srv/lake")
        self.catch_up_in(guest)
        self.check_host(guest)
        self.catch_up_in(guest)

        guest.monitor("stop")
        before = self.sink_on_disk("at-reset")
        guest.monitor("system_reset")
        guest.forget_console()
        guest.monitor("cont")
        guest.wait_for_console("running")
        self.catch_up_in(guest)
        self.check_host(guest)
        self.assertEqual(guest.ssh("journalctl --merge -u tidemark").count("serving:"), 2)
        self.stop_load()
        self.catch_up_in(guest)
        guest.ssh("sync")
        guest.qemu.kill()

        after = self.sink_on_disk("at-end").compare({"eu": self.database.url})
        self.check_transfers(after)
        self.assertLess(len(before.rows), len(after.rows))
        for old, new in zip(before.files, after.files):
            self.assertEqual((old.name, old.read_bytes()), (new.name, new.read_bytes()))

    def test_the_pxe_pair_leaves_a_disk_that_holds_something(self):
        """No signature gives this disk away. The operator gets in all the same."""
        with self.disk.open("r+b") as disk:
            disk.seek(DISK_SIZE // 2 + 1)
            disk.write(b"someone's data")
        written = self.disk.stat().st_mtime_ns
        guest = Guest(self, self.key, *drive(self.disk, "data"), pxe_folder=self.built)
        guest.wait_for_console(f"CANNOT START: {DATA_DISK} holds something (at byte {DISK_SIZE // 2 + 1})")
        guest.wait_for_ssh()
        self.assertIn("denied (publickey)", guest.try_ssh("true", "PubkeyAuthentication=no").stderr)
        self.assertEqual(guest.ssh("cut -d: -f2 /etc/shadow | tr -d '!*\\n'"), "")
        guest.ssh(f"sed s/{PORT_NIC}/{MANAGEMENT_NIC}/ /etc/tidemark/first.ini > /run/wrong.ini")
        self.assertIn("carries the default route", guest.ssh("tidemark setup --config /run/wrong.ini", 1))
        self.assertIn("would bind", guest.ssh("tidemark setup --config /etc/tidemark/first.ini --dry-run"))
        self.assertEqual(guest.ssh(f"cat /proc/sys/vm/nr_hugepages; cd /sys/bus/pci/devices/{PORT_NIC}; "
                                   "basename $(readlink driver)").split(), ["0", "virtio-pci"])
        self.assertEqual(self.disk.stat().st_mtime_ns, written)

        guest.ssh(f"systemctl stop tidemark-boot; mkfs.ext4 -L tidemark-data {DATA_DISK}; "
                  "systemctl start tidemark")
        guest.wait_for_console("Healthy")

    def test_under_uefi_a_mistake_on_the_data_disk_is_shown_and_can_be_mended(self):
        (folder := self.folder / "data").mkdir()
        with_dhcp = re.sub(r"(?m)^(ip|gateway) =", "#", self.config)
        (folder / "tidemark.ini").write_text(with_dhcp.replace("cpus = 1-2", "cpus = many"))
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-L", "tidemark-data", "-d", folder, self.disk], check=True)
        guest = self.boot_from_disk("-bios", UEFI_FIRMWARE)
        guest.wait_for_console('/data/tidemark.ini:9: cpus cannot be "many"')
        guest.wait_for_ssh()
        guest.ssh("sed -i 's/many/2-3/' /data/tidemark.ini")
        guest.wait_for_console("this host has no CPU 3")
        guest.wait_until(lambda: "dynamic" in guest.try_ssh("ip -4 address").stdout, "it has a lease")
        guest.ssh("sed -i 's/2-3/2/' /data/tidemark.ini")
        guest.wait_for_console("Healthy")
        guest.ssh("echo AWS_REGION=moon > /data/environment; systemctl restart tidemark-boot; "
                  "systemctl start tidemark; tidemark status && "
                  "grep -q AWS_REGION=moon /proc/$(systemctl show -P MainPID tidemark)/environ")
        guest.ssh("sed -i -E '/^(device|address) =/d' /data/tidemark.ini; systemctl restart tidemark")
        self.assertRegex(guest.ssh("ss --udp --listening --numeric --memory"),
                         rf"{KERNEL_ADDRESS}:7401\s[^(]*\(r\d+,rb8388608,")
        guest.try_ssh("poweroff")
        guest.qemu.wait()
        header = subprocess.run(["/sbin/dumpe2fs", "-h", self.disk], capture_output=True, check=True).stdout
        self.assertNotIn(b"needs_recovery", header)
