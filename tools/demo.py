"""tools/dev run: feeds a throwaway PostgreSQL under pgbench to a folder, and shows the result."""

import signal
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from tools.throwaway_postgres import Cluster

SCALE = 5
LOAD_SECONDS = 8


def feed_under_load(cluster: Cluster, sink: Path) -> int:
    cluster.psql(cluster.url(), "CREATE DATABASE shop")
    url = cluster.url("shop")
    cluster.load_pgbench(url, SCALE)
    until = datetime.now(timezone.utc) + timedelta(seconds=LOAD_SECONDS)
    command = ["build/tidemark", "run", "--source", url, "--sink", str(sink),
               "--with", "min_checkpoint_frequency=1s", "--with", "resolved=1s",
               "--until", until.strftime("%Y-%m-%dT%H:%M:%SZ")]
    print(f"Running pgbench for {LOAD_SECONDS} seconds, and:\n  {' '.join(command)}\n", flush=True)
    load = cluster.pgbench(url, "--no-vacuum", "--client=2", f"--time={LOAD_SECONDS}")
    try:
        return subprocess.run(command).returncode
    finally:
        load.terminate()
        load.wait()


def show(sink: Path) -> None:
    files = sorted(sink.glob("*-*-*/*"))
    print("\nThe first row of each table's last file:")
    for path in {path.name.split("-")[5]: path for path in files if path.suffix == ".ndjson"}.values():
        with path.open() as rows:
            print(" ", rows.readline().rstrip())
    print(f"\nThe last of {len(files)} files says up to when they are complete:")
    print(f"  {files[-1].name}  {files[-1].read_text().strip()}")
    print(f"\nThe files are in {sink}")


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting a throwaway PostgreSQL, and loading pgbench's tables", flush=True)
    try:
        with Cluster() as cluster:
            sink = Path(tempfile.mkdtemp(prefix="tidemark-lake-"))
            status = feed_under_load(cluster, sink)
    except KeyboardInterrupt:
        return 130
    if status == 0:
        show(sink)
    return status


if __name__ == "__main__":
    sys.exit(main())
