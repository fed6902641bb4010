"""A source that is only a folder here and a line in the table, run end to end."""

import difflib
import urllib.request

from tests.harness.program import BUILD, FAST, ROOT, ProgramTest
from tests.harness.sink import Sink
from tools.ports import free_ports

TRIAL = BUILD / "tests/trial_source"


class LinesTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "lines"
        self.file.write_text("one\ntwo\n")
        self.flags = ("--source", f"lines://{self.file}", "--sink", self.sink)

    def start(self, *arguments, **popen):
        return self.spawn(TRIAL / "tidemark", *arguments, **popen)

    def catch_up(self, *flags, status=0):
        return self.tidemark("run", *self.flags, "--cores", "1", *FAST, "--until", "now", *flags,
                             status=status)

    def test_the_table_has_one_more_line(self):
        before, after = [(folder / "sources.c").read_text().splitlines()
                         for folder in (ROOT / "drivers/source/table", TRIAL)]
        self.assertEqual([line for line in difflib.ndiff(before, after) if line[0] != " "],
                         ["+ &lines_driver,"])

    def test_it_goes_on_from_its_token_and_takes_its_option(self):
        self.catch_up()
        self.catch_up()
        self.file.write_text("one\ntwo\nthree\n")
        self.catch_up("--with", "shout=off", "--with", "publication=p", "--with", "SHOUT")
        self.assertEqual([row.fields["after"] for row in Sink(self.sink).rows],
                         [{"number": n, "text": text} for n, text in enumerate(["one", "two", "THREE"], 1)])
        self.tidemark("verify", "--sink", self.sink)

    def test_its_gauge_is_a_metric(self):
        port = free_ports(1)
        feed = self.start("run", *self.flags, "--cores", "1", *FAST, "--http", port)

        def gauges():
            try:
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as answer:
                    return [line for line in answer.read().decode().splitlines() if "bytes_read" in line]
            except OSError:
                return []
        for text in ["one\ntwo\n", "one\ntwo\nthree\n"]:
            with self.file.open("r+") as file:
                file.write(text)
            feed.wait_until(lambda: any(line.startswith("tidemark_source_gauge{") and
                                        line.endswith(f" {len(text)}") for line in gauges()), "it is shown")
        feed.stop()

    def test_help_and_errors_know_it(self):
        self.assertRegex(self.tidemark("run", "--help").output,
                         r"(?s)gen:// or lines://; once.*shout=on\|off  \(default off\)")
        self.assertIn("gen:// or lines://, as in", self.catch_up("--source", "x=what://", status=2).log)
        self.assertIn('shout cannot be "loud"', self.catch_up("--with", "shout=loud", status=2).log)
        self.assertIn("only a PostgreSQL or MySQL source", self.tidemark("verify", *self.flags, status=2).log)
        doctor = self.start("doctor", "--source", f"lines://{self.folder}/absent").wait(1)
        self.assertIn("cannot read the lines", doctor.output)
