"""async_flush on and off in turns, on a simulated disk whose syncs are as slow as a file fills, or more."""

from perf.core import Case, rates, run_core
from perf.measure import Figures, ratios, spread

TURNS = 5
CASE = Case("orders", 20_000_000, is_encrypted=False)
SLOWNESSES = {"as_slow": 1, "three_times_as_slow": 3}


def measure_disk(slowness: int) -> Figures:
    overlapped, waiting, syncs_ms = [], [], []
    for _ in range(TURNS):
        unhindered = run_core(CASE)
        sync_ns = round(slowness * 1e9 * unhindered["seconds"] / unhindered["files"])
        overlapped.append(run_core(CASE, sync_ns=sync_ns))
        waiting.append(run_core(CASE, async_flush=False, sync_ns=sync_ns))
        syncs_ms.append(sync_ns / 1e6)
    return {"on_over_off": ratios(rates(overlapped), rates(waiting)), "sync_ms": spread(syncs_ms, 1)}


def measure() -> Figures:
    return {name: measure_disk(slowness) for name, slowness in SLOWNESSES.items()}
