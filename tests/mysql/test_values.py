"""A value is the same whether it was scanned or read from the binary log, in every format."""

import csv
import io
import socket
import threading
import zlib
from datetime import date, datetime, timezone
from decimal import Decimal

from tests.harness import lake
from tests.harness.sink import Sink, published_files
from tests.mysql.expected import Expected, json_tables
from tests.mysql.servers import MARIADB, ServerTest

LAX = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:30';"
WIDE = "9" * 35 + "." + "9" * 30
POINT = "0101000000000000000000f03f0000000000000040"
DECIMAL_20, INTERVAL = "decimal128(20, 0)", "struct<months: int32, days: int32, microseconds: int64>"
UTC = "timestamp[us, tz=UTC]"
MANY_LABELS = ",".join(f"'l{number}'" for number in range(300))
FULL_SET = ",".join(f"'m{number}'" for number in range(64))

# A column's type, what is written, its JSON, and its type in Parquet.
NUMBERS = [
    ("year", "2155", "2155", "int32"),
    ("year", "'0000'", "0", "int32"),
    ("tinyint unsigned", "255", "255", "int32"),
    ("tinyint", "-128", "-128", "int32"),
    ("bit(3)", "b'101'", "5", "int32"),
    ("smallint unsigned", "65535", "65535", "int32"),
    ("mediumint", "-8388608", "-8388608", "int32"),
    ("mediumint unsigned", "16777215", "16777215", "int32"),
    ("int unsigned", "4294967295", "4294967295", "int64"),
    ("int(8) zerofill", "42", "42", "int64"),
    ("bigint", "-9223372036854775808", "-9223372036854775808", "int64"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615", DECIMAL_20),
    ("boolean", "2", "2", "int32"),
    ("bit(64)", "18446744073709551615", "18446744073709551615", DECIMAL_20),
    ("decimal(30,10)", "-12345678901234567890.01", "-12345678901234567890.0100000000", "decimal128(30, 10)"),
    ("decimal(65,30)", WIDE, WIDE, "string"),
    ("decimal(9,9)", "-0.000000001", "-0.000000001", "decimal128(9, 9)"),
    ("decimal(6,2) zerofill", "0.5", "0.50", "decimal128(6, 2)"),
    ("float", "0.1", "0.1", "float"),
    ("float", "16777215", "16777215", "float"),
    ("float", "-3.402823466e38", "-3.4028235e38", "float"),
    ("float(7,2) zerofill", "1.1", "1.1", "float"),
    ("double", "2e0 / 3", "0.6666666666666666", "double"),
    ("double", "1e23", "1e23", "double"),
    ("float", "33554448", "33554450", "float"),
    ("double", "-5.157602489504847e-222", "-5.157602489504847e-222", "double"),
    ("double", "5e-324", "5e-324", "double"),
    ("float", "-1e-300", "0", "float"),
    ("double(10,3)", "1e3", "1000", "double"),
]
TIMES = [
    ("date", "'9999-12-31'", '"9999-12-31"', "date32[day]"),
    ("datetime(3)", "'2030-01-31 12:00:00.5'", '"2030-01-31T12:00:00.5"', "timestamp[us]"),
    ("datetime(6)", "'0001-01-01 00:00:10'", '"0001-01-01T00:00:10"', "timestamp[us]"),
    ("datetime", "'9999-12-31 23:59:59'", '"9999-12-31T23:59:59"', "timestamp[us]"),
    ("timestamp NULL", "'2030-01-31 17:30:00'", '"2030-01-31T12:00:00Z"', UTC),
    ("timestamp(5) NULL", "'2000-02-29 05:30:00.00001'", '"2000-02-29T00:00:00.00001Z"', UTC),
    ("time", "'-838:59:59'", '"-838:59:59"', INTERVAL),
    ("time(1)", "'-00:00:00.1'", '"-00:00:00.1"', INTERVAL),
    ("time(3)", "'12:00:00.5'", '"12:00:00.500"', INTERVAL),
    ("time(4)", "'-100:00:01.0001'", '"-100:00:01.0001"', INTERVAL),
    ("time(6)", "'-00:00:01'", '"-00:00:01.000000"', INTERVAL),
]
ZERO_DATES = [
    ("date", "'0000-00-00'", '"0000-00-00"', "date32[day]"),
    ("date", "'2030-00-15'", '"2030-00-15"', "date32[day]"),
    ("date", "'2030-02-31'", '"2030-02-31"', "date32[day]"),
    ("datetime", "0", '"0000-00-00 00:00:00"', "timestamp[us]"),
    ("datetime(2)", "'2030-01-00 12:00:00.5'", '"2030-01-00 12:00:00.5"', "timestamp[us]"),
    ("timestamp NULL", "0", '"0000-00-00 00:00:00"', UTC),
    ("timestamp(6) NULL", "0", '"0000-00-00 00:00:00"', UTC),
]
LABELS = [
    ("enum('red','green')", "'green'", '"green"', "string"),
    ("enum('red','green')", "'blue'", '""', "string"),
    ("enum('it''s','é') CHARSET latin1", "2", '"é"', "string"),
    (f"enum({MANY_LABELS})", "300", '"l299"', "string"),
    ("set('a','b','c')", "'c,a'", '"a,c"', "string"),
    ("set('a','b')", "''", '""', "string"),
    ("set('','é','b') CHARSET utf16", "7", '"é,b"', "string"),
    (f"set({FULL_SET})", "'m63,m0'", '"m0,m63"', "string"),
]
STRINGS = [
    ("geometry", "ST_GeomFromText('POINT(1 2)', 3857)", rf'"\\x110f0000{POINT}"', "binary"),
    ("varchar(9) CHARSET latin1", "'café €'", '"café €"', "string"),
    ("char(5)", "' a  '", '" a"', "string"),
    ("char(255) CHARSET utf8mb4", "'😀'", '"😀"', "string"),
    ("char(3) CHARSET utf32", "'😀 '", '"😀"', "string"),
    ("varchar(5)", "'a  '", '"a  "', "string"),
    ("text", r"'\t\n\r\0\\N\"'", r'"\t\n\r\u0000\\N\""', "string"),
    ("tinytext", "''", '""', "string"),
    ("mediumtext", "NULL", "null", "string"),
    ("varchar(5) CHARSET cp1250", "x'8180'", '"?€"', "string"),
    ("varchar(5) CHARSET cp932", "x'879081e0'", '"≒≒"', "string"),
    ("binary(4)", "x'6100'", r'"\\x61000000"', "binary"),
    ("binary(16)", "x'2020'", r'"\\x2020' + "00" * 14 + '"', "binary"),
    ("varbinary(300)", "x'00ff5c00'", r'"\\x00ff5c00"', "binary"),
    ("longblob", "''", r'"\\x"', "binary"),
    ("json", """'{"n": [1, null]}'""", '{"n": [1, null]}', "string"),
]
JSON_TIMES = [
    ("json", "JSON_ARRAY(DATE'2030-01-31', TIME'-23:02:03.5', TIMESTAMP'2030-01-31 12:00:00')",
     '["2030-01-31", "-23:02:03.500000", "2030-01-31 12:00:00.000000"]', "string"),
]
ONLY_MYSQL = [
    *JSON_TIMES,
    ("json", """'{"bb":1e0,"c":-1e15,"a":18446744073709551615,"":"\\\\u001f\\\\"é"}'""",
     r'{"": "\u001f\"é", "a": 18446744073709551615, "c": -1e15, "bb": 1.0}', "string"),
    ("json", "JSON_ARRAY(1.50, -0.001, -40000, TRUE, CAST(REPEAT('a', 58) AS BINARY))",
     '[1.50, -0.001, -40000, true, "base64:type15:' + "YWFh" * 19 + r'\nYQ=="]', "string"),
    ("json", "'null'", "null", "string"),
]
VECTOR = ("vector(3)", "TO_VECTOR('[0.1, -2, 1e20]')", "[0.1,-2,1e20]", "list<element: float>")
ONLY_MARIADB = [
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'", '"123e4567-e89b-12d3-a456-426614174000"',
     "extension<arrow.uuid>"),
    ("uuid", "'01890a5d-ac96-774b-bcce-b302099a8057'", '"01890a5d-ac96-774b-bcce-b302099a8057"',
     "extension<arrow.uuid>"),
    ("inet4", "'192.0.2.0'", '"192.0.2.0"', "string"),
    ("inet6", "'2001:db8:0:1:1:1:1:1'", '"2001:db8::1:1:1:1:1"', "string"),
    ("inet6", "'::ffff:192.0.2.1'", '"::ffff:192.0.2.1"', "string"),
    ("inet6", "'2001:db8::'", '"2001:db8::"', "string"),
    ("text COMPRESSED", "REPEAT('é', 200)", '"' + "é" * 200 + '"', "string"),
    ("varchar(255) COMPRESSED CHARSET latin1", "'é'", '"é"', "string"),
    ("blob COMPRESSED", "''", r'"\\x"', "binary"),
]


