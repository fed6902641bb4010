"""gen:// from a relay to an appliance, encrypted, over veth pairs and a bridge in namespaces of their own."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from perf.appliance import measure_feed
from perf.measure import BUILD, Figures, ratios, require, running, scratch_folder, spread, wait_until
from tools.control_client import Control

ROWS = 4_000_000
TURNS = 3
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


class Namespace:
    def __init__(self, stack: ExitStack) -> None:
        holder = stack.enter_context(running("unshare", "--net", "sleep", "3600"))
        self.pid = holder.pid
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n")
        self.inside = ("nsenter", f"--target={self.pid}", "--net")

    def run(self, script: str, text: str = "") -> None:
        subprocess.run([*self.inside, "sh", "-ec", script], input=text, text=True, stdout=subprocess.DEVNULL,
                       check=True)


class Network:
    """The control link has a pair of its own, since XDP takes every frame of the data's."""

    def __init__(self, stack: ExitStack, mtu: int, has_own_address: bool) -> None:
        self.middle, self.relay, self.appliance = (Namespace(stack) for _ in range(3))
        self.middle.run("ip link add path type bridge; ip link set path up")
        for name, side in (("relay", self.relay), ("appliance", self.appliance), ("control", self.appliance)):
            self.middle.run(f"ip link add to-{name} mtu {mtu} type veth peer name {name} mtu {mtu} "
                            f"netns {side.pid};"
                            f"ethtool -K to-{name} tx off; ip link set to-{name} master path up")
            # Without this a veth passes frames that are not yet cut to size, and loss would come in runs.
            side.run(f"ethtool -K {name} tx off; ip link set {name} up")
        self.relay.run(f"ip address add {RELAY_ADDRESS}/24 dev relay")
        self.appliance.run("echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore;"
                           f"ip address add {KERNEL_ADDRESS}/24 dev control")
        self.port_address = PORT_ADDRESS if has_own_address else KERNEL_ADDRESS

    def set_loss(self, percent: int) -> None:
        """Of rows and of acks alike. The rule is there at 0 too, so that it costs the same."""
        self.middle.run("nft flush ruleset; nft --file -", LOSS_RULES.format(percent=percent))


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
    time.sleep(0.5)
    with scratch_folder() as sink:
        figures = measure_feed(control, ["orders"], sink)
    require(figures["rows"] == ROWS, "rows are missing")
    return figures


def measure_port(device: str, mtu: int) -> Figures:
    turns: dict[int, list[Figures]] = {0: [], 1: []}
    with ExitStack() as stack:
        network = Network(stack, mtu, has_own_address=device != "socket")
        control = stack.enter_context(serving(network, device, mtu, stack.enter_context(scratch_folder())))
        for _ in range(TURNS):
            for percent, results in turns.items():
                network.set_loss(percent)
                results.append(one_turn(control))
    clean, lossy = ([turn["rows_per_s"] for turn in results] for results in turns.values())
    return {"million_rows_per_s": spread([rate / 1e6 for rate in clean]),
            "packets_per_s": spread([turn["packets_per_s"] for turn in turns[0]], 0),
            "busy_cycles_per_row": spread([turn["busy_cycles_per_row"] for turn in turns[0]], 0),
            "kept_at_1_percent_loss": ratios(lossy, clean)}


def measure() -> Figures:
    if subprocess.run(["unshare", "--net", "true"], stderr=subprocess.DEVNULL).returncode != 0:
        raise SystemExit("the network benchmark makes network namespaces and loads XDP; run it as root")
    return {f"{name}_mtu_{mtu}": measure_port(device, mtu) for (name, mtu), device in DEVICES.items()}
