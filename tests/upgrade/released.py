"""The programs of the last release, built from this repository's history."""

import contextlib
import functools
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tests.harness.program import BUILD, ROOT

COMMIT = "e9a604d"
PROGRAMS = ("tidemark", "tidemark-relay")


@functools.cache
def released_folder():
    """They are built once for a build folder. TIDEMARK_RELEASED may name a folder that has them already."""
    folder = Path(os.environ.get("TIDEMARK_RELEASED", BUILD / f"released-{COMMIT}"))
    if all((folder / program).exists() for program in PROGRAMS):
        return folder
    archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True)
    if archive.returncode != 0:
        raise unittest.SkipTest(f"the history lacks commit {COMMIT}: git fetch --unshallow")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as source:
        subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=source, check=True)
        subprocess.run(["meson", "setup", "-Ddebug=false", "build"], cwd=source, check=True)
        subprocess.run(["ninja", "-C", "build", *PROGRAMS], cwd=source, check=True)
        for program in PROGRAMS:
            Path(source, "build", program).rename(folder / program)
    return folder


@contextlib.contextmanager
def released():
    """Within it, the tests' helpers start the released programs."""
    with contextlib.ExitStack() as patches:
        for module in ("harness.program", "network.appliance"):
            patches.enter_context(mock.patch(f"tests.{module}.BUILD", released_folder()))
        yield
