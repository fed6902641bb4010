"""What particular NICs need. pretend_nic.c makes a real af_packet port answer as they do."""

import os
import re

from tests.harness.program import BUILD
from tests.network.appliance import Appliance
from tests.network.generated import GeneratedTest
from tests.network.namespaces import AF_PACKET, KERNEL_ADDRESS, PORT_ADDRESS, Network


class NicKindsTest(GeneratedTest):
    def setUp(self):
        super().setUp()
        self.network = Network(self)

    def pretend(self, **state):
        for name, text in state.items():
            (self.folder / "new").write_text(str(text))
            os.rename(self.folder / "new", self.folder / name)

    def appliance(self, driver, **port):
        self.pretend(driver=driver)
        inside = (*self.network.appliance_side.inside, "env", f"PRETEND_NIC={self.folder}",
                  f"LD_PRELOAD={BUILD}/tests/network/libpretend_nic.so",
                  f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0")
        return Appliance(self, inside, self.network.relay_side.inside, port={**AF_PACKET, **port},
                         relays={"listen": f"{KERNEL_ADDRESS}:7400"})

    def requests(self, process):
        return re.findall("NIC 0: (.*)", process.log)

    def refusal(self, appliance):
        serve = self.spawn(*appliance.inside, BUILD / "tidemark", "serve", "--config", appliance.config)
        return serve.wait(1)

    def test_mellanox_takes_only_its_udp_ports_from_the_kernel(self):
        appliance = self.appliance("mlx5_pci", address=KERNEL_ADDRESS).start()
        self.assertEqual(self.requests(appliance.process),
                         ["isolate 1", "start",
                          *(f"c0000201:{appliance.port + 1 + core} to queue {core}" for core in range(2))])
        appliance.join("shop", {"shop": "gen://?rows=500"})
        appliance.create_feed("shop", ["shop"], self.sink)
        self.expect_rows(appliance, "shop", self.sink, {"shop": 500})

    def test_mellanox_never_cuts_the_kernel_off(self):
        for port, reason in (({"address": PORT_ADDRESS}, "the kernel uses appliance, .* set `address`"),
                             ({"address": KERNEL_ADDRESS, "mtu": 9000}, "ip link set appliance mtu 9000")):
            # Only a sysfs that is mounted in the namespace shows its interfaces.
            appliance = self.appliance("mlx5_pci", **port)
            appliance.inside += ("unshare", "--mount", "sh", "-c",
                                 'mount -t sysfs sys /sys && exec "$@"', "sh")
            refused = self.refusal(appliance)
            self.assertRegex(refused.log, reason)
            self.assertEqual(self.requests(refused), [])
        self.pretend(no_rules="out of tables")
        self.assertIn("takes no flow rule (out of tables)",
                      self.refusal(self.appliance("mlx5_pci", address=KERNEL_ADDRESS)).log)

    def test_the_mtu_reaches_the_drivers_that_must_be_told(self):
        self.network.appliance_side.run("ip address flush dev appliance; "
                                        f"ip address add {KERNEL_ADDRESS} dev lo")
        for driver, mtu, is_told in (("mlx5_pci", 9000, True), ("net_ena", 9000, True),
                                     ("net_gve", 1460, True), ("net_ice", 9000, False)):
            process = self.appliance(driver, mtu=mtu).start().process.stop()
            self.assertEqual(self.requests(process)[0], f"MTU {mtu}" if is_told else "start", driver)
            self.assertEqual("timers ran" in process.log, driver == "net_ena", driver)
        self.assertIn("MTU of at most 2024", self.refusal(self.appliance("net_gve", mtu=8896)).log)

    def test_a_gve_that_dpdk_cannot_drive_is_named(self):
        self.pretend(lro="yes")
        self.assertIn("has DQO queues", self.refusal(self.appliance("net_gve")).log)

    def test_the_nics_own_drops_are_counted(self):
        appliance = self.appliance("net_ixgbe").start()
        for drops in (10, 64):
            self.pretend(drops=drops)
            appliance.wait_until(lambda: appliance.counters()["dropped_overflow"] == drops, "they count")

    def test_a_reset_ends_serve_and_its_next_start_goes_on(self):
        self.network.set_faults(udp_loss=1)
        appliance = self.appliance("net_iavf").start()
        appliance.join("shop", {"shop": "gen://?rows=500"})
        appliance.create_feed("shop", ["shop"], self.sink)
        for event, reason in (("reset", "the NIC was reset"), ("removal", "the NIC was removed")):
            self.pretend(event=event)
            self.assertIn(reason, appliance.process.wait(1).log)
            self.pretend(event="")
            appliance.start()
        self.network.set_faults()
        self.expect_rows(appliance, "shop", self.sink, {"shop": 500})
