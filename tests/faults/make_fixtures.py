"""Stores this build's state as fixtures that every later version must open. Never make an old one again.

    /usr/bin/python3 -m tests.faults.make_fixtures tests/faults/fixtures/format-N
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.harness.program import BUILD
from tools.throwaway_postgres import Cluster

RECIPE = "rows=20&tables=2&seed=1"
SCHEMA = """
    CREATE TYPE mood AS ENUM ('calm');
    CREATE TYPE address AS (street text, since timestamptz);
    CREATE TABLE orders (id int PRIMARY KEY, mood mood, ship_to address[]) PARTITION BY RANGE (id);
    CREATE TABLE early_orders PARTITION OF orders FOR VALUES FROM (0) TO (100);
    INSERT INTO orders VALUES (1, 'calm', NULL)"""


def run(status, source, sink, *flags, file_limit="unlimited"):
    command = ["prlimit", f"--fsize={file_limit}", BUILD / "tidemark", "run", "--source", source,
               "--sink", sink, *flags]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    assert result.returncode == status, result.stderr


def stop_just_past_a_commit(sink):
    """The first run can store only its state. The second finds a file in place of the day's folder."""
    run(1, f"gen://?{RECIPE}", sink, file_limit=1000)
    day = sink / time.strftime("%Y-%m-%d", time.gmtime())
    shutil.rmtree(day, ignore_errors=True)
    day.touch()
    run(1, f"gen://?{RECIPE}", sink)


def catch_up_with_postgresql(sink):
    with Cluster() as cluster:
        cluster.psql(cluster.url(), SCHEMA)
        run(0, cluster.url(), sink, "--until=now")


if __name__ == "__main__":
    for name, make in (("generated", stop_just_past_a_commit), ("postgresql", catch_up_with_postgresql)):
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(scratch))
            shutil.copytree(Path(scratch, ".tidemark"), Path(sys.argv[1], name, ".tidemark"))
