"""What the benchmarks share: the programs, scratch folders, and how a set of runs is summed up."""

from __future__ import annotations

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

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
def running(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()


def running_feed(*flags: str | Path) -> AbstractContextManager[subprocess.Popen[bytes]]:
    return running(BUILD / "tidemark", "run", *flags)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # user and system, of all of the process's threads


def cost_of(*command: str | Path, output: IO[bytes] | None = None) -> Cost:
    """From a program's start until it has exited."""
    os.sync()
    with tempfile.TemporaryFile() as log:
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            raise RuntimeError(f"{command[0]} failed: {log.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime)


def run_feed(*flags: str | Path) -> Cost:
    """It exits once all of its files are synced and published."""
    return cost_of(BUILD / "tidemark", "run", *flags)


def scaled(count: int) -> int:
    """TIDEMARK_BENCH_SCALE multiplies a benchmark's rows and turns."""
    return max(1, round(count * float(os.environ.get("TIDEMARK_BENCH_SCALE", 1))))


def figures_of(program: str | Path, *arguments: object, source: IO[bytes] | None = None,
               under: Sequence[object] = ()) -> Figures:
    """What one of the benchmark programs prints."""
    command = [str(word) for word in (*under, BUILD / "perf" / program, *arguments)]
    return dict(json.loads(subprocess.run(command, stdin=source, stdout=subprocess.PIPE, check=True).stdout))


def cycles_per_second() -> float:
    """At the processor's nominal clock, since a virtual machine may have no cycle counter."""
    found = re.search(r"BogoMIPS\s*:\s*([\d.]+)", Path("/proc/cpuinfo").read_text(), re.IGNORECASE)
    return float(found[1]) / 2 * 1e6 if found else 0.0


def wait_until(condition: Callable[[], object], interval_s: float = 0.002) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the feed under test made no progress")
        time.sleep(interval_s)


def data_files(sink: Path) -> list[Path]:
    return sorted(sink.glob("*-*-*/*.ndjson*"))


def count_rows(sink: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in data_files(sink))


def require(holds: bool, what: str) -> None:
    if not holds:
        raise RuntimeError(f"the output that was timed is wrong: {what}")


def spread(values: Sequence[float], digits: int = 2) -> Figures:
    figures = {"median": statistics.median(values), "least": min(values), "most": max(values)}
    return {name: round(value, digits or None) for name, value in figures.items()}


def ratios(dividends: Sequence[float], divisors: Sequence[float]) -> Figures:
    """Of runs that were taken in turns."""
    return spread([dividend / divisor for dividend, divisor in zip(dividends, divisors, strict=True)])
