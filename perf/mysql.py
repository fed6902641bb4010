"""MySQL as a source: a backlog in turns with mysqlbinlog, an export in turns with the client, and memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perf.measure import (BUILD, Cost, Figures, cost_of, data_files, ratios, require, run_feed, scaled,
                          scratch_folder, spread)
from tests.mysql.servers import MYSQL, Database, Server, program

UPDATES = 1000 * scaled(500)
EXPORTED = 1000 * scaled(4000)
LARGE_ROWS = 1000 * scaled(1000)  # of 1,000 bytes
TURNS = scaled(5)
THOUSAND = "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999)"
# Like pgbench's, so that the figures can be held beside PostgreSQL's.
ACCOUNTS = "CREATE TABLE accounts (aid int PRIMARY KEY, bid int, abalance int, filler varchar(84))"
EXPORT = "SELECT JSON_OBJECT('aid', aid, 'bid', bid, 'abalance', abalance, 'filler', filler) FROM accounts"
# Each account once, in a scattered order. Its balance becomes its number.
BACKLOG = """CREATE PROCEDURE backlog() BEGIN
    DECLARE turn bigint DEFAULT 0;
    SET autocommit = 0;
    WHILE turn < {updates} DO
        SET turn = turn + 1;
        UPDATE accounts SET abalance = aid WHERE aid = turn * 7919 % {updates} + 1;
        IF turn % {each} = 0 THEN COMMIT; END IF;
    END WHILE;
END"""
# SHOW BINLOG EVENTS refuses so large an event.
COMPRESSED_BYTES = ("SELECT COALESCE(SUM(compressed_bytes_counter), 0) "
                    "FROM performance_schema.binary_log_transaction_compression_stats "
                    "WHERE compression_type = 'ZSTD'")
# In a small process of its own, since a child's peak starts at its parent's size.
PEAK_KIB = ("import resource, subprocess, sys; "
            "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")


@contextmanager
def fresh_database(**settings: str) -> Iterator[Any]:
    server = Server(MYSQL, innodb_buffer_pool_size="1G", innodb_redo_log_capacity="1G", **settings)
    try:
        yield Database(server)
    finally:
        server.remove()


def source(database: Any) -> list[str]:
    return ["--source", f"{database.url}?socket={database.server.socket}"]


def client(database: Any, name: str) -> list[str]:
    return [program(MYSQL, name), "--no-defaults", "--user=root", f"--socket={database.server.socket}"]


def load_accounts(database: Any, count: int) -> None:
    database.query(f"SET sql_log_bin = 0; {ACCOUNTS}; " + "".join(
        f"INSERT INTO accounts {THOUSAND} "
        f"SELECT {first} + n, {first // 100_000 + 1}, 0, SPACE(84) FROM numbers;"
        for first in range(1, count, 1000)))


def cost_into_file(*command: str, rows: int, marker: bytes) -> Cost:
    """The time includes a sync, as a feed's does."""
    with scratch_folder() as folder, (folder / "rows").open("w+b") as output:
        cost = cost_of(*command, output=output)
        started = time.monotonic()
        os.fsync(output.fileno())
        seconds = cost.seconds + time.monotonic() - started
        require((folder / "rows").read_bytes().count(marker) == rows, f"{command[0]} left rows out")
    return Cost(seconds, cost.cpu_seconds)


def rows_in(sink: Path) -> Iterator[Any]:
    for path in data_files(sink):
        with path.open("rb") as lines:
            yield from (json.loads(line)["after"] for line in lines)


def compared(ours: list[Cost], theirs: list[Cost]) -> Figures:
    return {
        "speed_ratio": ratios([cost.seconds for cost in theirs], [cost.seconds for cost in ours]),
        "cpu_ratio": ratios([cost.cpu_seconds for cost in ours], [cost.cpu_seconds for cost in theirs]),
        "tidemark_seconds": spread([cost.seconds for cost in ours]),
        "peer_seconds": spread([cost.seconds for cost in theirs]),
    }


def measure_backlog(updates_per_transaction: int) -> Figures:
    ours, theirs = [], []
    with fresh_database() as database, scratch_folder() as folder:
        load_accounts(database, UPDATES)
        database.query(BACKLOG.format(updates=UPDATES, each=updates_per_transaction))
        sinks = [folder / f"sink{turn}" for turn in range(TURNS)]
        flags = [*source(database), "--until", "now", "--with", "initial_scan=no"]
        for sink in sinks:
            run_feed(*flags, "--sink", sink)
        log = database.query("FLUSH LOGS; SHOW BINARY LOGS")[-1][0]
        database.query("CALL backlog()")
        for sink in sinks:
            ours.append(run_feed(*flags, "--sink", sink))
            require(sorted((row["aid"], row["abalance"]) for row in rows_in(sink)) ==
                    [(aid, aid) for aid in range(1, UPDATES + 1)], "the updates differ")
            theirs.append(cost_into_file(*client(database, "mysqlbinlog"), "--read-from-remote-server", "-v",
                                         "--to-last-log", log, rows=UPDATES, marker=b"\n### UPDATE "))
    return compared(ours, theirs)


def measure_stream() -> Figures:
    return {f"transactions_of_{each}": measure_backlog(each) for each in (1, 1000)}


def measure_export() -> Figures:
    ours, theirs = [], []
    with fresh_database() as database:
        load_accounts(database, EXPORTED)
        for _ in range(TURNS):
            with scratch_folder() as sink:
                ours.append(run_feed(*source(database), "--sink", sink, "--with", "initial_scan=only"))
                require(sorted(row["aid"] for row in rows_in(sink)) == list(range(1, EXPORTED + 1)),
                        "the rows differ")
            theirs.append(cost_into_file(*client(database, "mysql"), "--quick", "--raw", "-N", database.name,
                                         "--execute", EXPORT, rows=EXPORTED, marker=b"}\n"))
    return compared(ours, theirs)


def peak_mib(is_compressed: bool) -> int:
    """The values are random, so that a compressed transaction is as large as a plain one."""
    with fresh_database(performance_schema="ON") as database, scratch_folder() as sink:
        database.query("CREATE TABLE large (id int PRIMARY KEY, bytes blob)")
        flags = [*source(database), "--sink", str(sink), "--until", "now"]
        run_feed(*flags)
        database.query(f"SET binlog_transaction_compression = {is_compressed}; BEGIN; " + "".join(
            f"INSERT INTO large {THOUSAND} SELECT {first} + n, RANDOM_BYTES(1000) FROM numbers;"
            for first in range(0, LARGE_ROWS, 1000)) + "COMMIT")
        require((database.query(COMPRESSED_BYTES)[0][0] >= 1000 * LARGE_ROWS) == is_compressed,
                "the transaction was not logged as it was meant to be")
        peak = subprocess.check_output([sys.executable, "-Sc", PEAK_KIB, f"{BUILD}/tidemark", "run", *flags])
        require(sum(len(row["bytes"]) == 2002 for row in rows_in(sink)) == LARGE_ROWS, "rows are missing")
    return int(peak) // 1024


def measure_memory() -> Figures:
    return {"transaction_mb": LARGE_ROWS // 1000, "plain_peak_mib": peak_mib(False),
            "compressed_peak_mib": peak_mib(True)}
