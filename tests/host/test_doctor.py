"""`doctor`, and the plans of `setup`. Neither is pointed at this machine's own devices."""

import json
import shutil

from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, ROOT, ProgramTest
from tests.host.fake_host import DISK, MANAGEMENT, SPARE, FakeHost

TOPICS = ["IOMMU", "hugepages", "NIC", "NUMA", "CPUs", "locked memory", "io_uring", "O_DIRECT"]
MELLANOX = "0000:82:00.0"
PUBLIC_KEY = "ssh-ed25519 AAAA" + "C3Nz" * 16


class HostTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.host = FakeHost(self.folder / "host")
        self.config = self.folder / "tidemark.ini"
        self.configure()

    def configure(self, device=SPARE, cpus="4-5", mtu=1500):
        self.config.write_text(f"[appliance]\n{f'cpus = {cpus}' if cpus else 'cores = 2'}\n"
                               f"[port]\ndevice = {device}\naddress = 192.0.2.2\nmtu = {mtu}\n")

    def on_fake_host(self, *words, status):
        before = self.host.snapshot()
        process = self.tidemark(*words, "--config", self.config, "--root", self.host.root, status=status)
        self.assertEqual(self.host.snapshot(), before)
        return process

    def doctor(self, status=1):
        """What is amiss, by topic, in the part that the fake decides."""
        findings = json.loads(self.on_fake_host("doctor", "--json", "--sink", BUILD, status=status).output)
        self.assertEqual([finding["topic"] for finding in findings], TOPICS)
        for finding in findings:
            self.assertEqual(finding["remedy"] is None, finding["verdict"] == "ok", finding)
        return {finding["topic"]: "{verdict}: {text}; {remedy}".format(**finding)
                for finding in findings[:-2] if finding["verdict"] != "ok"}

    def plan(self, status=0):
        return self.on_fake_host("setup", "--dry-run", "--user", "nobody", status=status)

    def assert_refused(self, topic, reason):
        refusal = self.plan(status=1)
        self.assertRegex(refusal.log, reason)
        self.assertEqual(refusal.output, "")
        self.assertRegex(self.doctor()[topic], f"^failure: .*{reason}")

    def make_ready(self):
        self.host.bind(SPARE, "vfio-pci")
        self.host.set_hugepages(1, 22, 22)
        self.host.write("proc/1/status", "Cpus_allowed_list:\t0-3,6-7")

    def test_setup_plans_what_doctor_asks_for(self):
        self.host.set_hugepages(0, 100, 100)
        self.host.set_hugepages(1, 10, 4)
        amiss = self.doctor()
        self.assertEqual(list(amiss), ["hugepages", "NIC", "CPUs"])
        for finding in amiss.values():
            self.assertIn("tidemark setup", finding)
        self.assertEqual(self.plan().output.splitlines(), [
            "would reserve 18 more hugepages of 2 MiB: 28 in "
            "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages",
            f"would bind {SPARE} to vfio-pci, in place of ixgbe",
            "would give /dev/vfio/2 to the user nobody",
            "would isolate CPUs 4,5: move processes, interrupts and kernel work to 0,1,2,3,6,7"])

    def test_a_ready_host(self):
        self.make_ready()
        self.configure(device="81:00.0,rx_vec_en=1")
        self.assertEqual(self.doctor(status=0), {})
        self.assertEqual(self.plan().output, "would give /dev/vfio/2 to the user nobody\n")

    def test_other_ways_to_be_ready(self):
        self.host.add_device("0000:82:00.0", "mlx5_core", group=4, node=1, interface="mlx0", flags=0x1003)
        self.configure(device="0000:82:00.0")
        self.host.set_hugepages(1, 1, 1, size_kb=1048576)
        self.host.write("sys/devices/system/cpu/isolated", "4-7")
        self.assertEqual(self.doctor(status=0), {})
        self.assertEqual(self.plan().output, "there is nothing to change\n")

    def test_a_running_appliance_holds_its_own_hugepages(self):
        self.make_ready()
        self.host.set_hugepages(1, 22, 5)
        self.assertEqual(list(self.doctor()), ["hugepages"])
        self.host.write("run/tidemark/control.sock", "")
        self.assertEqual(self.doctor(status=0), {})

    def test_the_socket_port_needs_nothing(self):
        shutil.rmtree(self.host.root / "sys/kernel")
        self.configure(device="socket", cpus=None)
        self.assertEqual(self.doctor(status=0), {})
        self.assertEqual(self.plan().output, "there is nothing to change\n")

    def test_af_packet_needs_its_interface_and_a_queue_for_each_core(self):
        for arguments, reason in {"": "names no interface", ",iface=eth2,qpairs=2": "names no interface",
                                  ",iface=eth1": "qpairs=2, or",
                                  ",qpairs=3,iface=eth1": "qpairs=2, or"}.items():
            self.configure(device=f"net_af_packet0{arguments}", cpus=None)
            self.assertRegex(self.doctor()["NIC"], f"^failure: .*{reason}")
        self.configure(device="net_af_packet0, iface=eth1, qpairs=2", cpus=None)
        self.assertEqual(self.doctor(status=0), {})

    def test_the_default_route_is_refused(self):
        self.configure(device=MANAGEMENT)
        self.assert_refused("NIC", rf"{MANAGEMENT} \(eth1\) carries the default route")
        self.configure()
        self.host.write("sys/class/net/eth10/upper_bond0", "")
        self.host.write("sys/class/net/bond0/upper_bond0.7", "")
        self.plan()
        self.host.route_by("bond0.7")
        self.assert_refused("NIC", "carries the default route")
        self.host.route_by("eth1")
        zeros = "0" * 32
        self.host.write("proc/net/ipv6_route", f"{zeros} 00 {zeros} 00 fe8{zeros[3:]} 00000400 00000001 "
                                               "00000000 00000003    eth10")
        self.assert_refused("NIC", "carries the default route")

    def test_other_wrong_devices_are_refused(self):
        self.host.write("sys/class/net/eth10/flags", "0x1003")
        self.assert_refused("NIC", "is up.*ip link set eth10 down")
        self.host.write(f"sys/bus/pci/devices/{SPARE}/sriov_numvfs", 2)
        self.assert_refused("NIC", "has virtual functions")
        shutil.rmtree(self.host.root / f"sys/bus/pci/devices/{SPARE}/net/eth10")
        self.assert_refused("NIC", "another network namespace")
        nics = rf"{MANAGEMENT} \(eth1\), {SPARE} \(ixgbe\)"
        for device, reason in ((DISK, "is not a NIC"), ("0000:99:00.0", "is not on this host")):
            self.configure(device=device)
            self.assert_refused("NIC", f"{device} {reason}.*{nics}")

    def add_mellanox(self):
        self.make_ready()
        self.host.set_hugepages(1, 100, 100)
        self.host.add_device(MELLANOX, "mlx5_core", group=4, node=1, interface="mlx0", flags=0x1003)
        self.configure(device=MELLANOX)

    def test_mellanox_is_shared_only_under_the_kernels_address(self):
        self.add_mellanox()
        self.host.route_by("mlx0")
        self.host.hold_address("192.0.2.20")
        self.assert_refused("NIC", "uses mlx0, which carries the default route.*set `address`")
        self.host.route_by("eth1")
        for path, text in (("proc/net/route", "mlx0 000200C0 00000000 0001 0 0 0 00FFFFFF 0 0 0"),
                           ("proc/net/if_inet6", f"20010db8{'0' * 23}1 02 40 00 80     mlx0"),
                           ("sys/class/net/mlx0/upper_bond0", "")):
            self.host.write(path, text)
            self.assert_refused("NIC", "the kernel uses mlx0, and")
            (self.host.root / path).unlink()
        self.host.write("proc/net/if_inet6", f"fe80{'0' * 27}1 02 40 20 80     mlx0")
        self.assertEqual(self.doctor(status=0), {})
        self.host.route_by("mlx0")
        self.host.hold_address("192.0.2.2")
        self.host.write("sys/class/net/mlx0/mtu", 1500)
        self.assertEqual(self.doctor(status=0), {})
        self.configure(device=MELLANOX, mtu=9000)
        self.assert_refused("NIC", "ip link set mlx0 mtu 9000")

    def test_mellanox_needs_verbs_and_a_wider_sandbox(self):
        self.add_mellanox()
        self.host.identify(MELLANOX, 0x15b3, 0x1017)
        self.host.write("run/systemd/system/other.service", "")
        self.host.write("lib/systemd/system/tidemark.service", "")
        self.assertRegex(self.plan().output, "^would load .* RDMA .*\nwould give the service /dev/infiniband")
        self.assertIn("no device in /dev/infiniband", self.doctor()["NIC"])
        self.host.write(f"sys/bus/pci/devices/{MELLANOX}/infiniband_verbs/uverbs0", "")
        self.assertIn("sandbox", self.doctor()["NIC"])
        self.host.write("run/systemd/system/tidemark.service.d/verbs.conf", "")
        self.assertEqual(self.doctor(status=0), {})
        self.host.bind(MELLANOX, "vfio-pci")
        self.assert_refused("NIC", "give it back to mlx5_core")

    def test_the_driver_and_its_firmware_are_looked_for(self):
        self.make_ready()
        self.host.install_drivers()
        for driver, vendor, model in (("ixgbe", 0x8086, 0x10fb), ("i40e", 0x8086, 0x1572),
                                      ("ena", 0x1d0f, 0xec20), ("gve", 0x1ae0, 0x42),
                                      ("ice", 0x8086, 0x1592), ("iavf", 0x8086, 0x1889)):
            self.host.identify(SPARE, vendor, model)
            self.assert_refused("NIC", f"none of the installed .*{vendor:04x}:{model:04x}.*librte-meta-net")
            self.host.install_drivers(driver)
            if driver == "ice":
                self.assert_refused("NIC", "ice.pkg; install firmware-misc-nonfree")
                self.host.write("lib/firmware/updates/intel/ice/ddp/ice.pkg", "")
            self.assertEqual(self.doctor(status=0), {})

    def test_gve_has_the_mtu_of_its_network_and_no_jumbo_frames(self):
        self.host.identify(SPARE, 0x1ae0, 0x42)
        for network_mtu, mtu, most in ((1460, 1500, 1460), (8896, 8896, 2024)):
            self.host.write("sys/class/net/eth10/mtu", network_mtu)
            self.configure(mtu=mtu)
            self.assert_refused("NIC", f"MTU of at most {most}")

    def test_iommu(self):
        self.host.add_device("0000:80:01.0", "pcieport", group=2, node=1, kind=0x060400)
        self.plan()
        self.host.add_device("0000:81:00.1", "ixgbe", group=2, node=1)
        self.assert_refused("IOMMU", "shares IOMMU group 2 with 0000:81:00.1")
        shutil.rmtree(self.host.root / "sys/kernel/iommu_groups")
        self.assert_refused("IOMMU", "intel_iommu=on")

    def test_cpus(self):
        self.make_ready()
        self.configure(cpus="7-8")
        self.assert_refused("CPUs", "has no CPU 8; choose `cpus` from 0-7")
        self.configure(cpus="3-4")
        amiss = self.doctor(status=0)
        self.assertRegex(amiss["NUMA"], "^warning: the NIC is on node 1.*from 4-7")
        self.assertRegex(amiss["CPUs"], "^warning: other processes run on 3;")
        self.configure(device="socket", cpus="0-7")
        self.assertIn("leaves none", self.doctor(status=0)["CPUs"])
        self.assertNotIn("isolate", self.plan().output)

    def test_locked_memory(self):
        self.make_ready()
        self.host.limit_locked_memory(8 << 20)
        self.assertRegex(self.doctor()["locked memory"], "^failure: .*8 MiB.*ulimit -l")
        self.configure(device="socket")
        self.assertRegex(self.doctor(status=0)["locked memory"], "^warning: ")
        self.host.write("proc/self/status", "CapEff:\t0000000000004000")
        self.assertEqual(self.doctor(status=0), {})

    def test_sink_folders(self):
        self.make_ready()
        self.assertRegex(self.on_fake_host("doctor", "--sink", self.config / "lake", status=1).output,
                         r"failure +O_DIRECT +cannot write in .*\n +remedy: choose another folder")
        self.assertRegex(self.on_fake_host("doctor", "--sink", "/dev/shm/none/yet", status=0).output,
                         "warning +O_DIRECT .* held in memory")
        self.on_fake_host("doctor", "--sink", self.sink, status=0)
        self.assertFalse(self.sink.exists())

    def test_the_image_section(self):
        def check(lines, status):
            self.config.write_text(f"[Image]\n{lines}\n")
            return self.tidemark("serve", "--check", "--config", self.config, status=status)
        self.tidemark("serve", "--check", "--config", ROOT / "docs/appliance.ini")
        lines = (f"interface = 52:54:00:AB:00:01\nip = 192.0.2.1/24\ngateway = 192.0.2.254\n"
                 f"dns = 192.0.2.53, 192.0.2.54\nssh_key = {PUBLIC_KEY} one\nssh_key = {PUBLIC_KEY}")
        self.assertTrue(check(lines, 0).output.endswith(f"[image]\n{lines}\n"))
        for lines, reason in (("ip = 192.0.2.1", "2: ip .* prefix length"), ("ip = 192.0.2.256/24", "2: ip"),
                              ("ip = 192.0.2.1/24", "needs its interface"), ("gateway = 192.0.2.9", "DHCP"),
                              ("hostname = a\nhostname = b", "3: hostname is already set on line 2"),
                              ("address = 192.0.2.1", 'no setting "address"'), ("interface = *", "MAC"),
                              ("ssh_key = -----BEGIN secret", "public key")):
            log = check(lines, 2).log
            self.assertRegex(log, reason)
            self.assertNotIn("secret", log)


