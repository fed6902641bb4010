"""One aggregator between premade packets and a disk that keeps nothing, in turns with the last release's."""

from pathlib import Path
from typing import NamedTuple

from perf.measure import Figures, figures_of, ratios, scaled, spread
from perf.released import released_program

# A run takes about a tenth of a second, in which a shared host can be at half its speed.
TURNS = 25
JUMBO_MTU = 9000


class Case(NamedTuple):
    workload: str
    rows: int
    tables: int = 1
    mtu: int = JUMBO_MTU
    is_encrypted: bool = True
    is_parquet: bool = False


CASES = {
    "orders_mtu_1500": Case("orders", 1_500_000, mtu=1500),
    "orders_plain": Case("orders", 1_500_000, is_encrypted=False),
    "orders": Case("orders", 1_500_000),
    "1000_tables": Case("orders", 3_000_000, tables=1000),
    "escapes": Case("escapes", 500_000),
    "jsonb": Case("jsonb", 500_000),
    "wide": Case("wide", 200_000),
    "parquet": Case("orders", 500_000, is_parquet=True),
}


def run_core(case: Case, async_flush: bool = True, sync_ns: int = 0,
             program: str | Path = "core_bench") -> Figures:
    return figures_of(program, case.workload, scaled(case.rows), case.tables, case.mtu,
                      int(case.is_encrypted), int(async_flush), sync_ns, *["parquet"] * case.is_parquet)


def rates(runs: list[Figures]) -> list[float]:
    return [run["rows"] / run["seconds"] for run in runs]


def sum_up(ours: list[Figures], released: list[Figures]) -> Figures:
    figures = {"million_rows_per_s": spread([rate / 1e6 for rate in rates(ours)], 1),
               "ns_per_row": spread([1e9 / rate for rate in rates(ours)], 0),
               "bytes_per_row": round(ours[0]["bytes"] / ours[0]["rows"]),
               "rows_per_packet": round(ours[0]["rows"] / ours[0]["packets"], 2)}
    return figures | ({"over_released": ratios(rates(ours), rates(released))} if released else {})


def measure() -> Figures:
    """Each turn takes every case, so that a slow minute of the machine falls on all of them alike."""
    peer = released_program("perf/core_bench")
    ours: dict[str, list[Figures]] = {name: [] for name in CASES}
    released: dict[str, list[Figures]] = {name: [] for name in CASES}
    for _ in range(scaled(TURNS)):
        for name, case in CASES.items():
            ours[name].append(run_core(case))
            if not case.is_parquet:
                released[name].append(run_core(case, program=peer))
    figures = {name: sum_up(ours[name], released[name]) for name in CASES}
    figures["1000_tables"]["over_one_table"] = ratios(rates(ours["1000_tables"]), rates(ours["orders"]))
    return figures
