"""A short pass of each fuzz target from a fixed seed, and the mailboxes under ThreadSanitizer."""

import os
import platform
import re

from tests.fuzz.seeds import SEEDS, write_seeds
from tests.harness.program import BUILD, ProgramTest

RUNS = 10000
# Far more than one run frees. With the default of 256, most of the time goes to touching new pages.
QUARANTINE = "quarantine_size_mb=16"


class InstrumentedTest(ProgramTest):
    def run_instrumented(self, name, *arguments, status=0, **popen):
        """clang 14's sanitizers cannot start under the address randomisation of newer kernels."""
        program = BUILD / "tests/fuzz" / name
        if not program.exists():
            self.skipTest("it is built only with clang and libclang-rt-dev, in a build without sanitizers")
        return self.spawn("setarch", platform.machine(), "--addr-no-randomize", program, *arguments,
                          **popen).wait(status)

    def test_every_parser(self):
        write_seeds(self.folder)
        for target in SEEDS:
            with self.subTest(target):
                environment = {**os.environ, "TIDEMARK_FUZZ_TARGET": target, "ASAN_OPTIONS": QUARANTINE}
                fuzzer = self.run_instrumented("fuzzer", "-seed=1", f"-runs={RUNS}", "-max_len=2048", target,
                                               cwd=self.folder, env=environment)
                self.assertIn(f"Done {RUNS} runs", fuzzer.log)

    def test_every_target_has_seeds(self):
        log = self.run_instrumented("fuzzer", status=2, cwd=self.folder).log
        self.assertCountEqual(re.search("one of:(.*)", log)[1].split(), filter(SEEDS.get, SEEDS))

    def test_mailboxes_between_cores_have_no_race(self):
        self.assertIn("every letter came once", self.run_instrumented("mailbox_race").output)
