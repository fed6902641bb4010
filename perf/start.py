"""The CPU of a ten-row `run`, in turns with the last release."""

from pathlib import Path

from perf.measure import BUILD, Figures, cost_of, count_rows, ratios, require, scaled, scratch_folder, spread
from perf.released import released_program

ROWS = 10
TURNS = 15


def cpu_ms(program: Path) -> float:
    with scratch_folder() as sink:
        cost = cost_of(program, "run", "--source", f"gen://?rows={ROWS}", "--sink", sink)
        require(count_rows(sink) == ROWS, "rows are missing")
        return 1000 * cost.cpu_seconds


def measure() -> Figures:
    released = released_program("tidemark")
    ours, theirs = zip(*((cpu_ms(BUILD / "tidemark"), cpu_ms(released)) for _ in range(scaled(TURNS))))
    return {"cpu_ratio": ratios(ours, theirs), "cpu_ms": spread(ours), "released_cpu_ms": spread(theirs)}
