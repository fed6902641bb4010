"""A sink that is one folder, this one, and one line in the table of sinks."""

import json
from collections import namedtuple

from tests.dashboards.watched import ENDLESS, Site
from tests.harness.program import BUILD, FAST, ROOT, ProgramTest
from tests.harness.sink import parse_time, published_files

TRIAL = BUILD / "tests/trial_sink"
Entry = namedtuple("Entry", "path topic schema count oldest newest lines")


class TrialSinkTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.journal = self.folder / "journal"
        self.journal.touch()
        self.state = self.folder / "state"

    def start(self, *arguments, **popen):
        return self.spawn(TRIAL / "tidemark", *arguments, **popen)

    def feed(self, source, *flags, command="run"):
        return self.start(command, "--source", source, "--sink", f"journal://{self.journal}",
                          "--state", self.state, *flags)

    def data_entries(self, tag="#"):
        entries = []
        for line in self.journal.read_text().splitlines():
            if line.startswith(f"{tag} "):
                _, path, topic, schema, *numbers = line.split()
                entries.append(Entry(path, topic, int(schema, 16), *map(int, numbers), []))
            else:
                entries[-1].lines.append(json.loads(line))
        self.assertEqual([entry.path for entry in entries], sorted({entry.path for entry in entries}))
        self.assertTrue(entries[-1].path.endswith(".RESOLVED"))
        return [entry for entry in entries if entry.topic != "-"]

    def check_named(self, entry):
        topic, schema = entry.path.removesuffix(".ndjson").split("-")[-2:]
        self.assertEqual((entry.topic, entry.schema), (topic, int(schema, 16)))

    def test_the_table_has_one_more_line(self):
        table = (ROOT / "control/sinks/sink_table.c").read_text().splitlines()
        copy = (TRIAL / "sink_table.c").read_text().splitlines()
        copy.remove("    SINK(journal_sink) \\")
        self.assertEqual(copy, table)

    def test_a_commit_tells_it_of_each_file(self):
        self.feed("gen://?rows=5000", "--until", "now", "--with", "file_size=64KiB",
                  "--with", "journal_tag=file").wait()
        entries = self.data_entries("file")
        self.assertGreater(len(entries), 1)
        self.assertEqual(sorted(row["after"]["id"] for entry in entries for row in entry.lines),
                         list(range(1, 5001)))
        for entry in entries:
            self.check_named(entry)
            self.assertEqual(entry.count, len(entry.lines))
            walls = [parse_time(row["updated"])[0] for row in entry.lines]
            self.assertTrue(0 < entry.oldest <= min(walls) <= max(walls) <= entry.newest, entry[:6])
        self.assertEqual(published_files(self.state), [])

    def test_after_a_restart_the_spool_gives_the_list(self):
        self.feed(ENDLESS, "--until", "now").wait()
        self.journal.unlink()
        feed = self.feed(ENDLESS, *FAST)

        def has_rows_and_resolved():
            suffixes = [path.suffix for path in published_files(self.state)]
            return ".ndjson" in suffixes and suffixes[-1] == ".RESOLVED"
        feed.wait_until(has_rows_and_resolved, "rows are spooled")
        feed.kill()
        left = {path.name for path in published_files(self.state) if path.suffix == ".ndjson"}
        self.journal.touch()
        self.feed(ENDLESS, "--until", "now").wait()
        entries = [entry for entry in self.data_entries() if entry.path.split("/")[-1] in left]
        self.assertEqual(len(entries), len(left))
        for entry in entries:
            self.check_named(entry)
            self.assertEqual((entry.count, entry.oldest, entry.newest), (0, 0, 0))

    def test_it_brings_its_metric(self):
        site = Site()
        feed = self.feed(ENDLESS, *FAST, "--http", site.port)
        feed.wait_until(lambda: site.request("/readyz")[0] == 200, "it is ready")
        feed.wait_until(lambda: site.total("journal_rows_total", feed="default") > 0, "rows are counted")
        counted = site.total("journal_rows_total")
        feed.stop()
        self.assertLessEqual(counted, sum(len(entry.lines) for entry in self.data_entries()))

    def test_help_and_errors_come_from_its_entry(self):
        text = self.tidemark("run", "--help").output
        for words in ("s3://BUCKET/PREFIX, kafka://BROKERS or journal:///FILE", "journal_tag",
                      "S3, Kafka, Journal or standard output", "with S3, Kafka, Journal or --sink -",
                      "row and key_only are for Kafka and standard output"):
            self.assertIn(words, text)
        self.assertIn("a bucket's, a topic's or a journal's files",
                      self.tidemark("doctor", "--sink", "journal:///file", status=2).log)
        for flags, words in ((("--sink", "journal://host/file"), "a journal is journal:///FILE"),
                             (("--sink", "journal:///file"), "an S3, a Kafka or a Journal sink needs"),
                             (("--sink", "journal:file"), "kafka://BROKERS or journal:///FILE"),
                             (("--sink", self.sink, "--with", "journal_tag=x"), "there is no option")):
            self.assertIn(words, self.tidemark("run", "--source", ENDLESS, *flags, status=2).log)
