"""A table's delay while another is scanned, over its usual delay, with a commit each second."""

import json
import os
import signal
import statistics
import time
from pathlib import Path

from perf.latency import CHANGE, appearances, await_resolved
from perf.measure import Figures, ratios, require, running_feed, scratch_folder, spread, wait_until
from tools.throwaway_postgres import Cluster

ROWS = int(os.environ.get("TIDEMARK_BENCH_ROWS", 20_000_000))
RATE = 500
USUAL_S = 8
TURNS = 3
LARGE_TABLE = f"""CREATE TABLE large (id int, amount int, note text);
    INSERT INTO large SELECT n, n % 1000, 'note ' || n FROM generate_series(1, {ROWS}) n;
    ALTER TABLE large ADD PRIMARY KEY (id); VACUUM ANALYZE large"""


def take_scanned_rows(sink: Path) -> int:
    rows = 0
    for path in sink.glob("*-large-*.ndjson"):
        rows += path.read_bytes().count(b"\n")
        path.unlink()
    return rows


def p99_ms(sink: Path, appeared: dict[str, int], start_ns: int, end_ns: int) -> float:
    """Of the changes that were committed in that time. A row's stamp is its commit time."""
    delays = [(appeared[path.name] - stamp) / 1e6
              for path in sink.glob("*-pgbench_accounts-*.ndjson") for line in path.read_bytes().splitlines()
              if start_ns <= (stamp := int(json.loads(line)["updated"].partition(".")[0])) < end_ns]
    require(len(delays) > RATE * (end_ns - start_ns) / 1e9 / 2, "changes are missing")
    return statistics.quantiles(delays, n=100)[-1]


def one_turn(cluster: Cluster, sink: Path, appeared: dict[str, int], number: int) -> tuple[float, ...]:
    """The usual p99, that during a scan, and the scan's seconds."""
    os.sync()
    time.sleep(2)
    began_ns = time.time_ns()
    time.sleep(USUAL_S)
    altered_ns = time.time_ns()
    cluster.psql(cluster.socket_url(), f"ALTER TABLE large ADD added_{number} int DEFAULT 1")
    wait_until(lambda: any(sink.glob("*-large-*.ndjson")), 0.05)
    await_resolved(sink, time.time_ns())
    ended_ns = max(appeared[path.name] for path in sink.glob("*-large-*.ndjson"))
    await_resolved(sink, ended_ns)
    require(take_scanned_rows(sink) == ROWS, "scanned rows are missing")
    return (p99_ms(sink, appeared, began_ns, altered_ns), p99_ms(sink, appeared, altered_ns, ended_ns),
            (ended_ns - altered_ns) / 1e9)


def measure() -> Figures:
    with Cluster(fsync="off") as cluster, scratch_folder() as folder:
        url, sink, script = cluster.socket_url(), folder / "sink", folder / "change.sql"
        cluster.load_pgbench(url)
        cluster.psql(url, LARGE_TABLE)
        script.write_text(CHANGE)
        with running_feed("--source", url, "--sink", sink, "--table", "pgbench_accounts", "--table", "large",
                          "--with", "initial_scan=no", "--with", "partition_format=flat",
                          "--with", "min_checkpoint_frequency=1s"):
            await_resolved(sink, 0)
            with appearances(sink) as appeared, cluster.pgbench(
                    url, "--no-vacuum", f"--file={script}", f"--rate={RATE}", "--time=3600") as load:
                try:
                    turns = [one_turn(cluster, sink, appeared, number) for number in range(TURNS)]
                finally:
                    load.send_signal(signal.SIGTERM)
    usual, scanning, seconds = zip(*turns, strict=True)
    return {"usual_p99_ms": spread(usual, 0), "scanning_p99_ms": spread(scanning, 0),
            "scanning_over_usual": ratios(scanning, usual), "scan_seconds": spread(seconds, 1)}
