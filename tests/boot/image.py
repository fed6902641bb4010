"""The appliance image, built as the manual says, once for the tests that boot it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.boot.guest import DATA_DISK, MANAGEMENT_MAC, PORT_NIC, require_qemu
from tests.harness.program import ROOT
from tests.network.namespaces import KERNEL_ADDRESS, PORT_ADDRESS, RELAY_ADDRESS

CONFIG = f"""[image]
data_disk = {DATA_DISK}
hostname = lakeside
interface = {MANAGEMENT_MAC}
ip = {KERNEL_ADDRESS}/24
gateway = {RELAY_ADDRESS}
ssh_key = {{key}}
[appliance]
cpus = 1-2
http = {KERNEL_ADDRESS}:7480
[port]
device = {PORT_NIC}
address = {PORT_ADDRESS}
mtu = 9000
[relays]
listen = {KERNEL_ADDRESS}:7400
[feeds]
min_checkpoint_frequency = 1s
resolved = 1s
range_distribution_strategy = balanced_simple
"""
DISK_SIZE = 512 << 20


def build_image(folder):
    """The kernel's mitigations only slow an emulated CPU down."""
    key = folder / "operator"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (folder / "tidemark.ini").write_text(CONFIG.format(key=key.with_suffix(".pub").read_text().strip()))
    subprocess.run([ROOT / "tools/dev", "image", "--config", folder / "tidemark.ini", "--output", folder,
                    "--kernel-arguments", "mitigations=off"], check=True)


class WithImage:
    """For a ProgramTest. The folder that TIDEMARK_IMAGE names keeps the image for later runs."""

    @classmethod
    def setUpClass(cls):
        require_qemu()
        if kept := os.environ.get("TIDEMARK_IMAGE"):
            cls.built = Path(kept).resolve()
            cls.built.mkdir(exist_ok=True)
        else:
            cls.built = Path(tempfile.mkdtemp(prefix="tidemark-test-"))
            cls.addClassCleanup(shutil.rmtree, cls.built)
        if not (cls.built / "tidemark.ipxe").exists():
            build_image(cls.built)
        cls.key = cls.built / "operator"
        cls.config = (cls.built / "tidemark.ini").read_text()
        super().setUpClass()

    def setUp(self):
        super().setUp()
        self.disk = self.folder / "data.img"
        with self.disk.open("wb") as disk:
            disk.truncate(DISK_SIZE)
