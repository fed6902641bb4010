"""Other programs that read a sink."""

import subprocess
import unittest

from tests.harness.program import EXTRAS
from tests.harness.sink import decode, published_files

DUCKDB = EXTRAS / "bin/duckdb"


def files_of(sink, topic=None):
    return [path for path in published_files(sink)
            if path.suffix != ".RESOLVED" and topic in (None, path.name.split("-")[5])]


def duckdb(query):
    """The query's rows, as dictionaries."""
    if not DUCKDB.exists():
        raise unittest.SkipTest(f"no DuckDB: micromamba install -p {EXTRAS} -c conda-forge duckdb-cli")
    script = f"COPY ({query}) TO '/dev/stdout' (FORMAT json)"
    result = subprocess.run([DUCKDB, "-bail"], input=script.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return [decode(line.decode()) for line in result.stdout.splitlines()]
