"""A backlog of updates over the Unix socket, in turns with pg_recvlogical and wal2json."""

import json
import os
import signal
import time
from pathlib import Path

from perf.measure import (Cost, Figures, cost_of, data_files, ratios, require, run_feed, running_feed, scaled,
                          scratch_folder, spread, wait_until)
from tools.throwaway_postgres import Cluster

UPDATES = 100_000 * scaled(5)
TURNS = scaled(5)
TABLE = "pgbench_accounts"
# Each account once, in a scattered order. Its balance becomes its number.
BACKLOG = """SET synchronous_commit = off;
DO $$ BEGIN FOR turn IN 1..{updates} LOOP
    UPDATE pgbench_accounts SET abalance = aid WHERE aid = turn * 7919::int8 % {updates} + 1;
    IF turn % {each} = 0 THEN COMMIT; END IF;
END LOOP; END $$;
RESET synchronous_commit;
SELECT pg_logical_emit_message(true, 'end', '')"""
# Newer servers take only the output plugins that are listed.
ALLOW_PEER = """SELECT format('ALTER SYSTEM SET %I = pgoutput, wal2json', name) FROM pg_settings
WHERE name = 'output_plugin_libraries' \\gexec
SELECT pg_reload_conf(), pg_sleep(0.2)"""


def tidemark_turn(cluster: Cluster, sink: Path) -> Cost:
    return run_feed("--source", cluster.socket_url(), "--sink", sink, "--table", TABLE, "--until", "now",
                    "--with", "initial_scan=no")


def check_feed(sink: Path) -> None:
    rows = [json.loads(line)["after"] for path in data_files(sink) for line in path.read_bytes().splitlines()]
    require(sorted(row["abalance"] for row in rows if row["abalance"] == row["aid"]) ==
            list(range(1, UPDATES + 1)) and len(rows) == UPDATES, "the updates differ")


def peer_turn(cluster: Cluster, slot: str, end: str, output: Path) -> Cost:
    """It syncs its file before it exits."""
    cost = cost_of(cluster.programs / "pg_recvlogical", "--dbname", cluster.socket_url(), "--slot", slot,
                   "--start", "--no-loop", "--endpos", end, "--option", "format-version=2", "--file", output)
    require(output.read_bytes().count(b'"action":"U"') == UPDATES, "wal2json's updates are missing")
    return cost


def measure_backlog(updates_per_transaction: int) -> Figures:
    ours, theirs = [], []
    with (Cluster(fsync="off", shared_buffers="256MB", autovacuum="off") as cluster,
          scratch_folder() as folder):
        url = cluster.socket_url()
        cluster.load_pgbench(url, scale=UPDATES // 100_000)
        cluster.psql(url, ALLOW_PEER)
        for turn in range(TURNS):
            tidemark_turn(cluster, folder / f"sink{turn}")
            cluster.psql(url, f"SELECT pg_create_logical_replication_slot('peer{turn}', 'wal2json')")
        end = cluster.psql(url, BACKLOG.format(updates=UPDATES, each=updates_per_transaction)).strip()
        for turn in range(TURNS):
            ours.append(tidemark_turn(cluster, folder / f"sink{turn}"))
            check_feed(folder / f"sink{turn}")
            theirs.append(peer_turn(cluster, f"peer{turn}", end, folder / f"peer{turn}"))
    return {
        "speed_ratio": ratios([cost.seconds for cost in theirs], [cost.seconds for cost in ours]),
        "cpu_ratio": ratios([cost.cpu_seconds for cost in ours], [cost.cpu_seconds for cost in theirs]),
        "tidemark_seconds": spread([cost.seconds for cost in ours]),
        "peer_seconds": spread([cost.seconds for cost in theirs]),
    }


def measure() -> Figures:
    return {f"transactions_of_{each}": measure_backlog(each) for each in (1, 1000)}


def running_turn(cluster: Cluster, folder: Path) -> tuple[float, float]:
    """The feed is frozen while the backlog is written. A row in another table marks its end."""
    url, sink = cluster.socket_url(), folder / "sink"
    cluster.psql(url, ALLOW_PEER)
    cluster.psql(url, "SELECT pg_create_logical_replication_slot('peer', 'wal2json')")
    with running_feed("--source", url, "--sink", sink, "--table", TABLE, "--table", "marker", "--with",
                      "initial_scan=no", "--with", "min_checkpoint_frequency=100ms") as feed:
        wait_until(lambda: list(sink.glob("*/*.RESOLVED")))
        feed.send_signal(signal.SIGSTOP)
        try:
            end = cluster.psql(url, BACKLOG.format(updates=UPDATES, each=1000)).strip()
            cluster.psql(url, "INSERT INTO marker VALUES (1)")
            os.sync()
            started = time.monotonic()
        finally:
            feed.send_signal(signal.SIGCONT)
        wait_until(lambda: list(sink.glob("*/*marker*")), 0.01)
        seconds = time.monotonic() - started
    for path in sink.glob("*/*marker*"):
        path.unlink()
    check_feed(sink)
    return seconds, peer_turn(cluster, "peer", end, folder / "peer").seconds


def measure_running() -> Figures:
    turns = []
    for _ in range(scaled(3)):
        with (Cluster(fsync="off", shared_buffers="256MB", autovacuum="off") as cluster,
              scratch_folder() as folder):
            cluster.load_pgbench(cluster.socket_url(), scale=UPDATES // 100_000)
            cluster.psql(cluster.socket_url(), "CREATE TABLE marker (id int PRIMARY KEY)")
            turns.append(running_turn(cluster, folder))
    ours, theirs = zip(*turns)
    return {"speed_ratio": ratios(theirs, ours), "tidemark_seconds": spread(ours),
            "peer_seconds": spread(theirs)}
