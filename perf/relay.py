"""The CPU of the relay's thread for a backlog of updates, in turns with the last release."""

from pathlib import Path

from perf.measure import BUILD, Figures, cost_of, ratios, running, scratch_folder, spread, wait_until
from perf.released import released_program
from perf.stream import BACKLOG, TABLE, TURNS, UPDATES, check_feed
from tools.throwaway_postgres import Cluster


def command(program: Path, cluster: Cluster, sink: Path) -> list[str | Path]:
    return [program, "run", "--source", cluster.socket_url(), "--sink", sink, "--table", TABLE, "--table",
            "marker", "--with", "initial_scan=no", "--with", "min_checkpoint_frequency=100ms"]


def relay_ns(process: int) -> int:
    return sum(int((thread / "schedstat").read_text().split()[0])
               for thread in Path(f"/proc/{process}/task").iterdir()
               if (thread / "comm").read_text() == "relay\n")


def one_turn(program: Path, cluster: Cluster, sink: Path) -> float:
    """Nanoseconds a row. A row in another table marks the backlog's end."""
    with running(*command(program, cluster, sink)) as feed:
        wait_until(lambda: list(sink.glob("*/*marker*")), 0.02)
        spent_ns = relay_ns(feed.pid)
    for path in sink.glob("*/*marker*"):
        path.unlink()
    check_feed(sink)
    return spent_ns / UPDATES


def measure_backlog(updates_per_transaction: int) -> Figures:
    programs = {"tidemark": BUILD / "tidemark", "released": released_program("tidemark")}
    with (Cluster(fsync="off", shared_buffers="256MB", autovacuum="off",
                  max_replication_slots=str(2 * TURNS + 2)) as cluster, scratch_folder() as folder):
        url = cluster.socket_url()
        cluster.load_pgbench(url, scale=UPDATES // 100_000)
        cluster.psql(url, "CREATE TABLE marker (id int PRIMARY KEY)")
        for turn in range(TURNS):
            for name, program in programs.items():
                cost_of(*command(program, cluster, folder / f"{name}{turn}"), "--until", "now")
        cluster.psql(url, BACKLOG.format(updates=UPDATES, each=updates_per_transaction))
        cluster.psql(url, "INSERT INTO marker VALUES (1)")
        ours, theirs = zip(*([one_turn(program, cluster, folder / f"{name}{turn}")
                              for name, program in programs.items()] for turn in range(TURNS)))
    return {"cpu_ratio": ratios(ours, theirs), "tidemark_ns_per_row": spread(ours, 0),
            "released_ns_per_row": spread(theirs, 0)}


def measure() -> Figures:
    return {f"transactions_of_{each}": measure_backlog(each) for each in (1, 1000)}
