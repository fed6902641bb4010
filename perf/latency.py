"""From a commit in PostgreSQL until a reader sees the row's file appear, under a steady load."""

import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perf.measure import Figures, require, running_feed, scratch_folder, spread, wait_until
from tools.throwaway_postgres import Cluster

RATE = 5000
SECONDS = 10
TURNS = 3
CLIENTS = 4
CHANGE = "\\set aid random(1, 100000)\nUPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid\n"


@contextmanager
def appearances(sink: Path) -> Iterator[dict[str, int]]:
    """When each file appeared."""
    appeared: dict[str, int] = {}
    watch = ["inotifywait", "--monitor", "--event", "moved_to", "--format", "%f", str(sink)]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout is not None and watcher.stderr is not None
        while "established" not in watcher.stderr.readline():
            require(watcher.poll() is None, "inotifywait did not start")
        names = watcher.stdout
        threading.Thread(target=lambda: appeared.update((name.strip(), time.time_ns()) for name in names),
                         daemon=True).start()
        try:
            yield appeared
        finally:
            watcher.terminate()


def resolved_ns(path: Path) -> int:
    return int(json.loads(path.read_bytes())["resolved"].partition(".")[0])


def await_resolved(sink: Path, wall_ns: int) -> None:
    wait_until(lambda: any(resolved_ns(path) > wall_ns for path in sorted(sink.glob("*.RESOLVED"))[-1:]),
               0.05)


def one_turn(cluster: Cluster) -> tuple[list[float], float]:
    """Each row's delay in milliseconds from its stamp, which is its commit time; and the load's rate."""
    with scratch_folder() as folder:
        sink, script = folder / "sink", folder / "change.sql"
        script.write_text(CHANGE)
        with running_feed("--source", cluster.socket_url(), "--sink", sink, "--table", "pgbench_accounts",
                          "--with", "initial_scan=no", "--with", "partition_format=flat",
                          "--with", "min_checkpoint_frequency=10ms"):
            await_resolved(sink, 0)
            os.sync()
            with appearances(sink) as appeared:
                cluster.pgbench(cluster.socket_url(), "--no-vacuum", f"--file={script}",
                                "--protocol=prepared", f"--client={CLIENTS}", f"--rate={RATE}",
                                f"--transactions={RATE * SECONDS // CLIENTS}").wait()
                await_resolved(sink, time.time_ns() + 100_000_000)
        times = [(int(json.loads(line)["updated"].partition(".")[0]), appeared[path.name])
                 for path in sorted(sink.glob("*.ndjson")) for line in path.read_bytes().splitlines()]
    require(len(times) == RATE * SECONDS, "rows are missing")
    rate = len(times) * 1e9 / (times[-1][0] - times[0][0])
    return [(seen - committed) / 1e6 for committed, seen in times], rate


def measure() -> Figures:
    with Cluster(fsync="off") as cluster:
        cluster.load_pgbench(cluster.socket_url())
        turns = [one_turn(cluster) for _ in range(TURNS)]
    return {
        "p50_ms": spread([statistics.median(delays) for delays, _ in turns], 1),
        "p99_ms": spread([statistics.quantiles(delays, n=100)[-1] for delays, _ in turns], 1),
        "greatest_ms": spread([max(delays) for delays, _ in turns], 1),
        "changes_per_s": spread([rate for _, rate in turns], 0),
    }
