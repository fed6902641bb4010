"""tools/dev bench [NAME]... [--json]: runs benchmarks one after another. Keep the machine quiet meanwhile."""

import argparse
import json
import signal
from collections.abc import Callable

from perf import (cluster, compress, core, disk, export, fleet, flush, footprint, frontier, iceberg,
                  iceberg_running, latency, mysql, network, parquet, placement, ports, relay, side_scan,
                  start, stream)
from perf.measure import Figures

BENCHMARKS: dict[str, Callable[[], Figures]] = {
    "disk": disk.measure,
    "core": core.measure,
    "stream": stream.measure,
    "relay": relay.measure,
    "export": export.measure,
    "mysql_stream": mysql.measure_stream,
    "mysql_export": mysql.measure_export,
    "mysql_memory": mysql.measure_memory,
    "flush": flush.measure,
    "latency": latency.measure,
    "side_scan": side_scan.measure,
    "ports": ports.measure,
    "iceberg_load": iceberg.measure_load,
    "iceberg_updates": iceberg.measure_updates,
    "iceberg_latency": iceberg_running.measure_latency,
    "iceberg_reading": iceberg_running.measure_reading,
    "iceberg_large": iceberg_running.measure_large,
    "network": network.measure,
    "compress": compress.measure,
    "parquet": parquet.measure,
    "footprint": footprint.measure,
    "start": start.measure,
    "fleet": fleet.measure,
    "behind": stream.measure_running,
    "frontier": frontier.measure,
    "placement": placement.measure,
    "cluster_moves": cluster.measure_moves,
    "cluster_spread": cluster.measure_spread,
    "cluster_model": cluster.measure_model,
}


def show(figures: Figures, indent: str = "") -> None:
    for name, value in figures.items():
        if not isinstance(value, dict):
            print(f"{indent}{name}: {value:,}")
        elif "median" in value:
            print(f"{indent}{name}: {value['median']:,} (from {value['least']:,} to {value['most']:,})")
        else:
            print(f"{indent}{name}")
            show(value, indent + "  ")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {}
    for name in arguments.names or BENCHMARKS:
        results[name] = BENCHMARKS[name]()
        if not arguments.json:
            show({name: results[name]})
    if arguments.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
