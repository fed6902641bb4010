"""Runs the simulator: many seeds, each of them exactly repeatable."""
import os
import subprocess
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("TIDEMARK_BUILD", "build"))
SIMULATOR = BUILD / "tests" / "simulation" / "simulator"


def simulate(*flags):
    return subprocess.run([SIMULATOR, *map(str, flags)], capture_output=True, text=True, timeout=850)


class Seeds(unittest.TestCase):
    def summary(self, *flags):
        result = simulate(*flags)
        self.assertEqual(result.returncode, 0, result.stderr)
        verdict, *counts = result.stdout.splitlines()[-1].split()
        self.assertEqual(verdict, "clean:")
        return {name: int(value) for name, value in (count.split("=") for count in counts)}

    def test_two_thousand_seeds_are_clean_and_reach_every_fault(self):
        summary = self.summary("--seeds", 2000)
        self.assertEqual(summary["seeds"], 2000)
        self.assertEqual([name for name, count in summary.items() if count == 0], [])

    def test_a_seed_replays_exactly(self):
        for seed in (1, 2, 3):
            story = simulate("--seed", seed, "--verbose").stdout
            self.assertIn("published", story)
            self.assertEqual(story, simulate("--seed", seed, "--verbose").stdout)
            self.assertEqual(story.splitlines()[-1], simulate("--seed", seed).stdout.strip())

    def test_a_seed_does_not_depend_on_those_before_it(self):
        alone = [self.summary("--seed", seed)["digest"] for seed in range(101, 141)]
        self.assertEqual(len(set(alone)), len(alone))
        self.assertEqual(self.summary("--first", 101, "--seeds", 40)["digest"], sum(alone) % 2**64)

    def test_clusters_alone_are_the_multiples_of_three(self):
        alone = [self.summary("--seed", seed) for seed in (12, 15, 18)]
        self.assertEqual([seed for seed in range(10, 19)
                          if "puts cluster/leases/" in simulate("--seed", seed, "--verbose").stdout],
                         [12, 15, 18])
        self.assertEqual(self.summary("--cluster", "--first", 10, "--seeds", 3)["digest"],
                         sum(summary["digest"] for summary in alone) % 2**64)

    def test_seconds_end_a_run_that_has_no_count(self):
        self.assertGreater(self.summary("--seconds", 1)["seeds"], 0)

    def test_a_wrong_call_is_refused(self):
        for flags in (["--seeds", "0"], ["--seed", "x"], ["--fast"], ["7"]):
            result = simulate(*flags)
            self.assertEqual(result.returncode, 2)
            self.assertIn("usage:", result.stderr)
