"""COPY text to Parquet with zstd on one thread, in turns with pyarrow. Both are timed by the processor."""

import json
import os
import random
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from perf.measure import BUILD, Figures, figures_of, ratios, require, scratch_folder, spread

ROWS = 2_000_000
TURNS = 5
PYTHON = Path(os.environ.get("TIDEMARK_EXTRAS", BUILD / "extras")) / "lake/bin/python"
WORDS = ("harbour lane parcel north gate fragile mill leave "
         "beside door second floor ring twice quay before").split()
# It ends by comparing Tidemark's files with what it has parsed itself.
PEER = """
import json, pathlib, sys, time
import pyarrow as pa, pyarrow.csv as csv, pyarrow.parquet as pq
pa.set_cpu_count(1)
rows, ours, theirs = map(pathlib.Path, sys.argv[1:])
types = {"id": pa.int64(), "customer_id": pa.int64(), "quantity": pa.int32(), "amount": pa.decimal128(12, 2),
         "address": pa.string(), "note": pa.string(), "placed_at": pa.timestamp("us", "UTC")}
text = pa.BufferReader(rows.read_bytes())
started = time.process_time()
table = csv.read_csv(text, csv.ReadOptions(column_names=list(types), use_threads=False),
                     csv.ParseOptions(delimiter="\\t", quote_char=False),
                     csv.ConvertOptions(column_types=types))
parsed = time.process_time()
pq.write_table(table, theirs, compression="zstd", compression_level=1)
ended = time.process_time()
files = sorted(ours.iterdir(), key=lambda path: int(path.name))
agrees = pa.concat_tables(pq.read_table(path, columns=list(types)) for path in files).equals(table)
print(json.dumps({"seconds": ended - started, "writing_seconds": ended - parsed, "agrees": agrees}))
"""


def write_orders(path: Path) -> None:
    draws = random.Random(1)
    phrases = [" ".join(draws.choices(WORDS, k=draws.randint(3, 6))) for _ in range(256)]
    draw = draws.randrange
    with path.open("w") as rows:
        for number in range(ROWS):
            placed_at = datetime(2024, 1, 1) + timedelta(microseconds=draw(3 * 10**13))
            rows.write(f"{number}\t{draw(10**6)}\t{draw(1, 33)}\t{draw(5000)}.{draw(100):02}\t"
                       f"{draw(1000)} {phrases[draw(256)]}\t{draw(4096)} {phrases[draw(256)]}\t"
                       f"{placed_at}+00\n")


def one_turn(rows: Path) -> tuple[Figures, Figures]:
    with scratch_folder() as folder, rows.open("rb") as source:
        (folder / "ours").mkdir()
        ours = figures_of("parquet_bench", folder / "ours", source=source)
        theirs = json.loads(subprocess.run([PYTHON, "-c", PEER, rows, folder / "ours", folder / "theirs"],
                                           stdout=subprocess.PIPE, check=True).stdout)
        require(ours["rows"] == ROWS and theirs["agrees"], "the files differ from pyarrow's")
        ours["bytes"] = sum(path.stat().st_size for path in (folder / "ours").iterdir())
        theirs["bytes"] = (folder / "theirs").stat().st_size
        return ours, theirs


def measure() -> Figures:
    with scratch_folder() as folder:
        write_orders(folder / "rows")
        ours, theirs = zip(*(one_turn(folder / "rows") for _ in range(TURNS)))
    seconds = [turn["seconds"] for turn in ours]
    return {"speed_ratio": ratios([turn["seconds"] for turn in theirs], seconds),
            "ratio_to_writing_alone": ratios([turn["writing_seconds"] for turn in theirs], seconds),
            "tidemark_ns_per_row": spread([turn["seconds"] / ROWS * 1e9 for turn in ours], 0),
            "peer_ns_per_row": spread([turn["seconds"] / ROWS * 1e9 for turn in theirs], 0),
            "tidemark_mb": ours[0]["bytes"] // 10**6, "peer_mb": theirs[0]["bytes"] // 10**6}