class Proxy:
    """Between a feed and its server. It lets `change` rewrite each Write_rows event, at the same length."""

    def __init__(self, server, change):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.serve, args=(server, change), daemon=True).start()

    def serve(self, server, change):
        while True:
            try:
                client = self.listener.accept()[0]
            except OSError:
                return
            upstream = socket.create_connection(("127.0.0.1", server.port))
            for ends in ((client, upstream, None), (upstream, client, change)):
                threading.Thread(target=self.forward, args=ends, daemon=True).start()

    @staticmethod
    def forward(source, target, change):
        with source, source.makefile("rb") as stream:
            try:
                while header := stream.read(4):
                    packet = bytearray(stream.read(int.from_bytes(header[:3], "little")))
                    length = int.from_bytes(packet[10:14], "little")
                    is_event = packet[:1] == b"\0" and length == len(packet) - 1
                    if change and is_event and len(packet) > 20 and packet[5] in (23, 30):
                        packet[1:] = change(packet[1:])
                    target.sendall(header + packet)
                target.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Values:
    def cases(self):
        return [*NUMBERS, *TIMES, *ZERO_DATES, *LABELS, *STRINGS]

    def scan_and_stream(self, cases, *flags):
        """Row 1 is scanned, and row 2 comes from the log."""
        columns = ", ".join(f"c{index} {case[0]}" for index, case in enumerate(cases))
        values = ", ".join(case[1] for case in cases)
        self.database.query(f"{LAX} CREATE TABLE thing (id int PRIMARY KEY, {columns})")
        for number in (1, 2):
            self.database.query(f"{LAX} INSERT INTO thing VALUES ({number}, {values})")
            self.catch_up(*flags)

    def assert_json(self, text, cases):
        """To the letter, so that 1.50 is not 1.5."""
        lines = [line for line in text.split("\n") if '"after":{' in line]
        self.assertEqual(len(lines), 2)
        for line in lines:
            for index, (kind, _, json, _) in enumerate(cases):
                found = line.partition(f'"c{index}":')[2].partition(f',"c{index + 1}":')[0]
                self.assertEqual(found.partition('},"key":')[0], json, kind)

    def check(self, cases):
        self.scan_and_stream(cases)
        self.assert_json("".join(path.read_text() for path in published_files(self.sink)), cases)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_unsigned_values_are_not_negative_and_numbers_have_every_digit(self):
        self.check(NUMBERS)

    def test_enum_set_and_timestamp_are_alike_in_scan_and_stream(self):
        self.check(LABELS + TIMES)

    def test_a_zero_timestamp_neither_stops_the_feed_nor_becomes_1970(self):
        self.check(ZERO_DATES)

    def test_strings_and_the_flavours_own_types(self):
        self.check(self.cases()[len(NUMBERS + TIMES + ZERO_DATES + LABELS):])

    def test_csv(self):
        cases = [NUMBERS[11], TIMES[4], TIMES[8], ZERO_DATES[3], LABELS[4], STRINGS[1], STRINGS[11]]
        columns = ", ".join(f"c{index} {case[0]}" for index, case in enumerate(cases))
        self.database.query(f"{LAX} CREATE TABLE thing ({columns}); "
                            f"INSERT INTO thing VALUES ({', '.join(case[1] for case in cases)})")
        self.start_feed("--with", "initial_scan=only", "--with", "format=csv").wait()
        text = self.tidemark("cat", self.sink, "--table", "thing").output
        self.assertEqual(list(csv.reader(io.StringIO(text))), [[
            "18446744073709551615", "2030-01-31 12:00:00+00", "12:00:00.500", "0000-00-00 00:00:00", "a,c",
            "café €", "\\x61000000"]])

    def test_parquet(self):
        self.scan_and_stream(self.cases(), "--with", "format=parquet")
        files = [path for path in published_files(self.sink) if path.suffix == ".parquet"]
        for path in files:
            types = lake.parquet_metadata(path)["types"]
            self.assertEqual([(case[0], types[f"c{index}"]) for index, case in enumerate(self.cases())],
                             [(case[0], case[3]) for case in self.cases()])
        rows = [row for row in lake.parquet_rows(*files) if row["__op__"] == "upsert"]
        Expected(self.database, "thing").compare_typed(rows, "Parquet")
        self.assert_json(self.tidemark("cat", self.sink).output, self.cases())

    def test_iceberg(self):
        self.scan_and_stream(self.cases(), "--with", "format=iceberg")
        for reader in lake.TABLE_READERS:
            Expected(self.database, "thing").compare_iceberg(self.sink, reader)
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def test_iceberg_keeps_apart_keys_that_are_no_dates(self):
        self.database.query(f"""{LAX} CREATE TABLE thing (day date, big bigint unsigned, span time(2),
            at timestamp NOT NULL DEFAULT 0, PRIMARY KEY (day, big, span));
            INSERT INTO thing (day, big, span) VALUES (0, ~0, -1), ('2030-02-31', ~0, -1),
            ('2030-03-03', ~0, -1), ('2030-00-00', ~0, -1)""")
        self.catch_up("--with", "format=iceberg")
        self.database.query(f"{LAX} DELETE FROM thing WHERE MONTH(day) = 2 OR YEAR(day) = 0; "
                            "UPDATE thing SET at = '2030-01-31 17:30:00' WHERE MONTH(day) = 3")
        self.catch_up("--with", "format=iceberg")
        rows = Expected(self.database, "thing").compare_iceberg(self.sink)
        self.assertCountEqual([(row["day"], row["big"], row["at"], row["__exact__"]) for row in rows], [
            (None, Decimal(2**64 - 1), None, {"day": "2030-00-00", "at": "0000-00-00 00:00:00"}),
            (date(2030, 3, 3), Decimal(2**64 - 1), datetime(2030, 1, 31, 12, tzinfo=timezone.utc), None)])

    def test_every_character_of_every_set(self):
        names = [name for name, *_ in self.database.query("SHOW CHARACTER SET")]
        letters = "".join(map(chr, [*range(0xd800), *range(0xe000, 0x10010), 0x10ffff]))
        self.database.query(f"CREATE TABLE thing (id int PRIMARY KEY, "
                            f"{', '.join(f'`{name}` mediumtext CHARSET {name}' for name in names)})")
        values = ", ".join(f"CONVERT(@letters USING {name})" for name in names)
        for number in (1, 2):
            self.database.query(f"{LAX} SET @letters = %s; INSERT INTO thing VALUES ({number}, {values})",
                                [letters])
            self.catch_up()
        Expected(self.database, "thing").compare_json(json_tables(self.sink))

    def test_keys_that_convert_to_one_text_stay_apart(self):
        keys = {"cp932": {"81e0": "≒", "8790": "≒\ufffd8790", "3f": "?", "8540": "?\ufffd8540"},
                "sjis": {"5c": "\\", "815f": "\\\ufffd815f"},
                "cp1250": {"613f": "a?", "6181": "a?\ufffd6181", "6183": "a?\ufffd6183", "e9": "é"}}
        if self.server.is_mariadb:  # which takes half of a surrogate pair for UTF-8
            keys["utf8mb4"] = {"c3adc2a0c280": "í\xa0\x80", "eda080": "í\xa0\x80\ufffdeda080"}

        def insert(number):
            for name, texts in keys.items():
                rows = ", ".join(f"({number}, x'{code}', x'{code}')" for code in texts)
                self.database.query(f"{LAX} INSERT INTO {name} VALUES {rows}")

        for name in keys:
            text = f"varchar(9) COLLATE {name}_bin"
            self.database.query(f"CREATE TABLE {name} (n int, k {text}, v {text}, PRIMARY KEY (n, k))")
        for number in (1, 2):
            insert(number)
            self.catch_up()
        self.database.query("UPDATE cp932 SET n = 3 WHERE n = 1; UPDATE cp932 SET n = 1 WHERE n = 3")
        self.catch_up()
        for name, texts in keys.items():
            self.assertCountEqual(Sink(self.sink).tables()[None, name].keyed.values(),
                                  [{"n": number, "k": text, "v": text.split("\ufffd")[0]}
                                   for number in (1, 2) for text in texts.values()])
        self.start("verify", "--sink", self.sink, "--source", self.database.url).wait()

    def test_generated_and_invisible_columns_and_those_that_indexes_add(self):
        index = "UNIQUE (t)" if self.server.is_mariadb else "KEY ((n + 1)), KEY ((CAST(j AS UNSIGNED ARRAY)))"
        self.database.query(f"""CREATE TABLE thing (id int PRIMARY KEY, n int, v int AS (n * 2) VIRTUAL,
            j json, s text AS (CONCAT(n, 'é')) STORED, t text,
            hidden int unsigned DEFAULT 4294967295 INVISIBLE, {index});
            INSERT INTO thing (id, n, j) VALUES (1, 1, '[1]'), (2, 2, '[2]')""")
        self.catch_up()
        self.database.query("INSERT INTO thing (id, n, j) VALUES (3, 3, '[3]'); "
                            "UPDATE thing SET t = id WHERE id > 1")
        self.catch_up()
        Expected(self.database, "thing").compare_json(json_tables(self.sink))

    def stop_at_rewritten_event(self, change, message):
        self.database.query("CREATE TABLE thing (id int PRIMARY KEY)")
        self.catch_up()
        self.database.query("INSERT INTO thing VALUES (1)")
        proxy = Proxy(self.server, change)
        self.addCleanup(proxy.close)
        url = self.database.url.replace(f":{self.server.port}/", f":{proxy.port}/") + "?ssl-mode=disabled"
        self.assertRegex(self.catch_up(url=url, status=1).log, message)
        self.assertEqual(Sink(self.sink).rows, [])
        self.catch_up()
        self.assertEqual([row.fields["after"] for row in Sink(self.sink).rows], [{"id": 1}])

    def test_a_bad_checksum_stops_the_feed_and_loses_nothing(self):
        self.stop_at_rewritten_event(lambda event: event[:-5] + b"\1" + event[-4:],
                                     r"the Write_rows\w* event .* of binlog\.\d+ has a bad checksum")

    def test_an_unknown_event_stops_the_feed_and_loses_nothing(self):
        def renumber(event):
            event[4] = 99
            return event[:-4] + zlib.crc32(event[:-4]).to_bytes(4, "little")
        self.stop_at_rewritten_event(renumber, r"the unknown event \(type 99\) .* could hold rows")


