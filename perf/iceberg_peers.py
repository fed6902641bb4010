"""The benchmarks' readers and peers. It runs in the Python that has pyiceberg, and prints JSON."""

import importlib
import json
import os
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

polars, pc, pq, tables, updates = map(importlib.import_module, (
    "polars", "pyarrow.compute", "pyarrow.parquet", "pyiceberg.table", "pyiceberg.table.update"))


class CatalogInMemory:
    """All that a table needs of a catalog to be written to. It costs the peer less than a real one would."""

    def commit_table(self, table: Any, _: object, changes: object) -> Any:
        return tables.CommitTableResponse(metadata=updates.update_table_metadata(table.metadata, changes),
                                          metadata_location=table.metadata_location)


def read(path: str, columns: tuple[str, ...] = ("*",)) -> Any:
    if Path(path).is_file():
        return pq.read_table(path)
    return tables.StaticTable.from_metadata(path).scan(selected_fields=columns).to_arrow()


def sums(path: str) -> list[int]:
    rows = read(path, ("id", "version"))
    return [len(rows), pc.sum(rows["id"]).as_py(), pc.sum(pc.multiply(rows["id"], rows["version"])).as_py()]


def read_with_polars(path: str) -> Any:
    return polars.scan_iceberg(tables.StaticTable.from_metadata(path), reader_override="native").collect()


def reading_costs(reader: str, turns: str, *paths: str) -> list[list[float]]:
    """The CPU seconds of each read of each table, in turns, after one of each that warms up."""
    readers: dict[str, Any] = {"pyiceberg": read, "polars": read_with_polars}
    costs: list[list[float]] = [[] for _ in paths]
    for _ in range(int(turns) + 1):
        for path, own in zip(paths, costs):
            started = time.process_time()
            readers[reader](path)
            own.append(time.process_time() - started)
    return [own[1:] for own in costs]


def upsert(before: str, after: str, patience_s: str) -> dict[str, Any]:
    """Times pyiceberg's upsert into one table of the rows that are changed in another."""
    warnings.filterwarnings("ignore", "Failed to delete old metadata")
    new = read(after)
    changed = new.filter(pc.greater(new["version"], 0))
    stored = tables.StaticTable.from_metadata(before)
    table = tables.Table(("peer", "orders"), stored.metadata, stored.metadata_location, stored.io,
                         CatalogInMemory())
    started = time.monotonic()
    work = ThreadPoolExecutor().submit(table.upsert, changed, join_cols=["id"])
    updated = work.result().rows_updated if wait([work], float(patience_s)).done else None
    return {"seconds": time.monotonic() - started, "rows": len(changed), "updated": updated}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
    os._exit(0)  # without waiting for an upsert that still runs
