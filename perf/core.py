"""One aggregator between premade packets and a disk that keeps nothing, plain and encrypted in turns."""

from perf.measure import Figures, cycles_per_second, figures_of, ratios, spread

TURNS = 15
JUMBO_MTU = 9000
# The workload, its rows, its tables and the MTU.
CASES = {
    "orders": ("orders", 5_000_000, 1, JUMBO_MTU),
    "orders_mtu_1500": ("orders", 5_000_000, 1, 1500),
    "escapes": ("escapes", 3_000_000, 1, JUMBO_MTU),
    "jsonb": ("jsonb", 3_000_000, 1, JUMBO_MTU),
    "wide": ("wide", 1_000_000, 1, JUMBO_MTU),
    "1000_tables": ("orders", 10_000_000, 1000, JUMBO_MTU),
}


def run_core(case: tuple[str, int, int, int], encrypted: bool = False, async_flush: bool = True,
             sync_ns: int = 0) -> Figures:
    return figures_of("core_bench", *case, int(encrypted), int(async_flush), sync_ns)


def rates(runs: list[Figures]) -> list[float]:
    return [run["rows"] / run["seconds"] for run in runs]


def sum_up(plain: list[Figures], encrypted: list[Figures]) -> Figures:
    sample = encrypted[0]
    return {
        "million_rows_per_s": spread([rate / 1e6 for rate in rates(plain)], 1),
        "encrypted_ratio": ratios(rates(encrypted), rates(plain)),
        "cycles_per_row": spread([cycles_per_second() / rate for rate in rates(plain)], 0),
        "encrypted_cycles_per_row": spread([cycles_per_second() / rate for rate in rates(encrypted)], 0),
        "bytes_per_row": round(sample["bytes"] / sample["rows"]),
        "rows_per_packet": round(sample["rows"] / sample["packets"], 2),
    }


def measure() -> Figures:
    """Each turn takes every case, so that a slow minute of the machine falls on all of them alike."""
    plain: dict[str, list[Figures]] = {name: [] for name in CASES}
    encrypted: dict[str, list[Figures]] = {name: [] for name in CASES}
    for _ in range(TURNS):
        for name, case in CASES.items():
            plain[name].append(run_core(case))
            encrypted[name].append(run_core(case, encrypted=True))
    return {name: sum_up(plain[name], encrypted[name]) for name in CASES}
