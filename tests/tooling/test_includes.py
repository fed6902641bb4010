"""The check of includes, on small trees."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.harness.program import ROOT
from tools.lint.includes import faults


def faults_of(*edges):
    """Each edge is a file and what it includes. Returns the first line of each fault."""
    sources = {}
    for file, target in map(str.split, edges):
        written = target if target.startswith("<") else f'"{target}"'
        sources[file] = sources.get(file, "") + f"#include {written}\n"
    return [fault.splitlines()[0] for fault in faults(sources)]


class IncludesTest(unittest.TestCase):
    def assert_circle(self, parts, *edges):
        fault, = faults_of(*edges)
        self.assertEqual(set(fault.removeprefix("a circle: ").split(" -> ")), parts)

    def test_one_way_is_clean(self):
        self.assertEqual(faults_of("tools/a.c tools/a.h", "tools/a.c control/x/b.h", "tools/a.c frontier/c.h",
                                   "control/x/b.h control/y/d.h", "control/y/d.c frontier/c.h",
                                   "drivers/e.c <rte_mbuf.h>", "drivers/e.c <liburing.h>",
                                   "tests/t.c tools/a.h", "frontier/c.c <stdio.h>"), [])

    def test_a_top_folder_may_not_use_a_later_one(self):
        for file, target in (("frontier", "drivers"), ("drivers", "control"), ("control", "tools"),
                             ("tools", "tests"), ("dataplane", "perf")):
            self.assertEqual(faults_of(f"{file}/a.c {target}/b.h"),
                             [f"{file}/a.c:1: includes {target}/b.h, but {file}/ may not use {target}/"])

    def test_a_relative_path_hides_nothing(self):
        fault, = faults_of("frontier/a.c ../tools/b.h", "tools/b.h <stdio.h>")
        self.assertIn("frontier/ may not use tools/", fault)

    def test_dpdk_and_liburing_are_for_drivers(self):
        for header in ("<rte_mbuf.h>", "<dpdk/rte_eal.h>", "<liburing.h>", "<liburing/io_uring.h>"):
            fault, = faults_of(f"dataplane/a.c {header}")
            self.assertIn("only for drivers/", fault)

    def test_folders_in_a_circle_at_any_depth(self):
        self.assert_circle({"control/x/", "control/y/"},
                           "control/x/deep/a.c control/y/b.h", "control/y/c.c control/x/d.h")
        self.assert_circle({"tools/x/p/", "tools/x/q/", "tools/x/r/"}, "tools/x/p/a.c tools/x/q/b.h",
                           "tools/x/q/c.c tools/x/r/d.h", "tools/x/r/e.c tools/x/p/f.h")

    def test_a_folder_and_its_subfolder_in_a_circle(self):
        self.assert_circle({"tools/*", "tools/x/"}, "tools/a.c tools/x/b.h", "tools/x/c.c tools/d.h")

    def test_modules_in_a_circle(self):
        self.assert_circle({"control/a", "control/b"}, "control/a.c control/b.h", "control/b.c control/a.h")

    def test_every_circle_is_named(self):
        self.assertEqual(len(faults_of("tools/a.c tools/b.h", "tools/b.c tools/a.h",
                                       "tools/c.c tools/d.h", "tools/d.c tools/c.h")), 2)

    def test_the_command_fails_and_names_each_line(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "tools").mkdir()
        (folder / "tools/a.c").write_text('\n#include "tools/b.h"\n')
        (folder / "tools/b.c").write_text('#include "tools/a.h"\n')

        def check(*files):
            return subprocess.run([sys.executable, ROOT / "tools/lint/includes.py", *files], cwd=folder,
                                  capture_output=True, text=True)
        self.assertEqual(check("tools/a.c").returncode, 0)
        result = check("tools/a.c", "tools/b.c")
        self.assertEqual(result.returncode, 1)
        self.assertIn("tools/a.c:2: includes tools/b.h", result.stderr)
        self.assertIn("tools/b.c:1: includes tools/a.h", result.stderr)
