"""Partitioned tables that lose partitions, for the feed and for each of its readers."""

import re
from collections import namedtuple

MINIMAL = ("--with", "schema_change_policy=minimal")
# `sent_again` has the ids of the first rows that come a second time, after None for a whole truncate.
Case = namedtuple("Case", "columns scheme partitions rows change sent_again")
MONTHS = ["t_1 OF t FROM (MINVALUE) TO ('2030-02-01')", "t_2 OF t FROM ('2030-02-01') TO ('2030-03-01')",
          "t_3 OF t FROM ('2030-03-01') TO (MAXVALUE)"]
TIMES = ("(1, '2031-01-01 BC'), (2, '2030-01-31 23:59:59.5'), (3, '2030-02-01 00:00:00.5'), "
         "(4, '12030-01-01')")
TENS = [f"t_{n} OF t FROM ({10 * n - 20}) TO ({10 * n - 10})" for n in (1, 2, 3)]
NUMBERS = "(1, -10), (2, -1), (3, 0), (4, 10)"
DEFAULT = "t_d OF t DEFAULT"
HASHED = [f"t_{n} OF t IN ({n}) PARTITION BY HASH (id)" for n in (1, 2)] + [
    f"t_{n}_{rest} OF t_{n} WITH (MODULUS 2, REMAINDER {rest})" for n in (1, 2) for rest in (0, 1)]
SPREAD = "SELECT n, n * n * n * n * n * n * n * 999983 FROM generate_series(-30::int8, 30) n"
DROP = "DROP TABLE t_1"


def keyed(type):
    return f"k {type}, PRIMARY KEY (id, k)"


def tens(change, sent_again=(), default=False, columns=keyed("int8")):
    return Case(columns, "RANGE (k)", TENS + [DEFAULT] * default, NUMBERS + ", (5, 99)" * default, change,
                list(sent_again))


