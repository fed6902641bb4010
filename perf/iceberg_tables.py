"""What the benchmarks of format=iceberg share. TIDEMARK_BENCH_SCALE=0.01 makes them small, for a trial."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from perf.measure import BUILD, require
from tools.throwaway_postgres import Cluster

EXTRAS = Path(os.environ.get("TIDEMARK_EXTRAS", BUILD / "extras"))
SCALE = float(os.environ.get("TIDEMARK_BENCH_SCALE", "1"))
ICEBERG = ("--with", "format=iceberg")
COLUMNS = {"id": "bigint", "customer": "integer", "status": "text", "total": "numeric(12, 2)",
           "placed": "timestamptz", "note": "text", "version": "integer"}
ORDERS = """CREATE TABLE orders ({columns});
    INSERT INTO orders SELECT n, hashint8(n) & 1048575, (ARRAY['new', 'paid', 'sent'])[n % 3 + 1],
        (hashint8(-n) & 1048575) / 100.0, timestamptz '2030-01-01' + n * interval '1.000003 s',
        left(md5(n::text), {note}), 0 FROM generate_series(1, {rows}::int8) n;
    ALTER TABLE orders ADD PRIMARY KEY (id); VACUUM (FREEZE) orders; CHECKPOINT"""


def scaled(count: int) -> int:
    return max(1, round(count * SCALE))


def new_cluster(**settings: str) -> Cluster:
    return Cluster(None, fsync="off", full_page_writes="off", shared_buffers="1GB", autovacuum="off",
                   max_wal_size="4GB", **settings)


def load_orders(cluster: Cluster, rows: int, note: int = 32) -> None:
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    cluster.psql(cluster.socket_url(), ORDERS.format(columns=columns, rows=rows, note=note))


def update_at_random(rows: int, count: int) -> str:
    return f"""UPDATE orders SET version = version + 1, status = 'changed'
        WHERE id = ANY (ARRAY(SELECT 1 + floor(random() * {rows})::int8 FROM generate_series(1, {count})))"""


def ask_reader(job: str, *arguments: object) -> Any:
    command = [EXTRAS / "lake/bin/python", "-I", "-B", Path(__file__).with_name("iceberg_peers.py"), job]
    return json.loads(subprocess.run([*map(str, command), *map(str, arguments)], stdout=subprocess.PIPE,
                                     check=True).stdout)


def database_sums(cluster: Cluster) -> list[int]:
    sums = cluster.psql(cluster.socket_url(), "SELECT count(*), sum(id), sum(id * version) FROM orders")
    return [int(each) for each in sums.split("|")]


def check_orders(cluster: Cluster, path: Path) -> None:
    """Of a table's folder, or a Parquet file."""
    require(ask_reader("sums", path) == database_sums(cluster), f"the rows of {path.name} differ")


def orders_in(sink: Path) -> Path:
    return sink / "public/orders"


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
