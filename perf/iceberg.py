"""A first load into an Iceberg table, in turns with psql piped into DuckDB's Parquet writer. And a backlog of
random updates into that table, in turns with the same into JSON, and beside pyiceberg's upsert."""

import os
import shlex
import statistics
import time
from pathlib import Path

from perf.iceberg_tables import (COLUMNS, EXTRAS, ICEBERG, ask_reader, bytes_in, check_orders,
                                 load_orders, new_cluster, orders_in, scaled)
from perf.measure import (BUILD, Cost, Figures, cost_of, count_rows, ratios, require, run_feed,
                          scratch_folder, spread)
from tools.throwaway_postgres import Cluster

ROWS = scaled(4_000_000)
UPDATES = scaled(500_000)
# The upsert is stopped when it has taken so many times Tidemark's time, which is then a lower bound.
UPSERT_PATIENCE = 25
TURNS = 5
BACKLOG = f"""SET synchronous_commit = off;
DO $$ DECLARE chosen int8; BEGIN FOR turn IN 1..{UPDATES} LOOP
    chosen = 1 + floor(random() * {ROWS});
    UPDATE orders SET version = version + 1, status = 'changed' WHERE id = chosen;
    IF turn % 100 = 0 THEN COMMIT; END IF;
END LOOP; END $$;
RESET synchronous_commit; CHECKPOINT"""


def catch_up(cluster: Cluster, sink: Path, *flags: str) -> Cost:
    return run_feed("--source", cluster.socket_url(), "--sink", sink, "--until", "now", *flags)


def load_turn(cluster: Cluster) -> tuple[float, int]:
    with scratch_folder() as sink:
        cost = catch_up(cluster, sink, *ICEBERG)
        check_orders(cluster, orders_in(sink))
        cost_of(BUILD / "tidemark", "drop", "--source", cluster.socket_url(), "--sink", sink)
        return cost.seconds, bytes_in(orders_in(sink))


def peer_turn(cluster: Cluster) -> tuple[float, int]:
    with scratch_folder() as folder:
        output = folder / "orders.parquet"
        copy = [str(cluster.programs / "psql"), "-Xq", cluster.socket_url(), "-c", "COPY orders TO STDOUT"]
        write = [str(EXTRAS / "bin/duckdb"), "-c",
                 f"""COPY (FROM read_csv('/dev/stdin', delim = '\t', header = false, auto_detect = false,
                     columns = {COLUMNS})) TO '{output}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)"""]
        cost = cost_of("sh", "-c", f"{shlex.join(copy)} | {shlex.join(write)}")
        started = time.monotonic()
        with output.open("rb") as written:
            os.fsync(written.fileno())
        seconds = cost.seconds + time.monotonic() - started
        check_orders(cluster, output)
        return seconds, output.stat().st_size


def measure_load() -> Figures:
    with new_cluster() as cluster:
        load_orders(cluster, ROWS)
        turns = [(load_turn(cluster), peer_turn(cluster)) for _ in range(TURNS)]
    ours, theirs = ([turn[side][0] for turn in turns] for side in (0, 1))
    return {"speed_ratio": ratios(theirs, ours), "tidemark_seconds": spread(ours),
            "peer_seconds": spread(theirs), "tidemark_mb": turns[0][0][1] // 10**6,
            "peer_mb": turns[0][1][1] // 10**6}


def measure_updates() -> Figures:
    tables, lines = [], []
    with new_cluster(max_replication_slots=str(2 * TURNS + 2)) as cluster, scratch_folder() as folder:
        load_orders(cluster, ROWS)
        run_feed("--source", cluster.socket_url(), "--sink", folder / "before", *ICEBERG,
                 "--with", "initial_scan=only")
        for turn in range(TURNS):
            catch_up(cluster, folder / f"table{turn}", *ICEBERG)
            catch_up(cluster, folder / f"json{turn}", "--with", "initial_scan=no")
        cluster.psql(cluster.socket_url(), BACKLOG)
        for turn in range(TURNS):
            tables.append(catch_up(cluster, folder / f"table{turn}", *ICEBERG).seconds)
            check_orders(cluster, orders_in(folder / f"table{turn}"))
            lines.append(catch_up(cluster, folder / f"json{turn}", "--with", "initial_scan=no").seconds)
            require(count_rows(folder / f"json{turn}") == UPDATES, "updates are missing")
        upsert = ask_reader("upsert", orders_in(folder / "before"), orders_in(folder / "table0"),
                            UPSERT_PATIENCE * statistics.median(tables))
        require(upsert["updated"] in (upsert["rows"], None), "pyiceberg's updates are missing")
    return {"time_ratio_to_json": ratios(tables, lines), "iceberg_seconds": spread(tables),
            "json_seconds": spread(lines), "upsert_rows": upsert["rows"],
            "upsert_finished": int(upsert["updated"] is not None),
            "upsert_seconds": round(upsert["seconds"], 2),
            "least_speed_ratio_to_upsert": round(upsert["seconds"] / statistics.median(tables), 1)}
