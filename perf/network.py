"""gen:// from a relay to an appliance, encrypted, over veth pairs and a bridge in namespaces of their own."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from perf.appliance import measure_feed
from perf.measure import (BUILD, Figures, ratios, require, running, scaled, scratch_folder, spread,
                          wait_until)
from perf.namespace import Namespace
from tools.control_client import Control

ROWS = scaled(500_000)
TURNS = 15
KERNEL_ADDRESS, PORT_ADDRESS, RELAY_ADDRESS = "192.0.2.1", "192.0.2.2", "192.0.2.3"
# XDP on a veth takes no frame that is larger than a page.
DEVICES = {
    ("socket", 1500): "socket",
    ("socket", 9000): "socket",
    ("af_packet", 1500): "net_af_packet0,iface=appliance,framecnt=4096",
    ("af_packet", 9000): "net_af_packet0,iface=appliance,blocksz=36864,framesz=9216,framecnt=800",
    ("af_xdp", 1500): "net_af_xdp0,iface=appliance",
}
LOSS_RULES = """table bridge path {{ chain forward {{ type filter hook forward priority 0;
    meta l4proto udp numgen random mod 100 < {percent} drop; }}; }}"""


class Network:
    """The control link has a pair of its own, since XDP takes every frame of the data's."""

    def __init__(self, stack: ExitStack, mtu: int, has_own_address: bool) -> None:
        self.middle, self.relay, self.appliance = (Namespace(stack) for _ in range(3))
        self.middle.run("ip link add path type bridge; ip link set path up")
        for name, side in (("relay", self.relay), ("appliance", self.appliance), ("control", self.appliance)):
            self.middle.run(f"ip link add to-{name} mtu {mtu} type veth peer name {name} mtu {mtu} "
                            f"netns {side.pid};"
                            f"ip link set to-{name} master path up")
            side.run(f"ip link set {name} up")
        if has_own_address:
            # A NIC would get frames that are cut to size, and DPDK takes no others.
            self.middle.run("ethtool -K to-appliance tx off")
        self.relay.run(f"ip address add {RELAY_ADDRESS}/24 dev relay")
        self.appliance.run("echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore;"
                           f"ip address add {KERNEL_ADDRESS}/24 dev control")
        self.port_address = PORT_ADDRESS if has_own_address else KERNEL_ADDRESS

    def set_loss(self, percent: int | None) -> None:
        """Of rows and of acks alike. None is the path with its offloads on, where loss would come in runs."""
        self.relay.run(f"ethtool -K relay tx {'off' if percent is not None else 'on'}")
        self.middle.run("nft flush ruleset; nft --file -",
                        "" if percent is None else LOSS_RULES.format(percent=percent))


@contextmanager
def serving(network: Network, device: str, mtu: int, folder: Path) -> Iterator[Control]:
    config, socket, key = folder / "tidemark.ini", folder / "control", folder / "key"
    config.write_text(f"[appliance]\ncores = 1\nstate = state\ncontrol = control\n"
                      f"[port]\ndevice = {device}\naddress = {network.port_address}\nmtu = {mtu}\n"
                      f"[relays]\nlisten = {KERNEL_ADDRESS}:7400\n")
    with running(*network.appliance.inside, BUILD / "tidemark", "serve", "--config", config) as appliance:
        wait_until(lambda: socket.exists() or appliance.poll() is not None)
        require(appliance.poll() is None, f"the appliance did not start on {device}")
        with closing(Control(socket)) as control:
            key.touch(0o600)
            key.write_text(control.ask("key.create", name="relay", sources=["orders"])["credential"])
            with running(*network.relay.inside, BUILD / "tidemark-relay", "--key-file", key, "--source",
                         f"orders=gen://?rows={ROWS}"):
                yield control


def one_turn(control: Control) -> Figures:
    wait_until(lambda: control.ask("status")["relays"]["connected"])
    time.sleep(0.1)
    with scratch_folder() as sink:
        figures = measure_feed(control, ["orders"], sink)
    require(figures["rows"] == ROWS, "rows are missing")
    return figures


def measure_port(device: str, mtu: int) -> Figures:
    turns: dict[int | None, list[Figures]] = {None: [], 0: [], 1: []}
    with ExitStack() as stack:
        network = Network(stack, mtu, has_own_address=device != "socket")
        control = stack.enter_context(serving(network, device, mtu, stack.enter_context(scratch_folder())))
        for _ in range(TURNS):
            for percent, results in turns.items():
                network.set_loss(percent)
                results.append(one_turn(control))
    offloaded, clean, lossy = ([turn["rows_per_s"] for turn in results] for results in turns.values())
    return {"million_rows_per_s": spread([rate / 1e6 for rate in offloaded]),
            "packets_per_s": spread([turn["packets_per_s"] for turn in turns[None]], 0),
            "busy_cycles_per_row": spread([turn["busy_cycles_per_row"] for turn in turns[None]], 0),
            "kept_at_1_percent_loss": ratios(lossy, clean)}


def measure() -> Figures:
    return {f"{name}_mtu_{mtu}": measure_port(device, mtu) for (name, mtu), device in DEVICES.items()}
