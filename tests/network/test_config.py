"""`serve --check`, and what an appliance opens when it is told nothing."""

import configparser
import re

from tests.harness.program import BUILD, ROOT, ProgramTest
from tests.network.appliance import Appliance
from tests.network.namespaces import Namespace, require_namespaces

PLAIN = """[appliance]
cpus = 0,1
memory = 512MiB
max_sources = 10
state = My State
[port]
device = net_af_packet0,iface=Eth1,qpairs=2
address = 10.0.0.2
hugepages = yes
[feeds]
file_size = 1MiB
"""
UNTIDY = """  [ Appliance ]  # the machine
\tCPUS=0 - 1
    Memory   :  512 mib ; enough
  Max-Sources = "10"

STATE\u00a0= 'My State'  \n[PORT]
Device = NET_AF_PACKET0, IFACE = Eth1 , qpairs=2
address=10.0.0.2
HugePages = On
[Feeds]
File Size = 1MiB"""


class ConfigTest(ProgramTest):
    def check(self, text, status=0, encoding="utf-8"):
        path = self.folder / "given.ini"
        path.write_bytes(text.encode(encoding))
        return self.tidemark("serve", "--config", path, "--check", status=status)

    def settings(self, text):
        parser = configparser.ConfigParser(inline_comment_prefixes="#")
        parser.read_string(self.check(text).output)
        return {name: value for section in parser.values() for name, value in section.items()}

    def test_values_apply_and_nothing_is_made(self):
        settings = self.settings(PLAIN)
        self.assertEqual([settings[name] for name in ("cores", "memory", "state", "device", "file_size")],
                         ["2", "512MiB", str(self.folder / "My State"), "net_af_packet0,iface=Eth1,qpairs=2",
                          "1MiB"])
        self.assertEqual(settings["concurrent_catch_ups"], "16")
        self.assertFalse((self.folder / "My State").exists())
        self.assertEqual(self.settings(self.check(PLAIN).output), settings)

    def test_line_ends_a_bom_case_and_spacing_make_no_difference(self):
        expected = self.check(PLAIN).output
        for text in (PLAIN, UNTIDY):
            for line_end in ("\n", "\r\n", "\r"):
                for encoding in ("utf-8", "utf-8-sig"):
                    self.assertEqual(self.check(text.replace("\n", line_end), encoding=encoding).output,
                                     expected)

    def test_the_example_holds_the_defaults(self):
        example = self.settings((ROOT / "docs/tidemark.ini").read_text())
        self.assertLessEqual(self.settings("[appliance]\ncores = 2").items(), example.items())

    def test_a_pci_device_gets_hugepages(self):
        settings = self.settings("[port]\ndevice = 0000:3B:00.0\naddress = 10.0.0.2")
        self.assertEqual((settings["device"], settings["hugepages"]), ("0000:3b:00.0", "yes"))

    def test_errors_name_file_and_line(self):
        for text, message in (
                ("[appliance]\ncores = 0", "from 1 to 64"),
                ("[appliance]\ncorse = 2", 'no setting "corse"; it has cores'),
                ("[appliance]\ncores", "a line must be"),
                ("[appliance]\ncores = 2\nCORES = 3", "already set on line 2"),
                ("[appliance]\ncores = 1\ncpus = 0-1", "2 CPUs for 1 core;"),
                ("[appliance]\nmemory = 1MiB", "need at least"),
                ("[appliance]\nstate =", "a folder's path"),
                ("[appliance]\ncontrol = /" + "x" * 300, "at most 107 bytes"),
                ("[appliance]\nstate = " + "x" * 5000, "too long"),
                ("\nmtu = 9000", r"belongs under \[port\]"),
                ("[prot]\nspeed = 1", "the sections are"),
                ("[port]\ndevice = eth0", "a PCI address"),
                ("[port]\ndevice = net_tap0", "address of its own"),
                ("[port]\nvlan = 4095", "from 1 to 4094"),
                ("[port]\nvlan = 7", "make a VLAN interface"),
                ("[port]\naddress = 10.0.0.2/24", "no prefix length"),
                ("[appliance]\ncores = 2\n[port]\nudp_port = 65535", "start lower"),
                ("[relays]\nlisten = 10.0.0.1:99999", "an IPv4 address and a port"),
                ("[feeds]\nresolved = soon", "resolved"),
                ("[feeds]\nno_such_option = 1", "no_such_option")):
            with self.subTest(text[:50]):
                last_line = text.count("\n") + 1
                self.assertRegex(self.check(text.replace("\n", "\r\n"), status=2).log,
                                 rf"given\.ini:{last_line}: .*{message}")
        self.assertIn("save it as UTF-8", self.check(PLAIN, status=2, encoding="utf-16").log)
        self.assertIn("cannot read", self.tidemark("serve", "--config", self.folder, status=2).log)

    def test_it_listens_only_on_loopback_by_default(self):
        require_namespaces()
        host = Namespace(self)
        host.run("ip link set lo up")
        config = self.folder / "given.ini"
        config.write_text("[appliance]\ncores = 2\nstate = state\ncontrol = control.sock")
        serve = self.spawn(*host.inside, BUILD / "tidemark", "serve", "--config", config)
        serve.wait_until(lambda: "serving:" in serve.log, "it serves")
        self.assertEqual(sorted(re.findall(r"\S+:\d+", host.run("ss -Hlntu"))),
                         ["127.0.0.1:7400", "127.0.0.1:7401", "127.0.0.1:7402"])
        serve.stop()

    def test_a_second_start_is_refused(self):
        appliance = Appliance(self).start()
        self.assertIn("cannot listen for relays",
                      self.tidemark("serve", "--config", appliance.config, status=1).log)
        self.assertEqual(appliance.ask("key", "list"), {"keys": []})
