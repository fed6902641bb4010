"""`tidemark run` as a process: its calls, exit codes, signals, privileges and output."""

import os
import pty
import re
import shutil
import signal
from pathlib import Path

from tests.feed.generated import LOG_LINE, GeneratedTest, data_files, failure_line
from tests.harness.program import BUILD, FAST
from tests.harness.sink import Sink, resolved_times

ENDLESS = "rows=100000000&rate=1000"
WRONG_FLAGS = {
    "--with=nonsense=1": "nonsense",
    "--with=file_size=big": "16MiB",
    "--with=resolved=5": "unit",
    "--with=format=avro": "format",
    "--with=compression=lz4": "compression",
    "--until=soon": "--until",
    "--cores=0": "--cores",
    "--cores=65": "--cores",
    "--cores": "takes a value",
    "--rescan=yes": "takes no value",
    "--sink=twice": "given twice",
    "--source=gen://?rows=1": "a name each",
    "--fast": "--fast",
    "stray": "stray",
}
WRONG_SOURCES = {
    "gen://": "rows",
    "gen://?rows=-1": "whole number",
    "gen://?rows=1&tables=0": "tables",
    "gen://?rows=1&skew=nan": "skew",
    "gen://?rows=1&speed=2": "speed",
    "=gen://?rows=1": "name",
    "oracle://127.0.0.1/shop": "postgres://",
}


class CallTest(GeneratedTest):
    def test_help_goes_to_standard_output(self):
        for words, expected in [(["--help"], "drop"), (["help", "run"], "file_size=SIZE"),
                                (["run", "--sink", self.sink, "-h"], "--until"),
                                (["drop", "--help"], "--sink"), (["--version"], "tidemark ")]:
            process = self.tidemark(*words)
            self.assertIn(expected, process.output)
            self.assertEqual(process.log, "")
        self.assertIn("Usage:", self.tidemark(status=2).log)

    def test_both_programs_have_the_heap_of_mimalloc_or_of_a_sanitizer(self):
        for program in ("tidemark", "tidemark-relay"):
            self.assertRegex(self.spawn("ldd", BUILD / program).wait().output, "libmimalloc|libasan")

    def test_a_wrong_call_exits_2_with_one_line_and_makes_nothing(self):
        calls = [(self.run_arguments("rows=1", flag), cause) for flag, cause in WRONG_FLAGS.items()]
        calls += [(["run", "--sink", self.sink, "--source", url], cause)
                  for url, cause in WRONG_SOURCES.items()]
        calls += [(["run", "--sink", self.sink], "--source"), (["run", "--source=gen://?rows=1"], "--sink"),
                  (self.run_arguments("rows=1", sink="ftp://127.0.0.1/lake"), "folder"), (["walk"], "walk")]
        for words, cause in calls:
            with self.subTest(words):
                process = self.tidemark(*words, status=2)
                self.assertIn(cause, failure_line(process))
                self.assertEqual(process.output, "")
                self.assertFalse(self.sink.exists())

    def test_a_folder_with_another_feeds_files_is_refused(self):
        self.generate("rows=10")
        shutil.rmtree(self.sink / ".tidemark")
        self.assertIn("empty folder", failure_line(self.generate("rows=10", status=1)))
        self.assertEqual(len(Sink(self.sink).rows), 10)


class RunningTest(GeneratedTest):
    def start_endless(self, *flags, **popen):
        feed = self.start(*self.run_arguments(ENDLESS, *flags), **popen)
        feed.wait_until((self.sink / ".tidemark/checkpoint").exists, "it has a checkpoint")
        return feed

    def test_a_second_process_is_refused_and_the_first_goes_on(self):
        first = self.start_endless(*FAST)
        alias = self.folder / "alias"
        alias.symlink_to(self.sink)
        for command in ("run", "drop"):
            second = self.tidemark(command, "--source", f"gen://?{ENDLESS}", "--sink", alias, status=1)
            self.assertIn("in use by another tidemark process", failure_line(second))
        before = len(resolved_times(self.sink))
        first.wait_until(lambda: len(resolved_times(self.sink)) > before + 1, "it goes on")
        first.stop()
        self.check_rows(len(Sink(self.sink).rows))

    def test_a_stop_signal_commits_what_is_in_hand(self):
        for stop in (signal.SIGINT, signal.SIGTERM):
            self.sink = self.folder / stop.name
            feed = self.start_endless("--with=min_checkpoint_frequency=1h")
            in_hand = feed.wait_until(lambda: re.search(r"streaming, ([1-9][\d,]*)", feed.log), "rows come")
            self.assertEqual(data_files(self.sink), [])
            feed.child.send_signal(stop)
            feed.wait(0)
            added = len(Sink(self.sink).rows)
            self.check_rows(added)
            self.assertGreaterEqual(added, int(in_hand[1].replace(",", "")))
            self.assertIn(f"published {added:,} rows", feed.log)
            self.assertTrue(all(map(LOG_LINE.fullmatch, feed.log.splitlines())), feed.log)
            self.assertNotIn("\033", feed.log)

    def test_a_terminal_gets_one_live_line(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        os.set_blocking(screen, False)
        feed = self.start_endless(*FAST, stderr=terminal, env={**os.environ, "TERM": "xterm"})
        self.addCleanup(os.close, terminal)
        shown = bytearray()

        def count_shown(pattern):
            try:
                shown.extend(os.read(screen, 65536))
            except BlockingIOError:
                pass
            return len(re.findall(pattern, shown))
        live = rb"\r\033\[Kstreaming, [\d,]+ rows, [\d,]+ rows/s, lag \d"
        feed.wait_until(lambda: count_shown(live) >= 3, "the line is redrawn")
        self.assertNotIn(b"\n", shown[shown.index(b"streaming"):])
        feed.stop()
        feed.wait_until(lambda: count_shown(rb"\r\033\[K\S+ published [\d,]+ rows.*\r\n$"), "it sums up")


class UnprivilegedTest(GeneratedTest):
    def run_unprivileged(self, locked_bytes, recipe, *flags, status=0):
        program = Path(shutil.copy(BUILD / "tidemark", self.folder))
        self.folder.chmod(0o777)
        switch = ["--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
        return self.spawn("prlimit", f"--memlock={locked_bytes}", "setpriv", *switch, "--pdeathsig=KILL",
                          program, *self.run_arguments(recipe, *flags)).wait(status)

    def test_the_usual_8_mib_of_locked_memory_are_enough_for_io_uring(self):
        feed = self.run_unprivileged(8 << 20, "rows=40000", "--cores=4")
        self.check_rows(40000)
        self.assertNotIn("warning", feed.log)

    def test_no_locked_memory_at_all(self):
        self.run_unprivileged(0, "rows=10000")
        self.check_rows(10000)

    def test_a_sink_that_it_may_not_write(self):
        self.sink.mkdir(0o555)
        line = failure_line(self.run_unprivileged(8 << 20, "rows=1", status=1))
        self.assertIn(f"{self.sink}: Permission denied; give this user write access", line)
        self.assertEqual(data_files(self.sink), [])
