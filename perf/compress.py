"""gen:// through one aggregator into compressed, published files, in turns with the library alone."""

import subprocess
import tempfile
from pathlib import Path

from perf.measure import Figures, data_files, figures_of, ratios, require, run_feed, scratch_folder, spread

ROWS = 16_000_000
TURNS = 5
DECOMPRESSORS = {"gzip": "igzip", "zstd": "zstd"}
SAMPLED_FILES = 8  # the library gets one in so many


def decompress(compression: str, path: Path) -> bytes:
    command = [DECOMPRESSORS[compression], "-dc", str(path)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def one_turn(compression: str) -> tuple[float, float, float]:
    """The bytes of rows a second for each, and the compression ratio."""
    with scratch_folder() as sink, tempfile.TemporaryFile(dir=sink) as sample:
        cost = run_feed("--source", f"gen://?rows={ROWS}", "--sink", sink, "--cores", "1", "--with",
                        f"compression={compression}")
        rows = size = stored = 0
        for number, path in enumerate(data_files(sink)):
            text = decompress(compression, path)
            rows, size, stored = rows + text.count(b"\n"), size + len(text), stored + path.stat().st_size
            if number % SAMPLED_FILES == 0:
                sample.write(text)
        require(rows == ROWS, "rows are missing")
        sample.seek(0)
        alone = figures_of("compress_bench", compression, source=sample)
    return size / cost.seconds, alone["bytes"] / alone["seconds"], size / stored


def measure_library(compression: str) -> Figures:
    ours, theirs, shrinkage = zip(*(one_turn(compression) for _ in range(TURNS)))
    return {"ratio_to_library": ratios(ours, theirs),
            "tidemark_mb_per_s": spread([rate / 1e6 for rate in ours], 0),
            "library_mb_per_s": spread([rate / 1e6 for rate in theirs], 0),
            "compression_ratio": round(shrinkage[0], 1)}


def measure() -> Figures:
    return {compression: measure_library(compression) for compression in DECOMPRESSORS}
