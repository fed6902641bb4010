"""tidemark verify without a database: each planted violation is caught and named."""

import json
import os
import random
import tempfile
from pathlib import Path

from tests.harness.program import FAST, ProgramTest, spread_over
from tests.harness.sink import published_files, resolved_times
from tests.reader.samples import MadeSink, row, snapshot_of, stamp, truncate


def keyless(second, logical=2, before=None):
    return {"after": {"n": 1}, "before": before, "key": [], "updated": stamp(second, logical)}


def with_value(text):
    return b'{"after":{"id":1,"note":%s},"key":[1],"updated":"%s"}\n' % (text, stamp(1).encode())


class PlantedTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.renew()

    def renew(self):
        self.made = MadeSink(Path(tempfile.mkdtemp(dir=self.folder)))

    def accepts(self):
        process = self.tidemark("verify", "--sink", self.made.root)
        self.assertRegex(process.output, r"\Aok: [^\n]*\n\Z")
        self.assertEqual(process.log, "")
        self.renew()

    def refuses(self, *phrases):
        process = self.tidemark("verify", "--sink", self.made.root, status=1)
        for phrase in (*phrases, "has 1 violation of"):
            self.assertIn(phrase, process.log)
        self.assertEqual(process.output, "")
        self.renew()

    def test_what_the_guarantees_allow(self):
        self.made.data(row(1, 5), row(2, 1), row(1, 6, after=None), row(2, 1, source="eu"), row(9, 30))
        self.made.data(row(3, 7, moved_from=[2], after={"id": 3}, unchanged=["note"]))
        self.made.data(row(2, 7, 1, after=None), truncate(2, source="eu"))
        self.made.data(keyless(1), keyless(1), keyless(2, before={"n": 1}), topic="events")
        self.made.resolve(10)
        self.made.data(row(1, 11, after={"id": 1, "other": 1}), schema="2e")
        self.made.data(row(5, 12, moved_from=[3]))
        self.accepts()

    def test_a_doubled_row(self):
        first = self.made.data(row(1, 1), row(2, 1))
        second = self.made.data(row(2, 1))
        self.refuses(f"{second.name}:1: table orders, key [2] at {stamp(1)} appears twice", f"{first.name}:2")

    def test_a_key_is_the_same_however_it_is_spelled(self):
        line = '{"after":null,"key":%s,"updated":"' + stamp(1) + '"}\n'
        long = "1" * 400
        for same, other, is_equal in [
            ("[10]", "[ 1.00e1 ]", True), ("[0]", "[-0.0]", True), ("[0.05]", "[5E-2]", True),
            ('["é😀/"]', r'["\u00e9\ud83d\ude00\/"]', True), ('[{"a":1,"b":[]}]', '[{"b":[],"a":1}]', True),
            (f"[{long}1]", f"[{long}2]", False), ("[1]", '["1"]', False), ("[1]", "[-1]", False),
            ("[1,2]", "[2,1]", False), ("[[1],2]", "[[1,2]]", False), ("[[]]", "[{}]", False),
            (r'["a\u0000b"]', r'["a\u0000c"]', False), ('[{"a":1,"a":2}]', '[{"a":2,"a":1}]', False),
            ("[true]", "[1]", False), ("[10]", "[1]", False),
        ]:
            with self.subTest(same=same, other=other):
                self.made.data((line % same).encode(), (line % other).encode())
                self.refuses("appears twice") if is_equal else self.accepts()

    def test_a_key_out_of_order(self):
        self.made.data(row(1, 2), row(1, 1))
        self.refuses("key [1]", "out of order")
        self.made.data(row(1, 1, 4, source="eu"))
        self.made.data(row(1, 1, 2, source="eu"))
        self.refuses("table orders of source eu, key [1]", "out of order")

    def test_keyless_rows_doubled_or_out_of_order(self):
        self.made.data(keyless(2), keyless(1))
        self.refuses("key []", "out of order")
        self.made.data(keyless(1, 4), keyless(1, 4))
        self.refuses("appears twice")
        self.made.data(keyless(1, before={"n": 0}), keyless(1, before={"n": 0}))
        self.refuses("appears twice")

    def test_a_row_after_its_resolved(self):
        self.made.resolve(10)
        self.made.data(row(1, 10, 0))
        self.refuses("key [1]", "comes after a RESOLVED")

    def test_a_row_older_than_its_file(self):
        self.made.second = 10
        self.made.data(row(1, 9))
        self.refuses("older than its file's name")

    def test_the_order_around_a_truncate(self):
        self.made.data(truncate(5), row(1, 4))
        self.refuses("key [1]", "after a truncate")
        self.made.data(row(1, 6), truncate(5))
        self.refuses(f"truncate at {stamp(5)} comes after a row")
        self.made.data(truncate(5), truncate(5))
        self.refuses("after a truncate")

    def test_a_move_without_its_delete(self):
        for others in ([], [row(1, 4, 1, after=None)], [row(1, 5, 1)], [row(7, 5, 1, after=None)],
                       [row(1, 5, 1, after=None), row(3, 5, moved_from=[1])]):
            self.made.data(*others, row(2, 5, moved_from=[1]))
            self.made.resolve(10)
            self.refuses("key [1]", "moved_from", "no delete")

    def test_two_column_lists_under_one_schema(self):
        self.made.data(row(1, 1))
        self.made.data(row(2, 1, after={"id": 2}))
        self.refuses("key [2]", "other columns")

    def test_a_wrong_resolved(self):
        for contents in (json.dumps({"resolved": stamp(11, 0)}), "", '{"resolved":', "[]"):
            path = self.made.resolve(10)
            path.write_text(contents)
            self.refuses(path.name, "does not hold the time")
        self.made.resolve(10, 4)
        self.refuses("logical part")

    def test_wrong_names_and_folders(self):
        for old, new, phrase in [
            (".ndjson", ".json", "not a name"), ("-1-1-", "-1-2-", "not a name"),
            ("-1f.", "-1F.", "not a name"), ("orders", "a~1", "not a name"),
            ("orders", "or ders", "not a name"), ("orders", "a%2", "not a name"),
            ("/20300317", "/20301317", "not a name"), ("2030-03-17", "2030-03-18", "wrong folder"),
            ("17/", "17/23/", "wrong folder"), ("17/", "17/17/", "another partition_format"),
        ]:
            with self.subTest(new):
                self.made.data(row(2, 1))
                path = str(self.made.data(row(1, 1)).relative_to(self.made.root))
                self.assertIn(old, path)
                os.renames(self.made.root / path, self.made.root / path.replace(old, new))
                self.refuses(phrase)

    def test_invalid_rows(self):
        whole = with_value(b"1")
        for line in [
            b"\n", b"[]\n", whole[:-1], whole[:-3] + b"\n", whole[:-1] + whole, whole[:-1] + b"\0\n",
            *(with_value(text) for text in [
                b"NaN", b"01", b"1.", b"+1", b"1e", b"tru", b"[1,]", b'{"a"}', b'{"a":1,}',
                b'"\\x"', b'"\\u12"',
                b'"\t"', b'"\xff"', b'"\xc0\x80"', b'"\xed\xa0\x80"', b"[" * 100000, b'1,"id":2']),
            row(1, 1, gap=True),
            {"after": None, "key": [1]}, row(1, 1, updated="1.2"), row(1, 1, updated=5), row(1, 1, after=[]),
            {**row(1, 1), "key": None}, {**row(1, 1), "key": []}, row(1, 1, colour=1), row(1, 1, source=""),
            row(1, 1, unchanged=["note"]), row(1, 1, unchanged=[]), row(1, 1, after=None, moved_from=[2]),
            row(1, 1, moved_from=[1, 2]), row(1, 1, truncate=True), truncate(1, before=None),
            row(1, 1, truncate=False), row(1, 1, after={str(n): n for n in range(5000)}),
        ]:
            with self.subTest(str(line)[:80]):
                path = self.made.data(row(0, 1), line)
                self.refuses(f"{path.name}:2: not a valid row")
        self.refuses(f"{self.made.data().name}: the file is empty")

    def test_all_that_json_allows(self):
        for text in (b'"\\u0000\\ud800"', b'{"a":1,"a":2}', b"9" * 200000, b"1e99999999999999999999999",
                     b"[" * 100000 + b"]" * 100000):
            self.made.data(with_value(text))
            self.accepts()

    def test_many_violations_are_counted_and_not_all_shown(self):
        self.made.data(*[row(1, 1)] * 1001)
        log = self.tidemark("verify", "--sink", self.made.root, status=1).log
        self.assertIn("has 1000 violations", log)
        self.assertEqual(log.count("appears twice"), 20)

    def test_table_and_exclude_choose_what_is_read(self):
        self.made.data(row(1, 1), row(1, 1))
        self.made.data(row(1, 1), topic="other")
        verify = ("verify", "--sink", self.made.root)
        self.assertIn("1 rows in 1 files", self.tidemark(*verify, "--table", "other").output)
        self.assertIn("1 rows in 1 files", self.tidemark(*verify, "--exclude", "orders").output)
        self.tidemark(*verify, "--table", "orders", status=1)
        self.assertIn("no table typo", self.tidemark(*verify, "--table", "typo", status=1).log)

    def test_wrong_calls(self):
        sink = ("--sink", self.made.root)
        for flags in [(), ("--sink", "kafka://127.0.0.1:1"), (*sink, "--memory", "1"),
                      (*sink, "--table", "a b"), (*sink, "--source", "gen://?rows=1"),
                      (*sink, "--source", "nonsense")]:
            self.tidemark("verify", *flags, status=2)
        self.assertIn("holds no feed", self.tidemark("verify", *sink, status=1).log)
        self.assertIn("No such file", self.tidemark("verify", "--sink", self.sink, status=1).log)
        self.assertFalse(self.sink.exists())