class MysqlValuesTest(Values, ServerTest):
    def cases(self):
        return [*super().cases(), *ONLY_MYSQL, *[VECTOR] * (self.flavour == ServerTest.flavour)]

    def test_times_inside_binary_json_are_read_rightly(self):
        self.check(JSON_TIMES)
        # MySQL 8.0 changes this one as it stores it, so the server has the last word.
        self.database.query("UPDATE thing SET c0 = JSON_ARRAY(TIME'-100:02:03.5', TIME'838:59:59')")
        self.catch_up()
        Expected(self.database, "thing").compare_json(json_tables(self.sink))

    def test_partial_json_in_compressed_transactions(self):
        self.database.query("""CREATE TABLE thing (id int PRIMARY KEY, whole json, doc json);
            INSERT INTO thing VALUES (1, '1', JSON_OBJECT('pad', REPEAT('p', 70000),
                                                          'list', JSON_ARRAY(1, 'two', 3), 'a b', 'x'))""")
        self.catch_up()
        documents = []
        for change in ["JSON_SET(doc, '$.list[1]', 2.50, '$.\"a b\"', DATE'2030-01-31')",
                       "JSON_SET(doc, '$.list[7]', NULL, '$.é', JSON_OBJECT(), '$.é.\"\\\\n\"', 1)",
                       "JSON_REMOVE(doc, '$.list[0]', '$.list[last]', '$.\"a b\"')",
                       "JSON_REPLACE(doc, '$.list[0][0]', 1e0, '$[0].list[last]', 'end')"]:
            documents.append(self.database.value(
                "SET binlog_row_value_options = PARTIAL_JSON, binlog_transaction_compression = ON; "
                f"UPDATE thing SET whole = JSON_ARRAY(whole), doc = {change}; SELECT doc FROM thing"))
        log = self.server.query("SHOW BINARY LOGS")[-1][0]
        kinds = [event[2] for event in self.server.query(f"SHOW BINLOG EVENTS IN '{log}'")][-24:]
        self.assertEqual((kinds.count("Transaction_payload"), kinds.count("Update_rows_partial")), (4, 4))
        self.catch_up()
        text = "".join(path.read_text() for path in published_files(self.sink))
        for document in documents:
            self.assertTrue(f'"doc":{document}}}' in text, document.replace("p" * 70000, ""))


