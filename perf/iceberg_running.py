"""A feed into an Iceberg table that keeps running: how soon a commit can be read, what reading costs after
many snapshots, and what a snapshot costs in a table ten times as large."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perf.footprint import cpu_seconds, peak_mib
from perf.iceberg_tables import (ICEBERG, ask_reader, check_orders, load_orders, new_cluster, orders_in,
                                 scaled, update_at_random)
from perf.measure import Figures, ratios, require, run_feed, running_feed, scratch_folder, spread, wait_until
from tools.throwaway_postgres import Cluster

ROWS = scaled(4_000_000)
TURNS = 5
RATE, SECONDS = 5000, max(3, scaled(60))
SNAPSHOTS, UPDATES_IN_EACH = max(10, scaled(1000)), scaled(500)
LARGE_ROWS, LARGE_SNAPSHOTS, LARGE_UPDATES = scaled(40_000_000), 24, scaled(10_000)


class Watched:
    """Follows a table as a reader does, by its hint."""

    def __init__(self, table: Path) -> None:
        self.table, self.version, self.wall = table, "", 0

    def metadata(self) -> Any:
        return json.loads((self.table / f"metadata/v{self.version}.metadata.json").read_bytes())

    def look(self) -> int:
        """The time of its newest snapshot."""
        hint = self.table / "metadata/version-hint.text"
        if hint.exists() and (version := hint.read_text()) != self.version:
            self.version = version
            self.wall = int(self.metadata()["properties"]["tidemark.resolved"].partition(".")[0])
        return self.wall

    def change(self, cluster: Cluster, sql: str) -> None:
        """Until a snapshot has it."""
        before = int(cluster.psql(cluster.socket_url(), f"""BEGIN; {sql};
            SELECT (extract(epoch FROM clock_timestamp()) * 1e9)::int8; COMMIT"""))
        wait_until(lambda: self.look() > before)


@contextmanager
def loaded_feed(cluster: Cluster, sink: Path,
                *options: str) -> Iterator[tuple[subprocess.Popen[bytes], Watched]]:
    with running_feed("--source", cluster.socket_url(), "--sink", sink, *ICEBERG,
                      *(f"--with={option}" for option in options)) as feed:
        table = Watched(orders_in(sink))
        wait_until(table.look)
        yield feed, table


def measure_latency() -> Figures:
    """The load is steady, so a delay is taken for each millisecond of it."""
    with new_cluster() as cluster, scratch_folder() as folder:
        load_orders(cluster, ROWS)
        script = folder / "change.sql"
        script.write_text(f"\\set id random(1, {ROWS})\n"
                          "UPDATE orders SET version = version + 1 WHERE id = :id\n")
        with loaded_feed(cluster, folder / "sink", "snapshot_interval=1s") as (_, table):
            began, seen = time.time_ns(), {table.wall: 0}
            load = cluster.pgbench(cluster.socket_url(), "--no-vacuum", f"--file={script}",
                                   "--protocol=prepared", "--client=4", f"--rate={RATE}", f"--time={SECONDS}")
            wait_until(lambda: seen.setdefault(table.look(), time.time_ns()) < 0 or load.poll() is not None)
            ended = time.time_ns()
            table.change(cluster, update_at_random(ROWS, 1))
            seen.setdefault(table.wall, time.time_ns())
        check_orders(cluster, table.table)
        changes = int(cluster.psql(cluster.socket_url(), "SELECT sum(version) FROM orders"))
    delays = [(next(when for wall, when in seen.items() if wall > commit) - commit) / 1e6
              for commit in range(began, ended, 10**6)]
    return {"p50_ms": round(statistics.median(delays)),
            "p99_ms": round(statistics.quantiles(delays, n=100)[-1]),
            "greatest_ms": round(max(delays)), "changes_per_s": round(changes * 1e9 / (ended - began))}


def measure_reading() -> Figures:
    """A table with one snapshot of updates shows what a reader pays for any deletes at all."""
    with new_cluster() as cluster, scratch_folder() as folder:
        load_orders(cluster, ROWS)
        with loaded_feed(cluster, folder / "touched", "snapshot_interval=0") as (_, touched):
            touched.change(cluster, update_at_random(ROWS, UPDATES_IN_EACH))
        with loaded_feed(cluster, folder / "worn", "snapshot_interval=0") as (_, worn):
            for _ in range(SNAPSHOTS):
                worn.change(cluster, update_at_random(ROWS, UPDATES_IN_EACH))
        run_feed("--source", cluster.socket_url(), "--sink", folder / "fresh", *ICEBERG,
                 "--with=initial_scan=only")
        for sink in ("worn", "fresh"):
            check_orders(cluster, orders_in(folder / sink))
        worn.look()
        snapshots = worn.metadata()["snapshots"]
        require(len(snapshots) > SNAPSHOTS, "snapshots are missing")
        costs = {reader: ask_reader("reading_costs", reader, TURNS, worn.table, orders_in(folder / "fresh"),
                                    touched.table) for reader in ("pyiceberg", "polars")}
    return {**{reader: {"cpu_ratio": ratios(after, fresh), "ratio_after_one_snapshot": ratios(once, fresh),
                        "fresh_cpu_seconds": spread(fresh)}
               for reader, (after, fresh, once) in costs.items()},
            "data_files": int(snapshots[-1]["summary"]["total-data-files"]),
            "delete_files": int(snapshots[-1]["summary"]["total-delete-files"])}


def measure_large() -> Figures:
    """The first snapshot of updates builds the index, and is shown apart."""
    sizes = {"small": ROWS, "large": LARGE_ROWS}
    costs: dict[str, list[float]] = {name: [] for name in sizes}
    with new_cluster() as small, new_cluster() as large, scratch_folder() as folder:
        clusters = {"small": small, "large": large}
        for name, cluster in clusters.items():
            load_orders(cluster, sizes[name], note=8)
        with (loaded_feed(small, folder / "small", "snapshot_interval=1s") as small_feed,
              loaded_feed(large, folder / "large", "snapshot_interval=1s") as large_feed):
            feeds = {"small": small_feed, "large": large_feed}
            for _ in range(LARGE_SNAPSHOTS + 1):
                for name, (feed, table) in feeds.items():
                    before = cpu_seconds(feed.pid)
                    table.change(clusters[name], update_at_random(sizes[name], LARGE_UPDATES))
                    costs[name].append(1000 * (cpu_seconds(feed.pid) - before))
            peaks = {name: peak_mib(feed.pid) for name, (feed, _) in feeds.items()}
        for name, cluster in clusters.items():
            check_orders(cluster, orders_in(folder / name))
    return {"cpu_ratio": round(sum(costs["large"][1:]) / sum(costs["small"][1:]), 2),
            **{name: {"rows": rows, "peak_mib": peaks[name], "first_snapshot_cpu_ms": round(costs[name][0]),
                      "snapshot_cpu_ms": spread(costs[name][1:], 0)} for name, rows in sizes.items()}}
