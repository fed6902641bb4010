"""The DPDK port as a neighbour, and paths that carry too little."""

import sys

from tests.harness.program import BUILD
from tests.network.appliance import Appliance
from tests.network.generated import GeneratedTest
from tests.network.namespaces import AF_PACKET, PORT_ADDRESS, SOCKET, Namespace, Network, require_namespaces

JUMBO = {**AF_PACKET, "mtu": 9000, "device": AF_PACKET["device"] + ",blocksz=36864,framesz=9216,framecnt=200"}
# The kernel checks the reply's checksums before a ping socket sees it.
PING = f"""
import socket
open("/proc/sys/net/ipv4/ping_group_range", "w").write("0 0")
ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
ping.settimeout(60)
ping.sendto(bytes([8, 0, 0, 0, 0, 0, 0, 1]) + b"odd", ("{PORT_ADDRESS}", 0))
reply, sender = ping.recvfrom(100)
print(reply[0], reply[8:].decode(), sender[0])
"""
# Asks for the port's MAC address with each tag, and prints those of the answers.
TAGGED_ARP = f"""
import socket, struct
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
wire.setsockopt(263, 8, 1)  # PACKET_AUXDATA, where the kernel puts a tag
wire.bind(("far", 3))
wire.settimeout(60)
mac = bytes.fromhex("020000000001")
for asker, tag in enumerate(("", "81000008", "81000007", "8100a007")):
    wire.send(bytes([255] * 6) + mac + bytes.fromhex(tag + "08060001080006040001") + mac
              + bytes([192, 0, 2, 10 + asker]) + bytes(6) + socket.inet_aton("{PORT_ADDRESS}"))
while True:
    frame, details, _, _ = wire.recvmsg(2000, 100)
    if frame[12:14] + frame[20:22] == bytes.fromhex("08060002"):
        print(frame[41] - 10, struct.unpack_from("H", details[0][2], 16)[0])
        if frame[41] == 13:
            break
"""
ONE_ARP = f"""
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("far", 0))
mac = bytes.fromhex("020000000001")
wire.send(bytes([255] * 6) + mac + bytes.fromhex(sys.argv[1] + "08060001080006040001") + mac
          + bytes([192, 0, 2, 10]) + bytes(6) + socket.inet_aton("{PORT_ADDRESS}"))
"""


