"""Random changes and DDL over every type. Values are SQL, and the server has the last word on them."""

import json
import struct
import uuid
from collections import namedtuple

import pymysql
from pymysql.converters import escape_string

from tests.mysql.servers import MYSQL, run

Type = namedtuple("Type", "sql value")

LETTERS = "ab \t\n\\\"',{}\0\x7féß€ж中あ😀"
CHARSETS = ["utf8mb4", "utf8mb3", "latin1", "cp1251", "sjis", "utf16", "utf32", "ucs2", "ascii"]
TEXTS = ["char(5)", "char(100)", "varchar(20)", "varchar(300)", "tinytext", "text", "longtext"]
LABELS = ["a", "it's", "é", "x y", "7", "back\\slash", *"bcdefgh"]
INTEGERS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
SHAPES = ["POINT(1.5 -2)", "LINESTRING(0 0, 1e-9 1)",
          "GEOMETRYCOLLECTION(POINT(0 0), POLYGON((0 0, 1 0, 0 1, 0 0)))"]
PATHS = ["$.a", "$.bb", '$."c d"', "$.a[0]", "$.a[last]", "$.a[5]", "$.a.a", "$[0]", "$[1].a", "$.é"]
# A duplicate key, and a value that the new type cannot take.
EXPECTED_ERRORS = (1062, 1292, 1366, 1367, 1416, 3140, 4025)


def quoted(text):
    return f"'{escape_string(text)}'"