CASES = {
    "month": Case(keyed("timestamptz"), "RANGE (k)", MONTHS, TIMES, DROP, []),
    "last_day": Case(keyed("date"), "RANGE (k)", MONTHS, TIMES, "DROP TABLE t_3", []),
    "detached": tens("ALTER TABLE t DETACH PARTITION t_2 CONCURRENTLY; DROP TABLE t_2"),
    "truncated": tens("TRUNCATE t_1; INSERT INTO t VALUES (1, -10), (7, -2)"),
    "replaced": tens(f"{DROP}; CREATE TABLE t_0 PARTITION OF t FOR VALUES FROM (-20) TO (0); "
                     "INSERT INTO t VALUES (1, -10)"),
    "came_and_went": tens("CREATE TABLE t_4 PARTITION OF t FOR VALUES FROM (50) TO (60); "
                          "INSERT INTO t VALUES (9, 55); DROP TABLE t_4"),
    "attached": tens(f"{DROP}; CREATE TABLE t_4 (LIKE t INCLUDING ALL); INSERT INTO t_4 VALUES (8, 50); "
                     "ALTER TABLE t ATTACH PARTITION t_4 FOR VALUES FROM (50) TO (60); "
                     "INSERT INTO t VALUES (9, 55)"),
    "vacuumed": tens("VACUUM FULL t_2", [3]),
    "moved_key": tens(f"UPDATE t SET k = 5, old = false WHERE id = 1; {DROP}"),
    "new_column": tens(f"ALTER TABLE t ADD x int; {DROP}; UPDATE t SET x = 1, old = false"),
    "new_values": tens(f"ALTER TABLE t ADD x int DEFAULT 1; {DROP}", [None, 3, 4]),
    "beside_default": tens(f"{DROP}; INSERT INTO t VALUES (1, -10)", default=True),
    "of_default": tens("TRUNCATE t_d", default=True),
    "other_bounds": tens("ALTER TABLE t DETACH PARTITION t_1; ALTER TABLE t ATTACH PARTITION t_1 "
                         f"FOR VALUES FROM (-50) TO (0); INSERT INTO t VALUES (9, -40); {DROP}", [5], True),
    "bag": tens(f"INSERT INTO t VALUES (1, -10), (6, NULL); DELETE FROM t WHERE id = 2; {DROP}", [5], True,
                "k int"),
    "bag_beside_default": tens(f"{DROP}; INSERT INTO t VALUES (1, -10), (1, -10)", [], True, "k int"),
    "bag_attached": tens("CREATE TABLE t_4 (LIKE t); ALTER TABLE t_4 REPLICA IDENTITY FULL; "
                         "INSERT INTO t_4 VALUES (8, 50); "
                         "ALTER TABLE t ATTACH PARTITION t_4 FOR VALUES FROM (50) TO (60)", columns="k int"),
    "list": Case("k text", "LIST (k)",
                 ["t_1 OF t IN ('a''), \"\\', NULL)", "t_2 OF t IN ('NULL', 'é')", DEFAULT],
                 "(1, 'a''), \"\\'), (2, NULL), (3, 'NULL'), (4, 'é'), (5, '')", DROP, []),
    "flag": Case(keyed("bool"), "LIST (k)", ["t_1 OF t IN (true)", "t_2 OF t IN (false)"],
                 "(1, true), (2, false)", DROP, []),
    "two_columns": Case(keyed("int"), "RANGE (k, id)",
                        ["t_1 OF t FROM (1, 2) TO (2, 4)", "t_2 OF t FROM (2, 4) TO (3, MAXVALUE)",
                         "t_3 OF t FROM (MINVALUE, MINVALUE) TO (1, 2)"],
                        "(1, 1), (2, 1), (3, 2), (4, 2), (5, 3)", DROP, []),
    "nested": Case(keyed("int"), "LIST (k)",
                   ["t_1 OF t IN (1) PARTITION BY RANGE (id)", "t_2 OF t IN (2)",
                    "t_1_a OF t_1 FROM (0) TO (2)", "t_1_b OF t_1 FROM (2) TO (9)"],
                   "(1, 1), (2, 1), (1, 2)", "DROP TABLE t_1_a", []),
    "hashed_whole": Case(keyed("int"), "LIST (k)", HASHED, "(1, 1), (3, 1), (2, 2), (4, 2)", DROP, []),
    "hashed_part": Case(keyed("int"), "LIST (k)", HASHED, "(1, 1), (3, 1), (2, 2), (4, 2)", "TRUNCATE t_1_0",
                        [3]),
    "hash": Case("k int8", "HASH (k)", [f"t_{n} OF t WITH (MODULUS 3, REMAINDER {n})" for n in range(3)],
                 f"(0, NULL); INSERT INTO t {SPREAD}", "TRUNCATE t_1", []),
    "hash_dropped": Case(keyed("int"), "LIST (k)", [*HASHED, DEFAULT], "(1, 1), (3, 1), (2, 2)",
                         "DROP TABLE t_1_0", []),
    "hash_above": Case(keyed("int8"), "HASH (k)",
                       [*(f"t_{n} OF t WITH (MODULUS 3, REMAINDER {n})" for n in (0, 2)),
                        "t_1 OF t WITH (MODULUS 3, REMAINDER 1) PARTITION BY RANGE (id)",
                        "t_1_a OF t_1 FROM (-9) TO (9)", "t_1_d OF t_1 DEFAULT"],
                       f"(99, 0); INSERT INTO t {SPREAD}",
                       "DROP TABLE t_1_a; INSERT INTO t SELECT 1, generate_series(1, 9)", []),
    "collated": Case(keyed("text"), "RANGE (k)",
                     ["t_1 OF t FROM ('a') TO ('b')", "t_2 OF t FROM ('b') TO ('c')"],
                     "(1, 'a'), (2, 'b')", DROP, [None, 2]),
}


def creation(case):
    sql = [f"CREATE TABLE t (id int, {case.columns}, old bool DEFAULT false) PARTITION BY {case.scheme}"]
    for name, _, parent, bound in (partition.split(" ", 3) for partition in case.partitions):
        sql.append(f"CREATE TABLE {name} PARTITION OF {parent} {'FOR VALUES ' * (bound != 'DEFAULT')}{bound}")
    if "KEY" not in case.columns:
        sql += [f"ALTER TABLE {line.split()[2]} REPLICA IDENTITY FULL" for line in sql]
    return ";".join([*sql, f"INSERT INTO t VALUES {case.rows}; UPDATE t SET old = true"])


class PartitionCases:
    """For a DatabaseTest. Each case's table has its name, and its first rows have `old`."""

    def run_on_own_tables(self, scripts):
        self.database.script("".join(re.sub(r"\bt(?=\b|_)", name, sql) + ";\n" for name, sql in scripts))

    def create(self, names=CASES):
        self.run_on_own_tables((name, creation(CASES[name])) for name in names)

    def change(self, names=CASES):
        self.run_on_own_tables((name, CASES[name].change) for name in names)
