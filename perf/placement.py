"""Placement: many cores in virtual time; and on the real binary a move's pause and a stopped shard."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from perf.measure import Figures, data_files, figures_of, require, run_feed, running_feed, scratch_folder
from perf.measure import spread, wait_until
from tools.control_client import Control
from tools.throwaway_postgres import Cluster

MOVES = 200
MOVE_ROWS_PER_S = 200_000
ROWS_WHILE_STOPPED = 200_000


def move_pauses() -> Figures:
    """From the control core's asking for the barrier until it lets the source go on."""
    pauses = []
    with scratch_folder() as sink, tempfile.TemporaryDirectory() as sockets:
        path = Path(sockets, "control")
        with running_feed("--source", f"gen://?rows={10**10}&rate={MOVE_ROWS_PER_S}", "--sink", sink,
                          "--cores", "2", "--with", "range_distribution_strategy=balanced_simple",
                          "--control", path):
            wait_until(path.exists)
            with closing(Control(path)) as control:
                wait_until(lambda: control.source("").get("activity") == "streaming")
                for move in range(MOVES):
                    made = control.source("")["moves"]
                    control.ask("core.enable" if move % 2 else "core.drain", core=0)
                    wait_until(lambda: control.source("")["moves"] > made)
                    pauses.append(1000 * control.source("")["last_move_pause_seconds"])
    return {"rows_per_s": MOVE_ROWS_PER_S, "pause_ms": spread(pauses, 1),
            "pause_ms_p99": round(sorted(pauses)[MOVES * 99 // 100], 1)}


def published_rows(sink: Path) -> list[tuple[str, int, str]]:
    rows = (json.loads(line) for path in data_files(sink) for line in path.read_text().splitlines())
    return [(row["source"], row["key"][0], row["updated"]) for row in rows]


def stopped_shard() -> Figures:
    with Cluster() as live, Cluster() as down, scratch_folder() as sink:
        for cluster in (live, down):
            cluster.psql(cluster.url(), "CREATE TABLE item (id int PRIMARY KEY)")
        flags: list[str | Path] = ["--source", f"live={live.url()}", "--source", f"down={down.url()}",
                                   "--sink", sink, "--with", "min_checkpoint_frequency=100ms"]
        run_feed(*flags, "--until", "now")
        down.stop()
        with running_feed(*flags):
            live.psql(live.url(), f"INSERT INTO item SELECT generate_series(1, {ROWS_WHILE_STOPPED})")
            wait_until(lambda: len(published_rows(sink)) >= ROWS_WHILE_STOPPED)
        high_water = json.loads(max(sink.glob("*/*.RESOLVED")).read_text())["resolved"]
        above_high_water = sum(updated > high_water for _, _, updated in published_rows(sink))
        down.start()
        run_feed(*flags, "--until", "now")
        rows = published_rows(sink)
    distinct = {(source, key) for source, key, _ in rows}
    require(len(distinct) == ROWS_WHILE_STOPPED, "rows are missing")
    return {"rows_repeated_by_a_restart": len(rows) - len(distinct),
            "rows_above_the_high_water": above_high_water}


def measure() -> Figures:
    model = figures_of("placement_bench")
    return {"simulated": model, "moves": move_pauses(), "stopped_shard": stopped_shard()}