class PortTest(GeneratedTest):
    def start_feed(self, appliance, name="shop"):
        relay = appliance.join(name, {name: "gen://?rows=5000"})
        appliance.create_feed(name, [name], self.folder / name)
        return relay

    def expect_feed(self, appliance, name="shop"):
        self.expect_rows(appliance, name, self.folder / name, {name: 5000})

    def test_arp_and_ping(self):
        network = Network(self)
        network.appliance(AF_PACKET)
        ping = self.spawn(*network.relay_side.inside, sys.executable, "-c", PING).wait()
        self.assertEqual(ping.output, f"0 odd {PORT_ADDRESS}\n")

    def test_only_its_vlan_is_answered_and_with_a_tag(self):
        require_namespaces()
        host = Namespace(self)
        host.run("ip link add name near type veth peer name far; "
                 "for link in lo near far; do ip link set $link up; done")
        appliance = Appliance(self, host.inside, appliance={"cores": 1},
                              port={"device": "net_af_packet0,iface=near", "address": PORT_ADDRESS,
                                    "vlan": 7})
        self.assertIn("\nvlan = 7\n", self.tidemark("serve", "--check", "--config", appliance.config).output)
        appliance.start()
        answers = self.spawn(*host.inside, sys.executable, "-c", TAGGED_ARP).wait()
        self.assertEqual(answers.output, "2 7\n3 7\n")

    def test_a_vlan_that_the_switch_does_not_use_is_named(self):
        require_namespaces()
        host = Namespace(self)
        host.run("ip link add name near type veth peer name far; "
                 "for link in lo near far; do ip link set $link up; done")
        for setting, tag, remedy in (({}, "81000008", "set vlan = 8"), ({"vlan": 7}, "", "leave `vlan` out")):
            appliance = Appliance(self, host.inside, appliance={"cores": 1},
                                  port={"device": "net_af_packet0,iface=near", "address": PORT_ADDRESS,
                                        **setting})
            appliance.start()
            self.spawn(*host.inside, sys.executable, "-c", ONE_ARP, tag).wait()
            appliance.wait_until(lambda: remedy in appliance.process.log, "the log names the VLAN")
            appliance.process.stop()

    def test_packets_on_the_wrong_queue_are_handed_over(self):
        appliance = Network(self).appliance(AF_PACKET)
        counts = {f"shard{number}": 200 for number in range(16)}
        appliance.join("all", dict.fromkeys(counts, "gen://?rows=200"))
        appliance.create_feed("all", counts, self.sink)
        self.expect_rows(appliance, "all", self.sink, counts)
        self.assertGreater(appliance.counters()["handed_over"], 0)

    def test_jumbo_frames(self):
        network = Network(self, mtu=9000)
        appliance = network.appliance(JUMBO)
        relay = self.start_feed(appliance)
        self.expect_feed(appliance)
        self.assertEqual(network.set_faults()["largest"], 9000)
        self.assertNotIn("MTU", relay.log)

    def test_a_path_with_a_small_mtu_is_survived(self):
        network = Network(self, mtu=9000)
        network.set_faults(udp_mtu=1300)
        appliance = network.appliance(JUMBO)
        relay = self.start_feed(appliance)
        self.expect_feed(appliance)
        self.assertRegex(relay.log, r"drops packets that need an MTU of \d+; trying 1280")

    def name_and_outlast(self, faults, text):
        network = Network(self)
        network.set_faults(**faults)
        appliance = network.appliance(SOCKET)
        relay = self.start_feed(appliance)
        appliance.wait_until(lambda: text in (appliance.feed("shop")["error"] or ""),
                             "the feed names the cause")
        self.assertIn(text, relay.log)
        network.set_faults()
        self.expect_feed(appliance)

    def test_a_firewall_that_drops_udp_is_named(self):
        self.name_and_outlast({"udp_loss": 1}, "got no answer")

    def test_a_path_below_the_least_mtu_is_named(self):
        self.name_and_outlast({"udp_mtu": 400}, "raise its MTU")

    def test_tap_with_checksum_offload_and_a_link_that_goes_down(self):
        require_namespaces()
        host = Namespace(self)
        if host.run("test -w /dev/net/tun || echo missing"):
            self.skipTest("/dev/net/tun cannot be opened")
        host.run("ip link set lo up")
        appliance = Appliance(self, host.inside, host.inside,
                              port={"device": "net_tap0,iface=wire", "address": PORT_ADDRESS}).start()
        host.run("ip address add 192.0.2.9/24 dev wire")
        self.start_feed(appliance, "before")
        self.expect_feed(appliance, "before")
        for state in ("down", "up"):
            host.run(f"ip link set wire {state}")
            appliance.wait_until(lambda: f"link is {state}" in appliance.process.log,
                                 f"the link is seen {state}")
        self.start_feed(appliance, "after")
        self.expect_feed(appliance, "after")
        appliance.process.stop()

    def test_a_device_that_does_not_fit_is_named(self):
        network = Network(self)
        network.appliance_side.run("ip link set lo up")
        for device, text in (("net_af_packet0,iface=appliance", "has 1 queue for 2 cores"),
                             ("net_af_packet0,iface=absent", "device")):
            config = Appliance(self, port={**AF_PACKET, "device": device}).config
            serve = self.spawn(*network.appliance_side.inside, BUILD / "tidemark", "serve", "--config",
                               config)
            self.assertIn(text, serve.wait(1).log.splitlines()[-1])
