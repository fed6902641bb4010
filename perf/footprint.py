"""The CPU that an idle PostgreSQL feed takes, and the memory that it needs for one large transaction."""

import os
import re
import time
from pathlib import Path

from perf.measure import Figures, count_rows, require, running_feed, scratch_folder, wait_until
from tools.throwaway_postgres import Cluster

IDLE_SECONDS = 20
ROWS = 1_000_000
ROW_BYTES = 1000


def cpu_seconds(process: int) -> float:
    """User and system time of all of its threads."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1024


def measure() -> Figures:
    with Cluster(fsync="off") as cluster, scratch_folder() as sink:
        url = cluster.url()
        cluster.psql(url, "CREATE TABLE bulk (id int PRIMARY KEY, filler text)")
        with running_feed("--source", url, "--sink", sink) as feed:
            wait_until(lambda: list(sink.glob("*/*.RESOLVED")))
            before = cpu_seconds(feed.pid)
            time.sleep(IDLE_SECONDS)
            idle_share = (cpu_seconds(feed.pid) - before) / IDLE_SECONDS
            idle_mib = peak_mib(feed.pid)

            cluster.psql(url, f"INSERT INTO bulk SELECT generate_series(1, {ROWS}), repeat('x', {ROW_BYTES})")
            written_to = cluster.psql(url, "SELECT pg_current_wal_lsn()").strip()
            released = (f"SELECT pg_sleep(0.5), confirmed_flush_lsn >= '{written_to}' "
                        "FROM pg_replication_slots")
            wait_until(lambda: cluster.psql(url, released).strip().endswith("t"))
            require(count_rows(sink) == ROWS, "rows are missing")
            return {"idle_percent_of_a_core": round(100 * idle_share, 2), "idle_mib": idle_mib,
                    "transaction_mb": ROWS * ROW_BYTES // 10**6, "peak_mib": peak_mib(feed.pid)}
