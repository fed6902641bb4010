"""The decisions of the image's boot that need no boot."""

import os
from unittest import mock

from tests.harness.program import BUILD, ProgramTest
from tools.appliance.guest.access import network_file
from tools.appliance.guest.data_disk import PIECE, first_data
from tools.appliance.guest.settings import Settings
from tools.appliance.guest.system import Trouble


class ImagePartsTest(ProgramTest):
    def test_one_byte_anywhere_makes_a_disk_not_blank(self):
        size = 3 * PIECE + 512
        for offset in (None, 0, PIECE - 1, PIECE, 2 * PIECE + 1, size - 1):
            with (self.folder / "disk").open("w+b", buffering=0) as disk:
                disk.truncate(size)
                if offset is not None:
                    os.pwrite(disk.fileno(), b"\1", offset)
                for likely in (0, PIECE + 7, 2 * size):
                    self.assertEqual(first_data(disk.fileno(), likely, lambda *_: None), offset)

    def network_of(self, text):
        (path := self.folder / "tidemark.ini").write_text(text)
        with mock.patch.dict(os.environ, PATH=str(BUILD)):
            return network_file(Settings(path)).splitlines()[:-2]

    def test_the_management_network(self):
        self.assertEqual(self.network_of(""), ["[Match]", "Type=ether", "[Network]", "DHCP=ipv4"])
        with self.assertRaisesRegex(Trouble, "tidemark.ini:5: .*name another for management"):
            self.network_of("[port]\ndevice = 3b:00.0\naddress = 192.0.2.2\n[image]\nip = dhcp")
        self.assertEqual(self.network_of("[image]\r\nInterface = eno1\r\nip = '192.0.2.1/24'\r\n"
                                         "dns = 192.0.2.8, 192.0.2.9 # two")[1:],
                         ["Name=eno1", "[Network]", "Address=192.0.2.1/24", "DNS=192.0.2.8", "DNS=192.0.2.9"])
        with self.assertRaisesRegex(Trouble, "tidemark.ini:2: ip"):
            self.network_of("[image]\nip = soon")
