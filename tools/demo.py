"""tools/dev run: feeds a throwaway PostgreSQL under pgbench to Iceberg tables, and shows one."""

import signal
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from tools import no_cloud
from tools.throwaway_postgres import Cluster

SCALE = 5
LOAD_SECONDS = 8
SHOWN = "pgbench_branches"


def feed_under_load(cluster: Cluster, sink: Path) -> int:
    cluster.psql(cluster.url(), "CREATE DATABASE shop")
    url = cluster.url("shop")
    cluster.load_pgbench(url, SCALE)
    until = datetime.now(timezone.utc) + timedelta(seconds=LOAD_SECONDS)
    command = ["build/tidemark", "run", "--source", url, "--sink", str(sink),
               "--with", "format=iceberg", "--with", "snapshot_interval=2s",
               "--until", until.strftime("%Y-%m-%dT%H:%M:%SZ")]
    print(f"Running pgbench for {LOAD_SECONDS} seconds, and:\n  {' '.join(command)}\n", flush=True)
    load = cluster.pgbench(url, "--no-vacuum", "--client=2", f"--time={LOAD_SECONDS}")
    try:
        return subprocess.run(command).returncode
    finally:
        load.terminate()
        load.wait()


def show(sink: Path) -> int:
    print("\nEach of these folders is an Iceberg table:")
    for hint in sorted(sink.glob("*/*/metadata/version-hint.text")):
        print(" ", hint.parents[1])
    command = ["build/tidemark", "cat", str(sink), "--current", "--table", SHOWN]
    print(f"\nThe rows that one of them has now:\n  {' '.join(command)}\n", flush=True)
    return subprocess.run(command).returncode


def main() -> int:
    no_cloud.isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting a throwaway PostgreSQL, and loading pgbench's tables", flush=True)
    try:
        with Cluster() as cluster:
            sink = Path(tempfile.mkdtemp(prefix="tidemark-lake-"))
            status = feed_under_load(cluster, sink)
    except KeyboardInterrupt:
        return 130
    return status or show(sink)


if __name__ == "__main__":
    sys.exit(main())