class Types:
    def __init__(self, random, flavour, is_mariadb):
        self.random = random
        self.is_mariadb = is_mariadb
        self.makers = [self.integer, self.decimal, self.real, self.bit, self.year, self.date, self.time,
                       self.datetime, self.timestamp, self.text, self.binary, self.labels, self.json,
                       self.geometry, *[self.identifier, self.compressed] * is_mariadb,
                       *[self.vector] * (flavour == MYSQL)]

    def any(self):
        return self.random.choice(self.makers)()

    def extreme(self, least, most):
        return self.random.choice([least, most, max(least, 0), self.random.randint(least, most)])

    def string(self, most):
        return "".join(self.random.choices(LETTERS, k=self.extreme(0, most)))

    def integer(self):
        name, bits = self.random.choice(list(INTEGERS.items()))
        if self.random.random() < 0.5:
            return Type(f"{name} unsigned", lambda: self.extreme(0, 2**bits - 1))
        return Type(name, lambda: self.extreme(-2**(bits - 1), 2**(bits - 1) - 1))

    def decimal(self):
        digits = self.random.randint(1, 65)
        scale = self.random.randint(0, min(digits, 30))

        def value():
            text = f"{self.extreme(0, 10**self.random.randint(1, digits) - 1):0{digits}}"
            return f"'{self.random.choice('+-')}0{text[:digits - scale]}.{text[digits - scale:]}'"
        return Type(f"decimal({digits},{scale})", value)

    def double(self, range=300):
        return self.random.choice([0.0, self.random.randint(-999, 999) / 100, self.random.random() * 1e16,
                                   self.random.uniform(-9, 9) * 10.0**self.random.randint(-range, range)])

    def real(self):
        name, range = self.random.choice([("float", 37), ("double", 300)])
        return Type(name, lambda: f"{self.double(range):.17e}")

    def bit(self):
        bits = self.random.randint(1, 64)
        return Type(f"bit({bits})", lambda: self.extreme(0, 2**bits - 1))

    def year(self):
        return Type("year", lambda: self.random.choice([0, self.extreme(1901, 2155)]))

    def day(self):
        return f"{self.extreme(0, 9999):04}-{self.random.randint(0, 12):02}-{self.random.randint(0, 31):02}"

    def clock(self, hours):
        return "{:02}:{:02}:{:02}.{:06}".format(*(self.extreme(0, most) for most in (hours, 59, 58, 999999)))

    def date(self):
        return Type("date", lambda: f"'{self.day()}'")

    def time(self):
        return Type(f"time({self.random.randint(0, 6)})",
                    lambda: f"'{self.random.choice(' -')}{self.clock(838)}'")

    def datetime(self):
        return Type(f"datetime({self.random.randint(0, 6)})", lambda: f"'{self.day()} {self.clock(23)}'")

    def timestamp(self):
        return Type(f"timestamp({self.random.randint(0, 6)}) NULL", lambda: self.random.choice(
            [0, *[f"FROM_UNIXTIME({self.extreme(1, 2**31 - 2)}.{self.extreme(0, 999999):06})"] * 4]))

    def text(self):
        name = self.random.choice(TEXTS)
        return Type(f"{name} CHARSET {self.random.choice(CHARSETS)}", lambda: quoted(self.string(60)))

    def binary(self):
        name = self.random.choice(["binary(4)", "binary(16)", "varbinary(300)", "tinyblob", "mediumblob"])
        return Type(name, lambda: "x'{}'".format(
            "".join(self.random.choices(["00", "20", "5c", "ff"], k=self.extreme(0, 40)))))

    def labels(self):
        labels = self.random.sample(LABELS, self.random.randint(1, len(LABELS)))
        name = self.random.choice(["enum", "set"])
        charset = self.random.choice(["latin1", "utf8mb4"])
        return Type(f"{name}({','.join(map(quoted, labels))}) CHARSET {charset}",
                    lambda: self.random.randint(0, len(labels) if name == "enum" else 2**len(labels) - 1))

    def document(self, depth=0):
        kind = self.random.randrange(2 if depth == 0 else 7 if depth < 3 else 5) - 2 * (depth == 0)
        if kind in (-2, 5):
            return [self.document(depth + 1) for _ in range(self.random.randrange(5))]
        if kind in (-1, 6):
            keys = self.random.sample(["a", "bb", "c d", "é", self.string(3)], self.random.randrange(5))
            return {key: self.document(depth + 1) for key in keys}
        return [self.random.choice([None, True, False]), self.double(), self.string(80),
                self.extreme(-2**15, 2**16), self.extreme(-2**63, 2**64 - 1)][kind]

    def json(self):
        return Type("json", lambda: quoted(json.dumps(self.document(), ensure_ascii=False)))

    def geometry(self):
        return Type("geometry", lambda: f"ST_GeomFromText('{self.random.choice(SHAPES)}')")

    def vector(self):
        return Type("vector(4)", lambda: "x'{}'".format(
            b"".join(struct.pack("<f", self.double(37)) for _ in range(self.random.randint(1, 4))).hex()))

    def identifier(self):
        def words(count):
            return [self.random.choice([0, 0, 0, 0xffff, self.random.getrandbits(16)]) for _ in range(count)]
        return self.random.choice([
            Type("uuid", lambda: "'{}'".format(
                uuid.UUID(int=self.random.getrandbits(128), version=self.random.choice([1, 4])))),
            Type("inet4", lambda: f"'{'.'.join(str(word % 256) for word in words(4))}'"),
            Type("inet6", lambda: f"'{':'.join(f'{word:x}' for word in words(8))}'")])

    def compressed(self):
        return Type(self.random.choice(["text COMPRESSED", "varchar(900) COMPRESSED", "blob COMPRESSED"]),
                    lambda: quoted(self.string(200)))


