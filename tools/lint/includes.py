"""Checks that includes go one way. Run it from the repository's root, with the files to check.

A top folder includes only itself and those before it in LAYERS. No two folders include each other, nor do two
modules, even by way of others. A folder stands for all that is in it, and its loose files are one more part
beside its subfolders. A module is a .c with its .h.
"""

from __future__ import annotations

import graphlib
import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

LAYERS = ("frontier", "drivers", "dataplane", "control", "tools")
DEVELOPMENT_FOLDERS = ("perf", "tests")
ONLY_FOR_DRIVERS = re.compile(r"(dpdk/)?rte_.*|liburing(\.h|/.*)")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Include(NamedTuple):
    file: PurePosixPath
    line: int
    target: PurePosixPath

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: includes {self.target}"


# For each part, the parts that it includes, and the first place where it does.
Graph = dict[str, dict[str, Include]]


def includes_of(sources: Mapping[str, str]) -> Iterator[Include]:
    for name, text in sorted(sources.items()):
        file = PurePosixPath(name)
        for number, line in enumerate(text.splitlines(), 1):
            if file.parts[0] in LAYERS and (match := INCLUDE.match(line)):
                beside = os.path.normpath(file.parent / match[1])
                yield Include(file, number, PurePosixPath(beside if beside in sources else match[1]))


def wrong_direction(include: Include) -> str | None:
    layer, target = include.file.parts[0], include.target.parts[0]
    if ONLY_FOR_DRIVERS.fullmatch(str(include.target)) and layer != "drivers":
        return f"{include}, but DPDK and liburing are only for drivers/"
    if target in LAYERS[LAYERS.index(layer) + 1:] + DEVELOPMENT_FOLDERS:
        return f"{include}, but {layer}/ may not use {target}/"
    return None


def folders_of(include: Include) -> tuple[str, str]:
    """The two parts of the deepest folder that holds both files."""
    common = PurePosixPath(os.path.commonpath([include.file.parent, include.target.parent]))

    def part(path: PurePosixPath) -> str:
        return f"{common}/*" if path.parent == common else f"{common / path.relative_to(common).parts[0]}/"
    return part(include.file), part(include.target)


def modules_of(include: Include) -> tuple[str, str]:
    return str(include.file.with_suffix("")), str(include.target.with_suffix(""))


def circles(graph: Graph) -> Iterator[str]:
    """Takes an edge out of each circle that it has found, until none is left."""
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = [f"    {graph[source][target]}" for source, target in itertools.pairwise(circle)]
        yield "\n".join([f"a circle: {' -> '.join(circle)}", *steps])
        del graph[circle[-2]][circle[-1]]


def faults(sources: Mapping[str, str]) -> list[str]:
    """`sources` has each file's text, by its path from the root."""
    found = []
    folders: Graph = defaultdict(dict)
    modules: Graph = defaultdict(dict)
    for include in includes_of(sources):
        if fault := wrong_direction(include):
            found.append(fault)
        elif include.target.parts[0] in LAYERS:
            for graph, (source, target) in ((folders, folders_of(include)), (modules, modules_of(include))):
                if source != target:
                    graph[source].setdefault(target, include)
    return [*found, *circles(folders), *circles(modules)]


if __name__ == "__main__":
    sys.exit("\n".join(faults({name: Path(name).read_text() for name in sys.argv[1:]})) or None)
