"""envelope=bare, row and key_only"""

import json

from tests.feed.generated import GeneratedTest, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import contents_of, decode, wrapped
from tests.reader.samples import SCHEMA, churn
from tests.sinks.readers import files_of

ODD = """
    CREATE TABLE odd (key int PRIMARY KEY, __crdb__ text, __crdb___ text, topic text, after text);
    ALTER TABLE odd ALTER after SET STORAGE EXTERNAL;
    INSERT INTO odd VALUES (1, 'a', 'b', 'c', repeat('d', 9000));
    CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (NULL)"""
CHANGES = "UPDATE odd SET topic = 'e'; DELETE FROM odd; DELETE FROM bag; TRUNCATE odd;"
PARTIAL = {"key": 1, "__crdb___": "a", "__crdb____": "b", "topic": "e"}
WHOLE = {**PARTIAL, "topic": "c", "after": "d" * 9000}


def without_times(value):
    if not isinstance(value, dict):
        return value
    return {name: without_times(item) for name, item in value.items() if name != "updated"}


class EnvelopeTest(DatabaseTest):
    def test_bare_files_replay_to_the_database(self):
        self.database.script(f"{SCHEMA}; {ODD}")
        self.catch_up("--with=envelope=bare")
        self.database.script(churn(1, 80) + "UPDATE odd SET key = 2; DELETE FROM bag;")
        self.catch_up("--with=envelope=bare", "--with=compression=gzip")
        fields = {name for row in self.check().rows for name in row.fields}
        self.assertLessEqual({"unchanged", "moved_from", "before"}, fields)
        self.assertEqual(without_times(decode(contents_of(files_of(self.sink, "odd")[0]).decode())),
                         {**WHOLE, "__crdb__": {"key": [1]}})
        self.database.script("TRUNCATE orders")
        self.catch_up("--with=envelope=bare")
        verify = ("verify", "--sink", self.sink, "--source", self.database.url)
        self.tidemark(*verify)
        self.database.query("UPDATE odd SET __crdb__ = 'z'")
        self.assertIn("differs in __crdb__\n", self.tidemark(*verify, status=1).log)

    def printed(self, envelope):
        """The lines of each table on standard output."""
        self.database.script(ODD)
        feed = self.start("run", "--source", f"eu={self.database.url}", "--sink", "-", *FAST,
                          f"--with=envelope={envelope}")
        feed.wait_until(lambda: '{"__crdb__":{"resolved":' in feed.output, "the scan is out")
        self.database.script(CHANGES)
        feed.wait_until(lambda: '"truncate"' in feed.output, "the changes are out")
        tables = {"odd": [], "bag": [], None: []}
        for line in map(decode, feed.stop().output.splitlines()):
            tables[line.get("__crdb__", line).get("topic")].append(without_times(line))
        return tables["odd"], tables["bag"]

    def test_bare_on_standard_output(self):
        odd, _ = self.printed("bare")
        common = {"topic": "odd", "source": "eu", "key": [1]}
        self.assertEqual(odd, [{**WHOLE, "__crdb__": common},
                               {**PARTIAL, "__crdb__": {**common, "unchanged": ["after"]}},
                               {"__crdb__": {**common, "after": None}},
                               {"__crdb__": {**common, "after": None, "key": None, "truncate": True}}])

    def test_row_on_standard_output(self):
        odd, bag = self.printed("row")
        self.assertEqual([(line["key"], line["source"]) for line in odd], [([1], "eu")] * 3 + [(None, "eu")])
        self.assertEqual([line["value"] for line in odd], [
            WHOLE, {**PARTIAL, "__crdb__": {"unchanged": ["after"], "key": [1], "source": "eu"}}, None,
            {"__crdb__": {"after": None, "key": None, "truncate": True, "source": "eu"}}])
        self.assertEqual(bag[1]["value"],
                         {"__crdb__": {"after": None, "before": {"n": None}, "key": [], "source": "eu"}})

    def test_key_only_on_standard_output(self):
        odd, bag = self.printed("key_only")
        self.assertEqual(odd[:3], [{"topic": "odd", "key": [1], "source": "eu"}] * 3)
        self.assertTrue(odd[3]["value"]["__crdb__"]["truncate"])
        self.assertEqual([line["value"]["__crdb__"]["before"] for line in bag], [None, {"n": None}])


class GeneratedEnvelopeTest(GeneratedTest):
    def test_a_folder_keeps_its_envelope(self):
        self.generate("rows=1", "--with=envelope=bare")
        self.assertIn("envelope=bare", failure_line(self.generate("rows=1", status=1)))
        self.generate("rows=1", sink=self.folder / "other")
        self.assertIn("envelope=wrapped", failure_line(
            self.generate("rows=1", "--with=envelope=bare", sink=self.folder / "other", status=1)))

    def test_verify_finds_a_row_that_is_not_rightly_bare(self):
        self.generate("rows=1", "--with=envelope=bare")
        path, = files_of(self.sink)
        line = path.read_text()
        for text, fault in ((line.replace('{"key"', '{"after":null,"key"'), "no delete"),
                            (line.replace('{"id"', '{"__crdb__":{},"id"'), "twice"),
                            (line.replace('"key":[1],', ""), "lacks"),
                            (line + json.dumps(wrapped(json.loads(line))) + "\n", "after bare ones")):
            path.write_text(text)
            self.assertIn(fault, self.tidemark("verify", "--sink", self.sink, status=1).log)

    def test_envelopes_that_would_lose_something_are_refused(self):
        for envelope in ("--with=envelope=row", "--with=envelope=key_only"):
            self.assertIn("Kafka", failure_line(self.generate("rows=1", envelope, status=2)))
            self.assertIn("diff", failure_line(self.generate("rows=1", envelope, "--with=diff", sink="-",
                                                             status=2)))

    def test_tail_reads_a_compressed_bare_folder_whose_envelope_cannot_be_altered(self):
        control = ("--control", self.folder / "control")
        feed = self.start(*self.run_arguments("rows=100000&rate=100", *FAST, *control, "--with=envelope=bare",
                                              "--with=compression=zstd"))
        feed.wait_until(lambda: files_of(self.sink), "it has published")
        tail = self.start("feed", "tail", "default", *control)
        tail.wait_until(lambda: '"key"' in tail.output, "a row is out")
        row = next(decode(line) for line in tail.stop().output.splitlines() if '"key"' in line)
        self.assertEqual((row["__crdb__"]["topic"], row["__crdb__"]["key"]), ("orders", [row["id"]]))
        self.tidemark("feed", "pause", "default", *control)
        alter = ("feed", "alter", "default", *control, "--with")
        self.assertIn("fixed", self.tidemark(*alter, "envelope=wrapped", status=1).log)
        self.tidemark(*alter, "compression=gzip")
        self.tidemark("feed", "resume", "default", *control)
        feed.wait_until(lambda: files_of(self.sink)[-1].suffix == ".gz", "it has published again")
        feed.stop()
        self.tidemark("verify", "--sink", self.sink)
