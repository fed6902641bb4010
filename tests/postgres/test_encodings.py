"""Databases whose text is not UTF-8."""

from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink
from tests.postgres.partitioned import MINIMAL


class EncodingsTest(DatabaseTest):
    def use(self, encoding):
        self.database = self.new_database(f"ENCODING '{encoding}' TEMPLATE template0")
        self.sink = self.folder / encoding

    def test_text_and_names_are_converted(self):
        for encoding, word in {"LATIN1": "größe", "WIN1252": "€œ", "EUC_JP": "表能", "KOI8R": "ёж"}.items():
            self.use(encoding)
            self.database.query(f"""CREATE TYPE c AS ("{word}" text[]);
                CREATE TABLE "{word}" ("{word}" text PRIMARY KEY, v c);
                INSERT INTO "{word}" VALUES ('{word}', ROW(ARRAY['{word}']))""")
            self.catch_up("--table", f'"{word}"')
            self.database.query(f'INSERT INTO "{word}" SELECT "{word}" || 2, v FROM "{word}"')
            self.catch_up("--table", f'"{word}"')
            self.assertEqual([row.fields["after"] for row in self.check().of(word)],
                             [{word: key, "v": {word: [word]}} for key in (word, f"{word}2")])
            self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_bytes_that_are_not_utf8_are_read_as_latin1(self):
        self.use("SQL_ASCII")
        insert = r"""INSERT INTO t SELECT {}, v, ARRAY[v], to_json(v)
            FROM (VALUES (E'\xe9 \xc3\xa9 \xed\xa0')) given(v)"""
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, v text, l text[], j json)")
        self.database.query(insert.format(1))
        self.catch_up()
        self.database.query(insert.format(2))
        self.catch_up()
        text = "é é í\xa0"
        self.assertEqual([row.fields["after"] for row in Sink(self.sink).rows],
                         [{"id": key, "v": text, "l": [text], "j": text} for key in (1, 2)])

    def test_bytes_that_the_server_cannot_convert_get_stand_ins(self):
        flags = ("--with", "publication=é")
        for encoding, sound, strays in [("WIN1252", "€", [b"\x81", b"\x9d"]),
                                        ("EUC_JP", "表", [b"\xa9\xa1", b"\xa9\xa2"])]:
            self.use(encoding)
            insert = "INSERT INTO t SELECT %s || stray, %s FROM convert_from(%s, %s) stray"
            self.database.query("""CREATE TABLE t (v text, n int, id serial PRIMARY KEY);
                CREATE PUBLICATION "é" FOR TABLE t; ALTER TABLE t REPLICA IDENTITY FULL""")
            self.database.query(insert, [sound, 0, strays[0], encoding])
            self.assertIn(f"0x{strays[0].hex()}", self.catch_up(*flags).log)
            self.database.query(insert, [sound, 1, strays[1], encoding])
            # The second is read in a batch.
            for filler in ("", "SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal();" * 2):
                self.database.script(f"UPDATE t SET n = n + 2; {filler}")
                self.assertNotIn("trying again", self.catch_up(*flags).log)
            sink = Sink(self.sink)
            self.assertEqual(len(sink.rows), 6)
            self.assertIn("2 rows of 1 tables equal",
                          self.tidemark("verify", "--sink", self.sink, "--source", self.database.url).output)
            self.assertEqual({row["v"]: row["n"] for row in sink.tables()[None, "t"].keyed.values()},
                             {sound + "".join(chr(0x10ff00 + byte) for byte in stray): 4 + n
                              for n, stray in enumerate(strays)})

    def test_stand_ins_are_counted(self):
        self.use("WIN1252")
        self.database.query(r"CREATE TABLE t (v text PRIMARY KEY); INSERT INTO t VALUES (E'\x81')")
        self.database.query(r"""CREATE TABLE p (v text PRIMARY KEY) PARTITION BY LIST (v);
            CREATE TABLE part PARTITION OF p FOR VALUES IN (E'\x81')""")
        feed = self.start_feed(*FAST, *MINIMAL, "--control", self.folder / "control")
        self.wait_for_feed(feed)
        self.database.query(r"INSERT INTO t VALUES (E'\x81\x8d')")
        control = connect(self, feed, self.folder / "control")
        feed.wait_until(lambda: control.feed()["slowest_source"].get("gauges") == {"stand_ins": 3},
                        "all are counted")

    def test_an_encoding_without_a_conversion_is_refused(self):
        self.use("MULE_INTERNAL")
        self.databases.pop()  # the harness cannot connect to it either
        self.assertIn("another encoding", self.catch_up(status=1).log)
