"""compression=gzip and compression=zstd"""

import subprocess
import zlib

from tests.feed.generated import GeneratedTest, failure_line, timeless
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, spread_over
from tests.harness.sink import contents_of, database_contents, decode, frozen, published_files
from tests.reader.samples import SCHEMA, churn
from tests.sinks.readers import duckdb, files_of

SUFFIXES = {"gzip": ".gz", "zstd": ".zst"}


class GeneratedCompressionTest(GeneratedTest):
    def each_compression(self):
        for compression in SUFFIXES:
            self.sink = self.folder / compression
            yield compression

    def test_a_file_of_many_blocks_has_the_same_rows_for_every_reader(self):
        rows, sizes = 24000, ("--with", "file_size=4MiB")
        self.generate(f"rows={rows}", *sizes)
        plain = timeless(self.check_rows(rows).rows)
        for compression in self.each_compression():
            self.generate(f"rows={rows}", *sizes, "--with", f"compression={compression}")
            self.assertTrue(timeless(self.check_rows(rows).rows) == plain)
            files = files_of(self.sink)
            self.assertEqual({"".join(path.suffixes) for path in files}, {".ndjson" + SUFFIXES[compression]})
            text = subprocess.run([compression, "-dc", *files], stdout=subprocess.PIPE, check=True).stdout
            self.assertLess(sum(path.stat().st_size for path in files), len(text) / 3)
            self.assertLess(max(len(contents_of(path)) for path in files), (4 << 20) + 1000)
            if compression == "gzip":
                first_members = [zlib.decompressobj(31).decompress(path.read_bytes()) for path in files]
                self.assertTrue(b"".join(first_members) == text, "a file has several members")
            self.assertTrue(self.tidemark("cat", self.sink).output == text.decode())
            self.assertIn(f"ok: {rows} rows", self.tidemark("verify", "--sink", self.sink).output)
            self.assertEqual(duckdb(f"SELECT count(*) n, sum(after.id)::INT total "
                                    f"FROM read_ndjson('{self.sink}/*/*.ndjson.*')"),
                             [{"n": rows, "total": rows * (rows + 1) // 2}])

    def test_each_run_may_compress_in_another_way(self):
        recipe = "rows=6000&rate=1000&tables=3"
        for compression, suffix in {**SUFFIXES, "none": ".ndjson"}.items():
            feed = self.start(*self.run_arguments(recipe, *FAST, "--with", f"compression={compression}"))
            feed.wait_until(lambda: any(path.suffix == suffix for path in published_files(self.sink)),
                            "it has published")
            if compression == "none":
                feed.wait()
            else:
                feed.discard()
        self.check_rows(6000)
        self.tidemark("verify", "--sink", self.sink)

    def test_a_damaged_file_is_named_and_never_taken_for_whole(self):
        for compression in self.each_compression():
            self.generate("rows=100", "--with", f"compression={compression}")
            path, = files_of(self.sink)
            data = path.read_bytes()
            checksum = len(data) - (8 if compression == "gzip" else 4)
            flipped = data[:checksum] + bytes([data[checksum] ^ 1]) + data[checksum + 1:]
            for damaged in (b"", data[:-1], data[:len(data) // 2], flipped, data + b"x", data + data[:20],
                            b"no frame at all, but long enough to be one"):
                path.write_bytes(damaged)
                for command in (("cat",), ("verify", "--sink")):
                    log = self.tidemark(*command, self.sink, status=1).log
                    self.assertIn(f"cannot decompress {path}", log)

    def test_standard_output_is_not_compressed(self):
        self.assertIn("pipe", failure_line(self.generate("rows=1", "--with=compression=gzip", sink="-",
                                                         status=2)))


class DatabaseCompressionTest(DatabaseTest):
    def test_changes_replay_to_the_database(self):
        self.database.script(SCHEMA)
        for seed, compression in enumerate(SUFFIXES):
            self.catch_up("--with", f"compression={compression}")
            self.database.script(churn(seed, 60))
            self.catch_up("--with", f"compression={compression}", *spread_over(2))
        rows = len(self.check().rows)
        self.assertEqual({path.suffix for path in files_of(self.sink)}, set(SUFFIXES.values()))
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
        self.assertEqual(duckdb(f"SELECT count(*) n FROM read_ndjson_objects('{self.sink}/**/*.ndjson*')"),
                         [{"n": rows}])

    def test_duckdb_reads_an_export_back_to_the_rows(self):
        self.database.query("""
            CREATE TABLE notes (id int PRIMARY KEY, body text, tags text[]);
            INSERT INTO notes SELECT n, nullif(repeat(md5(n::text) || 'é"', n % 9), ''), ARRAY[n::text]
                FROM generate_series(1, 3000) n;
            INSERT INTO notes SELECT 0, string_agg(md5(n::text), '') FROM generate_series(1, 90000) n""")
        expected = set(database_contents(self.database.url)["notes"])
        for compression in SUFFIXES:
            self.sink = self.folder / compression
            self.start_feed("--with=initial_scan=only", f"--with=compression={compression}").wait()
            found = duckdb(f"SELECT after.* FROM read_ndjson('{self.sink}/*/*.ndjson.*')")
            self.assertTrue(len(found) == len(expected) and set(map(frozen, found)) == expected, compression)

    def test_a_long_topic_leaves_room_for_the_suffix(self):
        name = "-" * 60
        self.database.query(f'CREATE TABLE "{name}" (id int PRIMARY KEY); INSERT INTO "{name}" VALUES (1)')
        self.catch_up("--with=compression=zstd")
        self.assertEqual(decode(self.tidemark("cat", self.sink, "--table", f'"{name}"').output)["key"], [1])
