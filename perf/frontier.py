"""The frontier's cost: one forward among many spans, and a commit among many idle tables."""

import tempfile
from contextlib import closing
from pathlib import Path

from perf.measure import Figures, figures_of, running_feed, scratch_folder, spread, wait_until
from tools.control_client import Control

TURNS = 3
COMMITS = 100
TABLE_COUNTS = (100, 1000, 10_000)


def forward_times() -> Figures:
    turns = [figures_of("frontier_bench") for _ in range(TURNS)]
    return {spans: spread([turn[spans] for turn in turns], 0) for spans in turns[0]}


def progress(control: Control) -> Figures:
    """Not by feed.show, which sorts the tables, and so would hold up the commit that is timed."""
    feed: Figures = control.ask("feed.list")[0]
    return feed


def commit_time(tables: int) -> Figures:
    """Under this skew the first table takes every row."""
    times = []
    with scratch_folder() as sink, tempfile.TemporaryDirectory() as sockets:
        path = Path(sockets, "control")
        with running_feed("--source", f"gen://?rows={10**9}&rate=1000&tables={tables}&skew=100", "--sink",
                          sink,
                          "--cores", "2", "--with", "range_distribution_strategy=balanced_simple",
                          "--with", "min_checkpoint_frequency=20ms", "--control", path):
            wait_until(path.exists)
            with closing(Control(path)) as control:
                wait_until(lambda: progress(control)["rows"] > 0)
                for _ in range(COMMITS):
                    done = progress(control)["commits"]
                    wait_until(lambda: progress(control)["commits"] > done)
                    times.append(1000 * progress(control)["last_commit_seconds"])
    return spread(times)


def measure() -> Figures:
    return {"forward_ns_by_spans": forward_times(),
            "commit_ms_by_tables": {str(tables): commit_time(tables) for tables in TABLE_COUNTS}}
