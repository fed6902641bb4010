"""gen:// through one aggregator into synced, published files, in turns with fio on the same disk."""

import json
import os
import subprocess

from perf.measure import (Cost, Figures, count_rows, cycles_per_second, data_files, ratios, require, run_feed,
                          scaled, scratch_folder, spread)

ROWS = scaled(8_000_000)
TURNS = 5


def tidemark_turn() -> tuple[int, Cost]:
    with scratch_folder() as sink:
        cost = run_feed("--source", f"gen://?rows={ROWS}", "--sink", sink, "--cores", "1")
        require(count_rows(sink) == ROWS, "rows are missing")
        return sum(path.stat().st_size for path in data_files(sink)), cost


def fio_bytes_per_second(size: int) -> float:
    os.sync()
    with scratch_folder() as folder:
        report = subprocess.run(
            ["fio", "--name=peer", f"--directory={folder}", "--rw=write", "--ioengine=io_uring", "--direct=1",
             "--bs=1M", "--iodepth=8", "--fixedbufs", "--fallocate=native", "--end_fsync=1",
             f"--size={size >> 20}M", "--output-format=json"], stdout=subprocess.PIPE, check=True)
    return float(json.loads(report.stdout)["jobs"][0]["write"]["bw_bytes"])


def measure() -> Figures:
    costs, theirs = [], []
    for _ in range(TURNS):
        size, cost = tidemark_turn()
        costs.append(cost)
        theirs.append(fio_bytes_per_second(size))
    ours = [size / cost.seconds for cost in costs]
    return {
        "ratio_to_fio": ratios(ours, theirs),
        "tidemark_mb_per_s": spread([rate / 1e6 for rate in ours], 0),
        "fio_mb_per_s": spread([rate / 1e6 for rate in theirs], 0),
        "rows_per_s": spread([ROWS / cost.seconds for cost in costs], 0),
        "process_cycles_per_row": spread([cost.cpu_seconds * cycles_per_second() / ROWS for cost in costs],
                                         0),
        "bytes_per_row": round(size / ROWS),
    }
