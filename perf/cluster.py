"""A cluster of three: how long a feed pauses when it moves, what a spread feed carries, and a model of 32."""

import math
import random
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from perf.cluster_rig import Node, Rig
from perf.measure import Figures, figures_of, ratios, require, scaled, scratch_folder, spread, wait_until
from tools.throwaway_postgres import Cluster

TURNS = 5
NODE_BYTES_PER_S = 2e6
SOURCES = 6
WARM_UP_S = 15
WINDOW_S = 60
SAMPLE_S = 0.5


@contextmanager
def new_rig() -> Iterator[Rig]:
    with scratch_folder() as folder, tempfile.TemporaryDirectory() as sockets, ExitStack() as stack:
        yield Rig(stack, folder, Path(sockets))


def time_move(nodes: dict[str, Node], strike: Callable[[Node], object]) -> tuple[Node, float]:
    """From the blow until another node has published a file of rows."""
    wait_until(lambda: all(node.ask("status")["relays"]["connected"] for node in nodes.values()), 0.1)
    time.sleep(random.uniform(6, 10))
    old = nodes[nodes["a"].ask("feed.show", name="shop")["node"]]
    others = [node.gate for node in nodes.values() if node is not old]
    began = time.monotonic()
    strike(old)
    wait_until(lambda: max(gate.published_at for gate in others) > began)
    return old, time.monotonic() - began


def measure_moves() -> Figures:
    pauses: dict[str, list[float]] = {"death_s": [], "drain_s": [], "stop_s": []}
    with Cluster() as database, new_rig() as rig:
        database.load_pgbench(database.url())
        nodes = rig.start_nodes(math.inf, {"eu": database.url()})
        nodes["a"].ask("feed.create", name="shop", sources=["eu"], sink="s3://lake/shop")
        load = database.pgbench(database.url(), "--rate=200", "--time=3600", "--no-vacuum")
        rig.stack.callback(load.kill)
        for _ in range(scaled(TURNS)):
            # A frozen process closes no connection, as a lost machine does not.
            old, seconds = time_move(nodes, lambda node: node.process.send_signal(signal.SIGSTOP))
            pauses["death_s"].append(seconds)
            old.process.kill()
            old.process.wait()
            old.start()
            old, seconds = time_move(nodes, lambda node: node.ask("node.drain", name=node.name))
            pauses["drain_s"].append(seconds)
            old.ask("node.enable", name=old.name)
            old, seconds = time_move(nodes, lambda node: node.process.terminate())
            pauses["stop_s"].append(seconds)
            require(old.process.wait() == 0, "a node did not stop cleanly")
            old.start()
        require(nodes["a"].ask("feed.show", name="shop")["error"] is None, "the feed has an error")
    return {name: spread(seconds) for name, seconds in pauses.items()}


def carry(rig: Rig, node: Node, name: str, parts: int) -> tuple[float, float, float]:
    """Bytes delivered, and etcd's requests and writes, each second once the feed is steady."""
    node.ask("feed.create", name=name, sources=[f"s{number}" for number in range(SOURCES)],
             sink=f"s3://lake/{name}", options=[f"nodes={parts}", "file_size=256KiB", "spool_size=1MiB"])
    time.sleep(WARM_UP_S)
    began, before = time.monotonic(), rig.etcd_counts()
    delivered = {}
    while (seconds := time.monotonic() - began) < WINDOW_S:
        feed = node.ask("feed.show", name=name)
        require(feed["state"] == "running", feed["error"])
        delivered[seconds] = feed["delivery"]["delivered_bytes"]
        time.sleep(SAMPLE_S)
    requests, writes = (late - early for early, late in zip(before, rig.etcd_counts()))
    node.ask("feed.cancel", name=name)
    wait_until(lambda: not node.ask("feed.show", name=name)["settling"], 0.2)
    # Files arrive in bursts, so a difference of two counts would depend on where the window's ends fall.
    slope = statistics.linear_regression(list(delivered), list(delivered.values())).slope
    return slope, requests / seconds, writes / seconds


def measure_spread() -> Figures:
    with new_rig() as rig:
        urls = {f"s{number}": f"gen://?rows={10**10}&seed={number}" for number in range(SOURCES)}
        node = rig.start_nodes(NODE_BYTES_PER_S, urls)["a"]
        runs: dict[int, list[tuple[float, float, float]]] = {1: [], 3: []}
        for turn in range(scaled(3)):
            for parts, rates in runs.items():
                rates.append(carry(rig, node, f"feed-{turn}-{parts}", parts))
    figures: Figures = {f"{parts}_nodes": {"mb_per_s": spread([rate[0] / 1e6 for rate in rates]),
                                           "etcd_requests_per_s": spread([rate[1] for rate in rates]),
                                           "etcd_writes_per_s": spread([rate[2] for rate in rates])}
                        for parts, rates in runs.items()}
    return {**figures, "three_over_one": ratios([rate[0] for rate in runs[3]], [rate[0] for rate in runs[1]])}


def measure_model() -> Figures:
    return figures_of("cluster_bench")
