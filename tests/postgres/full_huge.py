"""Changes that are small in the log, and too large for the server once they are decoded."""

from tests.harness.database import DatabaseTest
from tests.harness.sink import published_files


class HugeTest(DatabaseTest):
    def test_a_value_whose_text_is_over_a_gigabyte(self):
        self.database.query("""CREATE TABLE t (id int PRIMARY KEY);
            CREATE TABLE blobs (id int PRIMARY KEY, v bytea COMPRESSION lz4)""")
        self.catch_up()
        self.database.script("""
            INSERT INTO blobs VALUES (1, convert_to(repeat(repeat('x', 1048576), 520), 'UTF8'));
            INSERT INTO t VALUES (1)""")
        self.assertRegex(self.catch_up().log.partition("it ends without")[2],
                         "table public.blobs .*invalid memory alloc request size.*--exclude")
        self.assertEqual(self.check(["t"]).of("t")[-1].fields["key"], [1])

    def test_a_batch_that_fails_with_a_gigabyte_to_clean_up(self):
        """The server reports the failure well before it lets go of the slot."""
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, v text)")
        self.catch_up()
        self.database.query("INSERT INTO t SELECT id, repeat(md5(id::text), 2500) "
                            "FROM generate_series(1, 15000) id")
        self.database.script("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal();" * 2)
        self.assertNotIn("trying again", self.catch_up().log)
        self.assertEqual(self.cluster.log.read_text().count("exceeds temp_file_limit"), 1)
        files = [self.sink / path for path in published_files(self.sink) if str(path).endswith(".ndjson")]
        self.assertEqual(sum(path.read_bytes().count(b"\n") for path in files), 15000)
