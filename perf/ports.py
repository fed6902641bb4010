"""The CPU that receiving costs on DPDK's virtio driver, on a UDP socket, and on TCP with TLS, in turns."""

import os
import subprocess
from contextlib import ExitStack

from perf.measure import Figures, figures_of, ratios, scaled, spread
from perf.namespace import Namespace

TURNS = 5
ROUNDS = 200
# The load, the MTU, and what the time is divided by.
CASES = {
    "packet": ("packets", 1500, "packets"),
    "quiet": ("quiet", 1500, "rows"),
    "chatty": ("chatty", 1500, "rows"),
    "bulk_mtu_1500": ("bulk", 1500, "rows"),
    "bulk_mtu_9000": ("bulk", 9000, "rows"),
}


class Veth:
    """Frames cross at their size on a wire, with checksums left to the device, and GRO joins them again."""

    def __init__(self, stack: ExitStack, mtu: int, cpu: int) -> None:
        self.core, self.relays = Namespace(stack), Namespace(stack)
        core, relays = f"c{self.core.pid}", f"r{self.core.pid}"
        self.core.run(f"ip link add {core} mtu {mtu} type veth peer name {relays} mtu {mtu} "
                      f"netns {self.relays.pid}")
        self.cpu = cpu
        self.threads = [self.set_up(self.core, core, 1, 3), self.set_up(self.relays, relays, 3, 1)]

    def set_up(self, side: Namespace, device: str, host: int, peer: int) -> int:
        """The peer's MAC is given, since a first round would overflow the queue that waits for ARP."""
        side.run(f"ethtool -K {device} gro on tso off tx-udp-segmentation off;"
                 f"ip link set {device} address 02:00:00:00:00:0{host} up;"
                 f"ip address add 192.0.2.{host}/24 dev {device};"
                 f"ip neighbour add 192.0.2.{peer} lladdr 02:00:00:00:00:0{peer} dev {device};"
                 f"echo 1 > /sys/class/net/{device}/threaded")
        found = subprocess.run(["pgrep", f"^napi/{device}-"], stdout=subprocess.PIPE)
        if found.returncode != 0:
            raise SystemExit("the kernel's threads cannot be seen from here; run this outside a container")
        thread = int(found.stdout)
        os.sched_setaffinity(thread, {self.cpu})
        # It then lets the sender finish, and finds whole batches, which is the best case for GRO.
        os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
        return thread

    def run(self, port: str, load: str, mtu: int) -> Figures:
        words = [] if port == "virtio" else [self.relays.pid, *self.threads]
        return figures_of("port_bench", port, load, mtu, scaled(ROUNDS), *words,
                          under=(*self.core.inside, "taskset", "--cpu-list", self.cpu))


def sum_up(runs: dict[str, list[Figures]], unit: str) -> Figures:
    costs = {port: [(run["own_ns"] + run["kernel_ns"]) / run[unit] for run in turns]
             for port, turns in runs.items()}
    figures = {f"{port}_ns": spread(each, 0) for port, each in costs.items()}
    figures |= {f"{port}_over_virtio": ratios(each, costs["virtio"])
                for port, each in costs.items() if port != "virtio"}
    return figures | {f"{port}_acks_per_packet": round(runs[port][0]["acks"] / runs[port][0]["packets"], 2)
                      for port in ("virtio", "socket")}


def measure() -> Figures:
    runs: dict[str, dict[str, list[Figures]]] = {name: {} for name in CASES}
    with ExitStack() as stack:
        pairs = {mtu: Veth(stack, mtu, max(os.sched_getaffinity(0))) for mtu in (1500, 9000)}
        for _ in range(scaled(TURNS)):
            for name, (load, mtu, unit) in CASES.items():
                for port in ("virtio", "socket", "tls") if unit == "rows" else ("virtio", "socket"):
                    runs[name].setdefault(port, []).append(pairs[mtu].run(port, load, mtu))
    return {name: sum_up(runs[name], unit) for name, (_, _, unit) in CASES.items()}
