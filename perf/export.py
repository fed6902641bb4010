"""An export of pgbench's accounts as JSON, in turns with psql's COPY of row_to_json."""

import os
import time
from pathlib import Path

from perf.measure import (Figures, cost_of, count_rows, data_files, ratios, require, run_feed, scratch_folder,
                          spread)
from tools.throwaway_postgres import Cluster

ROWS = 4_000_000
TURNS = 5
TABLE = "pgbench_accounts"


def backends_cpu_seconds(cluster: Cluster) -> float:
    """Of those that have ended, which the postmaster needs a moment to see."""
    time.sleep(0.2)
    assert cluster.server is not None
    fields = Path(f"/proc/{cluster.server.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def tidemark_turn(cluster: Cluster) -> tuple[float, int, float]:
    """Its seconds, its bytes, and its CPU over the server's."""
    with scratch_folder() as sink:
        before = backends_cpu_seconds(cluster)
        cost = run_feed("--source", cluster.socket_url(), "--sink", sink, "--table", TABLE, "--with",
                        "initial_scan=only")
        require(count_rows(sink) == ROWS, "rows are missing")
        return (cost.seconds, sum(path.stat().st_size for path in data_files(sink)),
                cost.cpu_seconds / (backends_cpu_seconds(cluster) - before))


def peer_turn(cluster: Cluster) -> tuple[float, int]:
    with scratch_folder() as folder, (folder / "rows").open("w+b") as output:
        cost = cost_of(cluster.programs / "psql", "-Xq", cluster.socket_url(), "--command",
                       f"COPY (SELECT row_to_json(account) FROM {TABLE} account) TO STDOUT", output=output)
        started = time.monotonic()
        os.fsync(output.fileno())
        seconds = cost.seconds + time.monotonic() - started
        written = (folder / "rows").read_bytes()
        require(written.count(b"\n") == ROWS, "psql's rows are missing")
        return seconds, len(written)


def measure() -> Figures:
    ours, theirs, shares = [], [], []
    with Cluster(fsync="off", shared_buffers="1GB", autovacuum="off") as cluster:
        cluster.load_pgbench(cluster.socket_url(), scale=ROWS // 100_000)
        cluster.psql(cluster.socket_url(), "CHECKPOINT")
        for _ in range(TURNS):
            seconds, our_bytes, share = tidemark_turn(cluster)
            shares.append(share)
            ours.append(seconds)
            seconds, their_bytes = peer_turn(cluster)
            theirs.append(seconds)
    return {"speed_ratio": ratios(theirs, ours), "tidemark_seconds": spread(ours),
            "peer_seconds": spread(theirs), "cpu_over_the_server": spread(shares),
            "tidemark_mb": our_bytes // 10**6, "peer_mb": their_bytes // 10**6}
