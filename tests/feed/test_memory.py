"""Large transactions, rows and numbers of tables and sources, each within the default memory."""

import json
import re
import sys
import time

from tests.feed.generated import LONG, MEMORY_BUDGET, GeneratedTest, data_files, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, ProgramTest

ROW_SIZE = 60 << 20
# A process inherits its parent's peak, so a small parent of its own measures it.
MEASURE = ("import os, sys; child = os.spawnvp(os.P_NOWAIT, 'setpriv', sys.argv[1:]); "
           "_, status, usage = os.wait4(child, 0); "
           "print(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime); sys.exit(status != 0)")
SCALES = (1, 10) if LONG else (1,)


def sanitized():
    return b"__asan_init" in (BUILD / "tidemark").read_bytes()


def lines_of(sink):
    return (line for path in data_files(sink) for line in path.read_bytes().splitlines())


class MeasuredTest(ProgramTest):
    def within_budget(self, what, *arguments):
        began = time.monotonic()
        process = self.spawn(sys.executable, "-c", MEASURE, "setpriv", "--pdeathsig=KILL", BUILD / "tidemark",
                             *arguments)
        process.child.wait()
        peak, cpu_s = map(float, process.wait().output.split())
        elapsed_s = time.monotonic() - began
        print(f"\n{what}: peak {peak / 2**20:.0f} MiB, {cpu_s:.1f} s of CPU, {elapsed_s:.1f} s", flush=True)
        # ASan holds freed memory back, so its figure says nothing of the product's.
        if not sanitized():
            self.assertLess(peak, MEMORY_BUDGET)


class DatabaseMemoryTest(MeasuredTest, DatabaseTest):
    settings = {"max_locks_per_transaction": "512"}

    def catch_up_within_budget(self, what):
        self.within_budget(what, "run", "--source", self.database.url, "--sink", self.sink, "--until=now")

    def test_one_large_transaction(self):
        rows = 750_000 if LONG else 300_000
        self.database.query("CREATE TABLE wide (id int PRIMARY KEY, body text); "
                            "ALTER TABLE wide ALTER body SET STORAGE PLAIN")
        self.catch_up()
        self.database.query(f"INSERT INTO wide SELECT n, repeat('x', 2000) FROM generate_series(1, {rows}) n")
        self.catch_up_within_budget(f"a transaction of {rows // 500} MB")
        keys = [int(re.search(rb'"key":\[(\d+)', line)[1]) for line in lines_of(self.sink)]
        self.assertTrue(keys == list(range(1, rows + 1)))
        self.assertGreater(sum(path.stat().st_size for path in data_files(self.sink)), rows * 2000)

    def test_a_row_of_60_mib_scanned_and_streamed(self):
        piece = 'a "line"\tof é\\\n'
        insert = f"INSERT INTO large VALUES (%s, repeat(%s, {ROW_SIZE // len(piece.encode())}))"
        self.database.query("CREATE TABLE large (id int PRIMARY KEY, body text)")
        for key, what in ((1, "scanned"), (2, "streamed")):
            self.database.query(insert, [key, piece])
            self.catch_up_within_budget(f"a {what} row of 60 MiB")
        self.database.script("ALTER TABLE large REPLICA IDENTITY FULL; "
                             "UPDATE large SET body = body || '.' WHERE id = 2")
        self.catch_up_within_budget("an update with both rows of 60 MiB")
        body = piece * (ROW_SIZE // len(piece.encode()))
        rows = [json.loads(line)["after"] for line in lines_of(self.sink)]
        self.assertTrue([(row["id"], row["body"]) for row in rows] == [(1, body), (2, body), (2, body + ".")])

    def test_a_row_past_the_limit_stops_the_feed_and_is_not_lost(self):
        self.database.query("CREATE TABLE large (id int PRIMARY KEY, body text)")
        self.catch_up()
        self.database.query("INSERT INTO large VALUES (4711, repeat('x', 2000000))")
        line = failure_line(self.catch_up("--with=max_row_size=1MiB", status=1))
        for part in ("large", "4711", "max_row_size"):
            self.assertIn(part, line)
        self.catch_up()
        self.check()

    def test_many_tables(self):
        tables = 10_000 if LONG else 200
        self.database.script("".join(f"CREATE TABLE t{n} (id int PRIMARY KEY); INSERT INTO t{n} VALUES (1);"
                                     for n in range(tables)))
        self.catch_up_within_budget(f"{tables} tables scanned")
        self.database.script("".join(f"INSERT INTO t{n} VALUES (2);" for n in range(tables)))
        self.catch_up_within_budget(f"{tables} tables streamed")
        keys = sorted((path.name.split("-")[5], json.loads(line)["key"]) for path in data_files(self.sink)
                      for line in path.read_bytes().splitlines())
        self.assertTrue(keys == sorted((f"t{n}", [key]) for n in range(tables) for key in (1, 2)))


class GeneratedMemoryTest(MeasuredTest, GeneratedTest):
    def feed(self, rows, tables, sources, *options):
        sink = self.folder / f"{rows}-{tables}-{sources}"
        flags = [f"--source=s{n}=gen://?rows={rows // sources}&tables={tables}" for n in range(sources)]
        self.within_budget(f"{rows} rows, {tables} tables, {sources} sources", "run", *flags, *options,
                           "--sink", sink)
        self.assertEqual(sum(1 for _ in lines_of(sink)), rows)

    def test_rows(self):
        for scale in SCALES:
            self.feed(1_000_000 * scale, 1, 1)

    def test_tables(self):
        for scale in SCALES:
            self.feed(200_000 * scale, 1000 * scale, 1, "--with", "min_checkpoint_frequency=10m")

    def test_sources(self):
        for scale in SCALES:
            self.feed(400_000 * scale, 1, 10 * scale)
