"""Writes the small binary logs in tests/mysql/logs/, which the unit tests read and the fuzzer starts from.

Run it as `python3 -m tests.mysql.sample_logs`. Each file is what a server logged, without the magic number.
"""

from pathlib import Path

from tests.mysql.servers import MARIADB, MYSQL, Database, Server, run

FOLDER = Path(__file__).with_name("logs")
UUID = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
TABLES = """
    CREATE TABLE n (id int PRIMARY KEY, y year, u bigint unsigned, m mediumint, d decimal(30,10), f float,
                    r double, b bit(10));
    CREATE TABLE t (d date, t time(2), l datetime(3), z timestamp(6) NULL);
    CREATE TABLE s (g point, c char(3) CHARSET latin1, b binary(3), v varchar(300) CHARSET utf16, t text,
                    e enum('a','b'), s set('x','y'), PRIMARY KEY (t(4), c));
    CREATE TABLE j (id int PRIMARY KEY, j json)"""
NUMBERS = "INSERT INTO n VALUES (1, 2030, 18446744073709551615, -2, -1234567890123.45, 0.1, 1e300, 513)"
DOCUMENT = """INSERT INTO j VALUES (1, JSON_OBJECT('a', JSON_ARRAY(1, 70000, 1e0, NULL, 'x\\n', 1.50), 'pad',
    REPEAT('p', 200), 'at', TIME'-01:02:03.5', 'raw', x'01'))"""
SHARED = {
    "numbers": NUMBERS,
    "times": "INSERT INTO t VALUES ('2030-01-31', '-00:00:01.25', '2030-01-31 12:00:00.5', 0)",
    "strings": "INSERT INTO s VALUES (POINT(1, 2), 'é', 'a', '😀', 't', 'b', 'x,y')",
    "json": DOCUMENT,
    "xa": "XA START 'g', 'b', 7; DELETE FROM n; XA END 'g', 'b', 7; XA PREPARE 'g', 'b', 7; "
          "XA COMMIT 'g', 'b', 7",
    "minimal": "SET binlog_row_image = MINIMAL; UPDATE s SET e = 'a'",
    "statement": "SET NAMES latin1, sql_mode = ANSI_QUOTES, binlog_format = STATEMENT; DELETE FROM t",
}
SAMPLES = {
    MYSQL: {
        **SHARED,
        "partial": "SET binlog_row_value_options = PARTIAL_JSON; UPDATE j SET j = "
                   "JSON_REMOVE(JSON_SET(j, '$.a[last]', 2, '$.\"b c\"', TRUE), '$.raw', '$.a[0]')",
        "compressed": f"SET binlog_transaction_compression = ON; {NUMBERS}",
        "tagged": f"SET gtid_next = '{UUID}:blue:300'; DELETE FROM n",
        "vector": "CREATE TABLE v (v vector(2)); INSERT INTO v VALUES (TO_VECTOR('[1.5, -2]'))",
    },
    MARIADB: {
        **SHARED,
        "columns": "CREATE TABLE c (v varchar(255) COMPRESSED CHARSET latin1, t text COMPRESSED); "
                   "INSERT INTO c VALUES ('short', REPEAT('long', 50))",
        "compressed": "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10; "
                      f"SET gtid_domain_id = 3; {NUMBERS}; DROP TABLE IF EXISTS missing",
    },
}


def write_samples(server):
    database = Database(server, "shop")
    database.query(TABLES)
    for name, sql in SAMPLES[server.flavour].items():
        server.query("FLUSH LOGS")
        with database.connect() as connection:
            run(connection, f"SET sql_mode = ''; {sql}")
        log = server.data / server.query("SHOW BINARY LOGS")[-1][0]
        (FOLDER / f"{server.flavour}-{name}.binlog").write_bytes(log.read_bytes()[4:])


if __name__ == "__main__":
    for flavour in SAMPLES:
        server = Server(flavour)
        try:
            write_samples(server)
        finally:
            server.remove()