class SourceTest(DatabaseTest):
    def doctor(self, *flags, status):
        process = self.tidemark("doctor", "--json", "--root", self.host.root, "--sink", self.sink, *flags,
                                status=status)
        self.assertNotIn("hunter2", process.output + process.log)
        return [finding for finding in json.loads(process.output) if finding["topic"] == "source"]

    def test_each_obstacle_is_a_finding_and_nothing_changes(self):
        self.host = FakeHost(self.folder / "host")
        self.database.query("CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE bad_a (id int); "
                            "CREATE TABLE bad_b (id int)")
        absent = self.cluster.url("absent", user="postgres:hunter2")
        findings = self.doctor("--source", f"eu={self.database.url}", "--source", f"us={absent}", status=1)
        self.assertEqual([finding["verdict"] for finding in findings], ["failure"] * 3, findings)
        for finding, text in zip(findings, ("^eu: .*bad_a", "^eu: .*bad_b", "^us: .*absent")):
            self.assertRegex(finding["text"], text)
            self.assertTrue(finding["remedy"], finding)
        flags = ("--source", self.database.url, "--table", "good")
        self.assertEqual(self.doctor(*flags, status=0)[-1]["verdict"], "ok")
        self.assertIn("REPLICA IDENTITY FULL", self.doctor(*flags, "--with", "diff", status=1)[-1]["remedy"])
        self.assertEqual(self.database.holdings(), [])
