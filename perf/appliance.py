"""The rate at which a running appliance takes in what its relays send. The network benchmark uses it, and an
owner of real hardware can: python3 -m perf.appliance --control SOCKET --source NAME... --sink FOLDER"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from perf.measure import Figures, count_rows, cycles_per_second, require, wait_until
from tools.control_client import Control


def core_totals(control: Control) -> Counter[str]:
    totals: Counter[str] = Counter()
    for core in control.ask("status")["cores"]:
        totals.update({name: core[name] for name in ("rows", "bytes", "packets", "busy_ns", "blocked_ns")})
    return totals


def measure_feed(control: Control, sources: Sequence[str], sink: Path) -> Figures:
    """The sources must end, as gen:// does. The time runs from the feed's creation until all is published."""
    name = f"benchmark-{time.time_ns()}"
    before = core_totals(control)
    started = time.monotonic()
    control.ask("feed.create", name=name, sources=list(sources), sink=str(sink.resolve()))
    wait_until(lambda: control.feed(name)["state"] != "running", interval_s=0.02)
    seconds = time.monotonic() - started
    spent = core_totals(control) - before
    feed = control.feed(name)
    require(feed["state"] == "succeeded", feed["error"])
    require(count_rows(sink) == feed["rows"] == spent["rows"], "rows are missing")
    busy_cycles = spent["busy_ns"] / 1e9 * cycles_per_second()
    return {"rows": spent["rows"], "rows_per_s": spent["rows"] / seconds,
            "packets_per_s": spent["packets"] / seconds, "file_mb_per_s": spent["bytes"] / seconds / 1e6,
            "busy_cycles_per_row": busy_cycles / spent["rows"],
            "busy_cores": spent["busy_ns"] / 1e9 / seconds,
            "cores_waiting_for_disk": spent["blocked_ns"] / 1e9 / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m perf.appliance", description=__doc__)
    parser.add_argument("--control", type=Path, default=Path("/run/tidemark/control.sock"))
    parser.add_argument("--source", action="append", required=True,
                        help="a source that a relay serves from gen://")
    parser.add_argument("--sink", type=Path, required=True, help="a new folder on the disk under test")
    arguments = parser.parse_args()
    with closing(Control(arguments.control)) as control:
        figures = measure_feed(control, arguments.source, arguments.sink)
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
