"""Many sources at a row a second under `run`, in turns with the last release."""

import time
from pathlib import Path

from perf.footprint import cpu_seconds, peak_mib
from perf.measure import BUILD, Figures, count_rows, require, running, scaled, scratch_folder, wait_until
from perf.released import released_program

SOURCES = 1000
SECONDS = 5


def one_turn(program: Path, sources: int) -> Figures:
    """The first RESOLVED shows that every source has begun."""
    flags = [f"--source=s{index}=gen://?rows=1000000&rate=1" for index in range(sources)]
    with scratch_folder() as sink:
        started = time.monotonic()
        with running(program, "run", *flags, "--sink", sink) as feed:
            wait_until(lambda: feed.poll() is not None or list(sink.glob("*/*.RESOLVED")), 0.1)
            require(feed.poll() is None, "the feed has stopped")
            start_cpu, start_seconds = cpu_seconds(feed.pid), time.monotonic() - started
            time.sleep(SECONDS)
            share, mib = (cpu_seconds(feed.pid) - start_cpu) / SECONDS, peak_mib(feed.pid)
        require(count_rows(sink) >= sources * (SECONDS - 1), "rows are missing")
    return {"percent_of_a_core": round(100 * share, 1), "peak_mib": mib,
            "seconds_to_resolved": round(start_seconds, 1), "cpu_seconds_to_resolved": round(start_cpu, 1)}


def measure() -> Figures:
    programs = {"tidemark": BUILD / "tidemark", "released": released_program("tidemark")}
    return {f"{name}_with_{sources}": one_turn(program, sources)
            for sources in (scaled(SOURCES // 10), scaled(SOURCES)) for name, program in programs.items()}