class Workload:
    """Starts with a table that has every type, one with a key of two columns, and one without a key."""

    def __init__(self, database, random):
        self.random = random
        self.is_mariadb = database.server.is_mariadb
        self.types = Types(random, database.server.flavour, self.is_mariadb)
        self.connection = database.connect()
        self.tables = {}
        self.names = 0
        self.history = []
        self.execute("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '-03:30'")
        self.create(", PRIMARY KEY (id)", [maker() for maker in self.types.makers])
        self.create(", PRIMARY KEY (part, id)")
        self.create("")

    def close(self):
        self.connection.close()

    def execute(self, sql):
        """Returns whether the server took it."""
        try:
            run(self.connection, sql)
        except pymysql.MySQLError as error:
            if error.args[0] not in EXPECTED_ERRORS:
                raise AssertionError(sql) from error
            return False
        self.history.append(sql)
        return True

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def create(self, key=", PRIMARY KEY (id)", types=None):
        table = self.name("t")
        types = types or [self.types.any() for _ in range(4)]
        columns = self.tables[table] = {self.name("c"): kind for kind in types}
        self.execute(f"CREATE TABLE {table} (id int NOT NULL, part varchar(3) NOT NULL, "
                     f"{', '.join(f'{name} {kind.sql}' for name, kind in columns.items())}{key})")
        self.insert(table)

    def value(self, kind):
        return "NULL" if self.random.random() < 0.1 else str(kind.value())

    def some_rows(self):
        return f"WHERE id % 7 = {self.random.randrange(7)}"

    def insert(self, table):
        columns = self.tables[table]
        rows = [", ".join([str(self.random.randrange(100)), quoted(self.random.choice("aAé")),
                           *map(self.value, columns.values())]) for _ in range(self.random.randint(1, 8))]
        self.execute(f"REPLACE INTO {table} (id, part, {', '.join(columns)}) VALUES ({'), ('.join(rows)})")

    def update(self, table):
        name, kind = self.random.choice(list(self.tables[table].items()))
        self.execute(f"UPDATE {table} SET {name} = {self.value(kind)} {self.some_rows()}")

    def patch(self, table):
        for name, kind in self.tables[table].items():
            if kind.sql == "json" and not self.is_mariadb:
                first, second = map(quoted, self.random.choices(PATHS, k=2))
                value = self.random.choice([f"CAST({kind.value()} AS JSON)", "1.50", "TIME'01:02:03'", "'x'"])
                self.execute(f"UPDATE {table} SET {name} = "
                             f"JSON_REMOVE(JSON_SET({name}, {first}, {value}), {second})")

    def move(self, table):
        self.execute(f"UPDATE {table} SET id = (id + 11) % 100, part = UPPER(part) {self.some_rows()}")

    def delete(self, table):
        self.execute(f"DELETE FROM {table} {self.some_rows()} LIMIT 2")

    def transaction(self):
        if self.is_mariadb:
            self.execute(f"SET GLOBAL log_bin_compress = {self.random.randrange(2)}")
        else:
            self.execute(f"SET binlog_transaction_compression = {self.random.randrange(2)}, "
                         f"binlog_row_value_options = '{self.random.choice(['', 'PARTIAL_JSON'])}'")
        self.execute("BEGIN")
        for _ in range(self.random.randint(1, 5)):
            change = self.random.choice([self.insert, self.insert, self.update, self.patch, self.move,
                                         self.delete])
            change(self.random.choice(list(self.tables)))
        self.execute("ROLLBACK" if self.random.random() < 0.1 else "COMMIT")

    def add_column(self, table):
        name, kind = self.name("c"), self.types.any()
        default = self.random.choice(["", f"DEFAULT {kind.value()}"]) if "int" in kind.sql.split()[0] else ""
        place = self.random.choice(["", "FIRST", "AFTER id"])
        if self.execute(f"ALTER TABLE {table} ADD {name} {kind.sql} {default} {place}"):
            self.tables[table][name] = kind

    def drop_column(self, table):
        name = self.random.choice(list(self.tables[table]))
        if len(self.tables[table]) > 1 and self.execute(f"ALTER TABLE {table} DROP {name}"):
            del self.tables[table][name]

    def rename_column(self, table):
        old, new = self.random.choice(list(self.tables[table])), self.name("c")
        if self.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}"):
            self.tables[table][new] = self.tables[table].pop(old)

    def retype_column(self, table):
        """To another of its family, or to text."""
        name, old = self.random.choice(list(self.tables[table].items()))
        family = old.value.__qualname__.split(".")[1]
        prints_as_text = family not in ("binary", "geometry", "vector", "bit", "compressed")
        kind = getattr(self.types, "text" if prints_as_text and self.random.random() < 0.2 else family)()
        if self.execute(f"ALTER TABLE {table} MODIFY {name} {kind.sql}"):
            self.tables[table][name] = kind

    def rename_table(self, table):
        name = self.name("t")
        self.execute(f"RENAME TABLE {table} TO {name}")
        self.tables[name] = self.tables.pop(table)

    def truncate(self, table):
        self.execute(f"TRUNCATE {table}")

    def create_or_drop(self, table):
        if len(self.tables) < 5:
            self.create()
        else:
            self.execute(f"DROP TABLE {table}")
            del self.tables[table]

    def step(self):
        if self.random.random() < 0.85:
            self.transaction()
        else:
            self.random.choice([self.add_column, self.add_column, self.drop_column, self.rename_column,
                                self.retype_column, self.retype_column, self.retype_column, self.rename_table,
                                self.truncate, self.create_or_drop])(self.random.choice(list(self.tables)))
