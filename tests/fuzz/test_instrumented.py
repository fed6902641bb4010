"""A short pass of each fuzz target from a fixed seed, and the mailboxes under ThreadSanitizer."""

import os
import platform

from tests.fuzz.seeds import SEEDS, write_seeds
from tests.harness.program import BUILD, ProgramTest

RUNS = 10000


class InstrumentedTest(ProgramTest):
    def run_instrumented(self, name, *arguments, **popen):
        """clang 14's sanitizers cannot start under the address randomisation of newer kernels."""
        program = BUILD / "tests/fuzz" / name
        if not program.exists():
            self.skipTest("install clang and libclang-rt-dev, and configure the build again")
        return self.spawn("setarch", platform.machine(), "--addr-no-randomize", program, *arguments,
                          **popen).wait()

    def test_every_parser(self):
        write_seeds(self.folder)
        for target in SEEDS:
            with self.subTest(target):
                environment = {**os.environ, "TIDEMARK_FUZZ_TARGET": target}
                fuzzer = self.run_instrumented("fuzzer", "-seed=1", f"-runs={RUNS}", "-max_len=2048", target,
                                               cwd=self.folder, env=environment)
                self.assertIn(f"Done {RUNS} runs", fuzzer.log)

    def test_mailboxes_between_cores_have_no_race(self):
        self.assertIn("every letter came once", self.run_instrumented("mailbox_race").output)
