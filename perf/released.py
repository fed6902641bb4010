"""The programs of the last release, for benchmarks that take it as their peer."""

import os
import subprocess
from pathlib import Path

from perf.measure import BUILD

COMMIT = "e9a604d"


def released_program(target: str) -> Path:
    """Built from the history, as `tools/dev` builds. TIDEMARK_BENCH_RELEASED may name such a build folder."""
    if given := os.environ.get("TIDEMARK_BENCH_RELEASED"):
        return Path(given, target).resolve()
    source = BUILD / f"bench-{COMMIT}"
    if not (source / "build" / "build.ninja").exists():
        archive = subprocess.run(["git", "-C", BUILD.parent, "archive", COMMIT], capture_output=True)
        if archive.returncode != 0:
            raise SystemExit(f"the history lacks commit {COMMIT}: git fetch --unshallow")
        source.mkdir(exist_ok=True)
        subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=source, check=True)
        subprocess.run(["meson", "setup", "-Db_lto=true", "build"], cwd=source, stdout=2, check=True)
    subprocess.run(["ninja", "-C", "build", target], cwd=source, stdout=2, check=True)
    return source / "build" / target
