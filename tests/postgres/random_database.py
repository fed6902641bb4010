"""Makes random types, tables, values, DML and DDL from a seed, and runs them."""

import itertools
import json
import random
from collections import Counter, namedtuple

import psycopg2

# `make` gives an SQL expression of the type.
Type = namedtuple("Type", "sql make")
PIECES = ["", " ", ",", '"', "'", "\\", "{", "}", "(", ")", "NULL", "\n", "\t", "\r", "\x02", "é", "語", "😀",
          "a", "\\N", "=>", "%s", ";"]
# A value that does not fit, a doubled key, a row with no partition, a name that is taken or too long.
EXPECTED_REFUSALS = ("22", "23", "42602", "42701", "42710", "54")


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Table:
    def __init__(self, name, columns, key, is_steady):
        self.name, self.columns, self.key = name, columns, key
        self.is_steady = is_steady  # it gets no DDL, so no scan can hide what its log got wrong
        self.leaves = []


class RandomDatabase:
    def __init__(self, connection, seed):
        self.cursor = connection.cursor()
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.done = Counter()
        self.enums, self.composites = [], []
        self.steady_types = self.make_types(self.scalar_types())
        self.enums, self.composites = [], []
        self.types = self.make_types(self.scalar_types())
        self.tables = [self.make_table(is_steady=number % 2 == 0) for number in range(12)]

    def run(self, kind, sql):
        """Inside a transaction. Returns whether the database took it."""
        try:
            self.cursor.execute(f"SAVEPOINT step; {sql}; RELEASE step")
        except psycopg2.Error as error:
            if not error.pgcode.startswith(EXPECTED_REFUSALS):
                raise
            self.cursor.execute("ROLLBACK TO step")
            return False
        self.done[kind] += 1
        return True

    def text(self):
        return "".join(self.random.choices(PIECES, k=self.random.choice([0, 1, 1, 3, 8, 40])))

    def name(self):
        return identifier(f"n{next(self.numbers)}" + "".join(self.random.choices(PIECES, k=2)))

    def document(self, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            return self.random.choice([None, True, self.random.random(), -7, self.text()])
        items = [self.document(depth - 1) for _ in range(self.random.randint(0, 3))]
        return self.random.choice([items, {self.text(): item for item in items}])

    def scalar_types(self):
        draw = self.random

        def number():
            finite = f"{draw.uniform(-9, 9)}e{draw.randint(-30, 30)}"
            return draw.choice(["NaN", "-Infinity", "0", *[finite] * 4])

        def moment():
            finite = (f"{draw.randint(1, 4000):04}-02-{draw.randint(1, 28)} 0{draw.randint(0, 9)}:30:"
                      f"{draw.uniform(0, 59):.{draw.randint(0, 6)}f}+05")
            return draw.choice(["infinity", finite, finite, f"{finite} BC"])

        def document():
            return json.dumps(self.document(), indent=draw.choice([None, 1]),
                              ensure_ascii=draw.random() < 0.5)

        texts = {
            "int8": lambda: str(draw.getrandbits(64) - 2**63), "bool": lambda: draw.choice("tf"),
            "numeric": number, "float8": number, "float4": number, "text": self.text, "varchar": self.text,
            "timestamptz": moment, "timestamp": moment, "date": moment, "json": document, "jsonb": document,
            "bytea": lambda: "\\x" + draw.randbytes(draw.choice([0, 3, 3, 5000])).hex(),
            "interval": lambda: f"{draw.randint(-50, 50)} months {draw.uniform(-1e6, 1e6):.3f} seconds",
            "box": lambda: f"(0,0),({draw.random()},1)", "int4range": lambda: f"[0,{draw.randint(0, 3)})"}
        return [Type(sql, lambda sql=sql, make=make: f"{literal(make())}::{sql}") for sql,
                make in texts.items()]

    def value(self, kind):
        return f"NULL::{kind.sql}" if self.random.random() < 0.15 else kind.make()

    def make_types(self, types):
        for _ in range(20):
            types.append(self.random.choice([self.make_array, self.make_array, self.make_composite,
                                             self.make_domain, self.make_enum])(types))
        return types

    def make_array(self, types):
        element = self.random.choice([kind for kind in types if not kind.sql.endswith("[]")])

        def make():
            items = ", ".join(self.value(element) for _ in range(self.random.randint(0, 3)))
            flat = f"ARRAY[{items}]::{element.sql}[]"
            return self.random.choice([flat, flat, f"ARRAY[{flat}, {flat}]"])
        return Type(f"{element.sql}[]", make)

    def make_composite(self, types):
        name, fields = self.name(), {self.name(): kind for kind in self.random.sample(types, 3)}
        self.cursor.execute(f"CREATE TYPE {name} AS ({self.declare(fields)})")
        self.composites.append((name, fields))
        return Type(name, lambda: f"ROW({', '.join(map(self.value, fields.values()))})::{name}")

    def make_domain(self, types):
        name, base = self.name(), self.random.choice(types)
        self.cursor.execute(f"CREATE DOMAIN {name} AS {base.sql}")
        return Type(name, lambda: f"({base.make()})::{name}")

    def make_enum(self, _):
        name, labels = self.name(), list(map(literal, self.random.sample(PIECES, 3)))
        self.cursor.execute(f"CREATE TYPE {name} AS ENUM ({', '.join(labels)})")
        self.enums.append((name, labels))
        return Type(name, lambda: f"{self.random.choice(labels)}::{name}")

    def declare(self, columns):
        return ", ".join(f"{name} {kind.sql}" for name, kind in columns.items())

    def make_table(self, is_steady=False):
        types = self.steady_types if is_steady else self.types
        columns = {self.name(): kind for kind in self.random.sample(types, self.random.randint(1, 6))}
        key = self.random.choice([["id"], ["id"], ["tag", "id"], []])
        table = Table(self.name(), columns, key, is_steady)
        is_partitioned = key and self.random.random() < 0.4
        self.cursor.execute(f"CREATE TABLE {table.name} (id int, {self.declare(columns)}, tag text"
                            + (f", PRIMARY KEY ({', '.join(key)}))" if key else ")")
                            + (" PARTITION BY HASH (id)" if is_partitioned else "")
                            + ("" if key and self.random.random() < 0.7 else
                               f"; ALTER TABLE {table.name} REPLICA IDENTITY FULL"))
        for remainder in range(3 if is_partitioned else 0):
            table.leaves.append((self.name(), f"FOR VALUES WITH (modulus 3, remainder {remainder})"))
            self.cursor.execute("CREATE TABLE {1} PARTITION OF {0} {2}".format(table.name, *table.leaves[-1]))
        return table

    def some_rows(self):
        return f"WHERE id % 7 = {self.random.randrange(7)}"

    def change_rows(self, table):
        kind = self.random.choices(["insert", "update", "move", "delete", "truncate"], [50, 25, 12, 8, 1])[0]
        column = self.random.choice(list(table.columns))
        if kind == "insert":
            row = ", ".join(map(self.value, table.columns.values()))
            self.run(kind, f"INSERT INTO {table.name} (id, tag, {', '.join(table.columns)}) "
                           f"VALUES ({self.random.randrange(300)}, {literal(self.text())}, {row})")
        elif kind == "update":
            self.run(kind, f"UPDATE {table.name} "
                     f"SET {column} = {self.value(table.columns[column])} {self.some_rows()}")
        elif kind == "move":
            self.run(kind,
                     f"UPDATE {table.name} SET id = id + {self.random.randrange(300)} {self.some_rows()}")
        elif kind == "delete":
            self.run(kind, f"DELETE FROM {table.name} {self.some_rows()}")
        else:
            self.run(kind, f"TRUNCATE {table.name}")

    def add_column(self, table):
        name, kind = self.name(), self.random.choice(self.types)
        if self.run("ddl", f"ALTER TABLE {table.name} ADD {name} {kind.sql} DEFAULT {self.value(kind)}"):
            table.columns[name] = kind

    def drop_column(self, table):
        name = self.random.choice(list(table.columns))
        if len(table.columns) > 1 and self.run("ddl", f"ALTER TABLE {table.name} DROP {name}"):
            del table.columns[name]

    def rename_column(self, table):
        old, new = self.random.choice(list(table.columns)), self.name()
        if self.run("ddl", f"ALTER TABLE {table.name} RENAME {old} TO {new}"):
            table.columns[new] = table.columns.pop(old)

    def retype_column(self, table):
        name, kind = self.random.choice(list(table.columns)), self.random.choice(self.types)
        if self.run("ddl", f"ALTER TABLE {table.name} ALTER {name} DROP DEFAULT, "
                           f"ALTER {name} TYPE {kind.sql} USING {self.value(kind)}"):
            table.columns[name] = kind

    def swap_tables(self, table):
        other = self.random.choice([other for other in self.tables
                                    if not other.is_steady and other is not table])
        renames = (table.name, "swap"), (other.name, table.name), ("swap", other.name)
        self.run("ddl", ";".join(f"ALTER TABLE {old} RENAME TO {new}" for old, new in renames))
        table.name, other.name = other.name, table.name

    def replace_table(self, table):
        self.run("ddl", f"DROP TABLE {table.name}")
        self.tables[self.tables.index(table)] = self.make_table()

    def change_storage(self, table):
        if not table.leaves:
            self.run("ddl", f"ALTER TABLE {table.name} ALTER id TYPE int USING id + 1")
            return
        leaf, bounds = self.random.choice(table.leaves)
        self.run("ddl", self.random.choice([
            f"TRUNCATE {leaf}", f"ALTER TABLE {table.name} DETACH PARTITION {leaf}; DELETE FROM {leaf} "
            f"{self.some_rows()}; ALTER TABLE {table.name} ATTACH PARTITION {leaf} {bounds}"]))

    def change_type(self, _):
        if self.enums and self.random.random() < 0.5:
            (name, labels), label = self.random.choice(self.enums), literal(self.random.choice(PIECES))
            if self.run("ddl", f"ALTER TYPE {name} RENAME VALUE {labels[0]} TO {label}"):
                labels[0] = label
        elif self.composites:
            (name, fields), new = self.random.choice(self.composites), self.name()
            old = self.random.choice(list(fields))
            if self.run("ddl", f"ALTER TYPE {name} DROP ATTRIBUTE {old}, ADD ATTRIBUTE {new} text"):
                del fields[old]
                fields[new] = Type("text", lambda: literal(self.text()))

    def run_transactions(self, count, ddl_share):
        for _ in range(count):
            has_ddl = self.random.random() < ddl_share
            self.cursor.execute("BEGIN")
            for _ in range(self.random.randint(1, 6)):
                table = self.random.choice(self.tables)
                if has_ddl and not table.is_steady:
                    self.random.choice([self.add_column, self.drop_column, self.rename_column,
                                        self.retype_column,
                                        self.swap_tables, self.replace_table, self.change_storage,
                                        self.change_type])(table)
                else:
                    self.change_rows(table)
            self.cursor.execute("COMMIT" if has_ddl or self.random.random() < 0.9 else "ROLLBACK")