class GeneratedTest(ProgramTest):
    def generate(self, recipe):
        return self.start("run", "--source", f"gen://?{recipe}", "--sink", self.sink, *FAST, *spread_over(2))

    def test_beside_a_running_feed(self):
        feed = self.generate("rows=100000000&tables=5&rate=3000")
        for count in range(1, 20, 3):
            feed.wait_until(lambda: len(resolved_times(self.sink)) >= count, "it has gone further")
            self.assertRegex(self.tidemark("verify", "--sink", self.sink).output, "^ok: ")
        feed.stop()

    def test_a_sort_in_several_passes_finds_every_double(self):
        self.generate("rows=60000&tables=3").wait()
        verify = ("verify", "--sink", self.sink, "--memory", "512KiB")
        scratch = self.folder / "scratch"
        environment = {**os.environ, "TMPDIR": str(scratch)}
        self.assertIn("set TMPDIR", self.tidemark(*verify, status=1, env=environment).log)
        scratch.mkdir()
        before = snapshot_of(self.sink)
        self.assertIn("ok: 60000 rows", self.tidemark(*verify, env=environment).output)
        self.assertEqual((snapshot_of(self.sink), list(scratch.iterdir())), (before, []))

        doubled = changed = 0
        for path in published_files(self.sink):
            if path.suffix == ".ndjson":
                lines = path.read_bytes().splitlines(keepends=True)
                last_of_key = list({str(json.loads(line)["key"]): line for line in lines}.values())
                copies = random.Random(1).sample(last_of_key, len(last_of_key) // 10)
                path.write_bytes(b"".join(lines + copies))
                doubled += len(copies)
                changed += bool(copies)
        self.assertGreater(doubled, 1000)
        self.assertIn(f"has {doubled + changed} violations", self.tidemark(*verify, status=1).log)
