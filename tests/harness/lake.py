"""Parquet files and Iceberg tables as other programs read them.

Importing those programs takes seconds, so one process, lake_readers.py, serves all of a module's tests. Rows
are dictionaries of Python's own values, in no set order for a table. A map is a dictionary too.

A table is a folder, an InBucket or an InCatalog.
"""

import atexit
import functools
import inspect
import os
import pickle
import subprocess
import textwrap
import threading
import unittest
from collections import namedtuple
from pathlib import Path

from tests.harness.program import EXTRAS
from tools import no_cloud

PYTHON = EXTRAS / "lake/bin/python"
TABLE_READERS = ("pyiceberg", "polars")

# `properties` are pyiceberg's, such as those of s3_properties.
InBucket = namedtuple("InBucket", "uri properties")
InCatalog = namedtuple("InCatalog", "url name properties")

_turn = threading.Lock()


class ReaderError(AssertionError):
    pass


def s3_properties(endpoint, access_key, secret_key):
    return {"s3.endpoint": endpoint, "s3.access-key-id": access_key, "s3.secret-access-key": secret_key,
            "s3.region": "us-east-1"}


@functools.cache
def start():
    """Returns at once. Call it early, and the imports go on while a test sets itself up."""
    if not PYTHON.exists():
        raise unittest.SkipTest(f"no readers of tables: micromamba create -p {EXTRAS}/lake -c conda-forge "
                                "pyiceberg pyarrow polars")
    environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", **no_cloud.GUARDS,
                   "POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "PYICEBERG_MAX_WORKERS": "2"}
    process = subprocess.Popen([PYTHON, "-I", "-B", Path(__file__).with_name("lake_readers.py")],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    atexit.register(process.communicate)
    atexit.register(process.kill)
    return process


def _plain(value):
    if isinstance(value, (InBucket, InCatalog)):
        return value._asdict()
    return str(value.absolute()) if isinstance(value, Path) else value


def _ask(source, name, arguments):
    with _turn:
        process = start()
        pickle.dump((source, name, [_plain(argument) for argument in arguments]), process.stdin)
        process.stdin.flush()
        failure, result = pickle.load(process.stdout)
    if failure:
        raise ReaderError(failure)
    return result


def call(function, *arguments):
    """Runs a function's source among the names of lake_readers.py, such as pa, pq, pl and open_table."""
    return _ask(textwrap.dedent(inspect.getsource(function)), function.__name__, arguments)


def parquet_rows(*paths):
    """By pyarrow, in the files' order. For DuckDB there is tests.sinks.readers.duckdb."""
    return _ask(None, "parquet_rows", paths)


def parquet_metadata(path):
    """pyarrow's dictionary of the footer, with the Arrow `types` by column and the `properties`."""
    return _ask(None, "parquet_metadata", [path])


def table_rows(table, reader="pyiceberg", snapshot=None, where=None):
    """`where` is a filter for pyiceberg, which skips files by their bounds."""
    return _ask(None, f"{reader}_rows", [table, snapshot, where])


def table_metadata(table):
    """The JSON of the current metadata, as pyiceberg has understood it."""
    return _ask(None, "table_metadata", [table])


def table_files(table, snapshot=None):
    """The live data and delete files: each one's content, file_path, file_format, record_count and so on."""
    return _ask(None, "table_files", [table, snapshot])