class MariadbValuesTest(Values, ServerTest):
    flavour = MARIADB

    def cases(self):
        return [*super().cases(), *ONLY_MARIADB]

    def set_global(self, name, value):
        self.addCleanup(self.server.query, f"SET GLOBAL {name} = DEFAULT")
        self.server.query(f"SET GLOBAL {name} = {value}")

    def test_old_formats_of_times(self):
        self.set_global("mysql56_temporal_format", "OFF")
        self.check([*TIMES, *ZERO_DATES, ("year(2)", "1999", "1999", ""), ("year(2)", "'0000'", "0", "")])
        self.assertIn("mariadb-5.3", self.database.query("SHOW CREATE TABLE thing")[0][1])

    def test_compressed_events(self):
        self.set_global("log_bin_compress", "ON")
        self.check(self.cases())
        log = self.server.query("SHOW BINARY LOGS")[-1][0]
        self.assertIn("Write_rows_compressed_v1",
                      [event[2] for event in self.server.query(f"SHOW BINLOG EVENTS IN '{log}'")])

    def test_json_that_is_not_json_becomes_a_string(self):
        self.database.query("CREATE TABLE thing (id int PRIMARY KEY, doc json)")
        for number in (1, 2):
            self.database.query("SET check_constraint_checks = 0; "
                                f"INSERT INTO thing VALUES ({number}, '{{\"a')")
            self.catch_up()
        self.assertEqual([row.fields["after"]["doc"] for row in Sink(self.sink).rows], ['{"a'] * 2)
