"""Databases whose text is not UTF-8."""

from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink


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

    def test_a_byte_that_the_server_cannot_convert(self):
        self.use("WIN1252")
        self.database.query("CREATE TABLE t (id int PRIMARY KEY, v text)")
        self.catch_up()
        self.database.query(r"INSERT INTO t VALUES (1, E'\x81')")
        self.assertRegex(self.catch_up(status=1).log, "public.t: .*0x81.*--rescan")
        self.database.query("UPDATE t SET v = 'mended'")
        self.catch_up("--rescan")
        self.assertEqual(self.check().rows[-1].fields["after"], {"id": 1, "v": "mended"})

    def test_an_encoding_without_a_conversion_is_refused(self):
        self.use("MULE_INTERNAL")
        self.databases.pop()  # the harness cannot connect to it either
        self.assertIn("another encoding", self.catch_up(status=1).log)
