"""What the benchmarks share: the programs, scratch folders, and how a set of runs is summed up."""

from __future__ import annotations

import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
PATIENCE_S = 600
Figures = dict[str, Any]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the disk under test: TIDEMARK_BENCH_FOLDER, or else the build folder's."""
    parent = os.environ.get("TIDEMARK_BENCH_FOLDER", BUILD)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as folder:
        yield Path(folder)


@contextmanager
def running_feed(*flags: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    feed = subprocess.Popen([BUILD / "tidemark", "run", *flags], stderr=subprocess.DEVNULL)
    try:
        yield feed
    finally:
        feed.send_signal(signal.SIGTERM)
        feed.wait()


def run_feed(*flags: str | Path) -> float:
    """The seconds from its start until it has exited, with all of its files synced and published."""
    started = time.monotonic()
    subprocess.run([BUILD / "tidemark", "run", *flags], stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the feed under test made no progress")
        time.sleep(0.002)


def data_files(sink: Path) -> list[Path]:
    return sorted(sink.glob("*-*-*/*.ndjson"))


def count_rows(sink: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in data_files(sink))


def require(holds: bool, what: str) -> None:
    if not holds:
        raise RuntimeError(f"the output that was timed is wrong: {what}")


def spread(values: Sequence[float], digits: int = 2) -> Figures:
    figures = {"median": statistics.median(values), "least": min(values), "most": max(values)}
    return {name: round(value, digits or None) for name, value in figures.items()}
