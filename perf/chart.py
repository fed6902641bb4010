"""Draws results against targets: tools/dev bench --json | python3 -m perf.chart > docs/performance.svg"""

import json
import math
import sys
from typing import NamedTuple

from perf.measure import Figures


class Target(NamedTuple):
    label: str
    path: str  # to the figure, in the benchmarks' JSON
    value: float
    is_ceiling: bool = False


TARGETS = [
    Target("ports: a packet, socket over virtio", "ports.packet.socket_over_virtio", 10),
    Target("ports: quiet relays, socket over virtio", "ports.quiet.socket_over_virtio", 5),
    Target("ports: chatty relays, socket over virtio", "ports.chatty.socket_over_virtio", 5),
    Target("ports: bulk, socket over virtio", "ports.bulk_mtu_1500.socket_over_virtio", 2),
    Target("ports: bulk, TCP with TLS over virtio", "ports.bulk_mtu_1500.tls_over_virtio", 2),
    Target("core: encrypted orders, million rows/s", "core.orders.million_rows_per_s", 10),
    Target("core: the same over the last release", "core.orders.over_released", 1.5),
    Target("core: 1,000 tables over one", "core.1000_tables.over_one_table", 0.55),
    Target("disk: share of fio's rate", "disk.ratio_to_fio", 0.85),
    *(target for each, label in ((1, "1 row a commit"), (1000, "1,000 rows a commit")) for target in (
        Target(f"stream: speed, {label}", f"stream.transactions_of_{each}.speed_ratio", 2),
        Target(f"stream: CPU, {label}", f"stream.transactions_of_{each}.cpu_ratio", 1 / 3, is_ceiling=True))),
    Target("export: speed", "export.speed_ratio", 3),
    Target("MySQL: a backlog's speed", "mysql_stream.transactions_of_1.speed_ratio", 3),
    Target("MySQL: a backlog's CPU", "mysql_stream.transactions_of_1.cpu_ratio", 1 / 5, is_ceiling=True),
    Target("MySQL: an export's speed", "mysql_export.speed_ratio", 2),
    Target("Parquet: speed", "parquet.speed_ratio", 2),
    Target("Iceberg: a first load's speed", "iceberg_load.speed_ratio", 2),
    Target("Iceberg: a backlog's time over JSON's", "iceberg_updates.time_ratio_to_json", 1.5,
           is_ceiling=True),
    Target("cluster: from a node's death to new files", "cluster_moves.death_s", 10, is_ceiling=True),
    Target("cluster: three nodes over one", "cluster_spread.three_over_one", 2.6),
    Target("flush: disk as slow as the core", "flush.as_slow.on_over_off", 1.8),
    Target("flush: disk three times as slow", "flush.three_times_as_slow.on_over_off", 2.5),
    Target("latency: 99th percentile", "latency.p99_ms", 50, is_ceiling=True),
    *(Target(f"network: 1% loss, {port}, MTU {mtu}", f"network.{port}_mtu_{mtu}.kept_at_1_percent_loss", 0.5)
      for port, mtu in (("socket", 1500), ("socket", 9000), ("af_packet", 1500), ("af_packet", 9000),
                        ("af_xdp", 1500))),
    Target("frontier: a forward among 16,384 spans", "frontier.forward_ns_by_spans.16384", 250,
           is_ceiling=True),
    *(Target(f"compress: {name}", f"compress.{name}.ratio_to_library", 0.85) for name in ("gzip", "zstd")),
]
WIDTH, TOP, ROW = 760, 52, 20
TARGET_X, DOUBLING_WIDTH = 470, 90
TICKS = {0.25: "a quarter", 0.5: "half", 1: "target", 2: "twice", 4: "4 times"}
MET, MISSED = "#1f7a6d", "#c8401f"


def x_of(multiple: float) -> float:
    return round(TARGET_X + DOUBLING_WIDTH * min(max(math.log2(multiple), -2.2), 3), 1)


def multiples(results: Figures, target: Target) -> list[float]:
    """The worst, the median and the best run, as multiples of the target; more is better."""
    for name in target.path.split("."):
        results = results[name]
    return sorted(target.value / value if target.is_ceiling else value / target.value
                  for value in results.values())


def draw_row(y: int, label: str, worst: float, median: float, best: float) -> str:
    left, right = sorted((TARGET_X, x_of(median)))
    return (f'<text x="12" y="{y + 4}">{label}</text>'
            f'<rect x="{left}" y="{y - 6}" width="{max(right - left, 1):.1f}" height="12" '
            f'fill="{MET if median >= 1 else MISSED}"/>'
            f'<path d="M{x_of(worst)} {y}H{x_of(best)}" stroke="#111"/>')


def main() -> None:
    results = json.load(sys.stdin)
    targets = [target for target in TARGETS if target.path.split(".")[0] in results]
    height = TOP + ROW * len(targets) + 8
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
          'font-family="sans-serif" font-size="12" fill="#222">')
    print(f'<rect width="{WIDTH}" height="{height}" fill="#fff"/><text x="12" y="18" font-weight="bold">'
          "Each median against its target; to the right is better. Lines span all runs.</text>")
    for multiple, name in TICKS.items():
        colour = "#222" if multiple == 1 else "#ddd"
        print(f'<path d="M{x_of(multiple)} {TOP - 8}V{height - 8}" stroke="{colour}"/>'
              f'<text x="{x_of(multiple)}" y="{TOP - 14}" text-anchor="middle">{name}</text>')
    for index, target in enumerate(targets):
        print(draw_row(TOP + ROW * index + ROW // 3, target.label, *multiples(results, target)))
    print("</svg>")


if __name__ == "__main__":
    main()
