"""An export of pgbench's accounts as JSON, in turns with psql's COPY of row_to_json."""

import os
import time

from perf.measure import (Figures, cost_of, count_rows, data_files, ratios, require, run_feed, scratch_folder,
                          spread)
from tools.throwaway_postgres import Cluster

ROWS = 4_000_000
TURNS = 5
TABLE = "pgbench_accounts"


def tidemark_turn(cluster: Cluster) -> tuple[float, int]:
    with scratch_folder() as sink:
        cost = run_feed("--source", cluster.socket_url(), "--sink", sink, "--table", TABLE, "--with",
                        "initial_scan=only")
        require(count_rows(sink) == ROWS, "rows are missing")
        return cost.seconds, sum(path.stat().st_size for path in data_files(sink))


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
    ours, theirs = [], []
    with Cluster(fsync="off", shared_buffers="1GB", autovacuum="off") as cluster:
        cluster.load_pgbench(cluster.socket_url(), scale=ROWS // 100_000)
        cluster.psql(cluster.socket_url(), "CHECKPOINT")
        for _ in range(TURNS):
            seconds, our_bytes = tidemark_turn(cluster)
            ours.append(seconds)
            seconds, their_bytes = peer_turn(cluster)
            theirs.append(seconds)
    return {"speed_ratio": ratios(theirs, ours), "tidemark_seconds": spread(ours),
            "peer_seconds": spread(theirs), "tidemark_mb": our_bytes // 10**6,
            "peer_mb": their_bytes // 10**6}
