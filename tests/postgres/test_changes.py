"""What the log gives for each kind of change, row by row."""

from decimal import Decimal

from tests.harness.database import DatabaseTest
from tests.postgres.cases import TRUNCATE, CaseRunner, Cases

case = Cases()
PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
TOASTED = """CREATE TABLE t (id int PRIMARY KEY, n int, body text);
    INSERT INTO t SELECT n, 0, large(n::text) FROM generate_series(1, 20) n"""


def put(key, **after):
    return {"after": after, "key": key}


def delete(*key):
    return {"after": None, "key": list(key)}


def bag(before, after):
    return {"before": before, "after": after, "key": []}


@case(PLAIN, """BEGIN; COPY t FROM STDIN;\n3\tc\n4\t\\N\n\\.
    UPDATE t SET v = 'd' WHERE id = 3; DELETE FROM t WHERE id = 3;
    INSERT INTO t VALUES (4, 'x') ON CONFLICT (id) DO UPDATE SET v = 'e'; COMMIT""", alone=True)
def one_transaction(test, outcome):
    test.assertEqual(outcome.later(), [put([3], id=3, v="c"), put([4], id=4, v=None), put([3], id=3, v="d"),
                                       delete(3), put([4], id=4, v="e")])
    test.assertEqual(len({row.time[0] for row in outcome.later_rows()}), 1)


@case(PLAIN, """BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; INSERT INTO t VALUES (3, 'kept'); COMMIT;
    BEGIN; TRUNCATE t; ROLLBACK;
    BEGIN; INSERT INTO t VALUES (4, 'prepared'); PREPARE TRANSACTION 'yes';
    BEGIN; INSERT INTO t VALUES (5, 'never'); PREPARE TRANSACTION 'no';
    INSERT INTO t VALUES (6, 'overtakes'); COMMIT PREPARED 'yes'; ROLLBACK PREPARED 'no'""")
def savepoints_and_prepared(test, outcome):
    test.assertEqual([row["after"]["v"] for row in outcome.later()], ["kept", "overtakes", "prepared"])


@case(PLAIN, """SELECT pg_logical_emit_message(true, 'tidemark', '9999999999999999999');
    BEGIN; SELECT pg_logical_emit_message(false, 'tidemark', ''); UPDATE t SET v = 'c' WHERE id = 1;
    SELECT pg_logical_emit_message(true, 'tidemark', '\\x00ff'::bytea); COMMIT""")
def forged_heartbeats(test, outcome):
    test.assertEqual(outcome.later(), [put([1], id=1, v="c")])
    test.assertLess(outcome.sink.resolved[-1][0], test.database.now_ns())


@case(TOASTED, """UPDATE t SET n = 1 WHERE id = 1; UPDATE t SET body = NULL WHERE id = 2;
    BEGIN; INSERT INTO t VALUES (0, 0, large('new')); UPDATE t SET n = 2 WHERE id = 0; COMMIT""")
def unchanged_values(test, outcome):
    rows = outcome.later()
    test.assertEqual(rows[:2], [{**put([1], id=1, n=1), "unchanged": ["body"]},
                                put([2], id=2, n=0, body=None)])
    test.assertEqual(rows[3:], [{**put([0], id=0, n=2), "unchanged": ["body"]}])


@case(f"{TOASTED}; ALTER TABLE t REPLICA IDENTITY FULL", "UPDATE t SET n = 1 WHERE id = 1")
def unchanged_under_full(test, outcome):
    test.assertEqual(outcome.later(), [put([1], id=1, n=1, body=test.database.value("SELECT large('1')"))])


@case(TOASTED, "UPDATE t SET id = -id; UPDATE t SET id = 21 + id", alone=True)
def moved_with_unchanged(test, outcome):
    test.assertEqual(outcome.later()[:2],
                     [delete(1), {**put([-1], id=-1, n=0), "unchanged": ["body"], "moved_from": [1]}])
    newest = {}
    for row in outcome.sink.of(f"{outcome.schema}.t"):
        if "moved_from" in row.fields:
            test.assertEqual(newest[row.fields["moved_from"][0]], (row.time[0], row.time[1] - 1))
        if row.fields["after"] is None:
            newest[row.fields["key"][0]] = row.time


@case("""CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;
    INSERT INTO t VALUES (repeat('k', 2500), 0)""", "UPDATE t SET n = 1; DELETE FROM t", alone=True)
def toasted_key(test, outcome):
    test.assertEqual(outcome.later(), [put(["k" * 2500], id="k" * 2500, n=1), delete("k" * 2500)])


@case("CREATE TABLE t (a int, b text, c int, PRIMARY KEY (b, a) INCLUDE (c))",
      "INSERT INTO t VALUES (1, 'x', 2); DELETE FROM t")
def key_order(test, outcome):
    test.assertEqual(outcome.later(), [put(["x", 1], a=1, b="x", c=2), delete("x", 1)])


@case("CREATE TABLE t (id numeric PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20) * 1.0",
      "UPDATE t SET id = id * 1.0; DELETE FROM t WHERE id > 1; INSERT INTO t VALUES (2), (3)", alone=True)
def spellings_of_a_key(test, outcome):
    test.assertEqual(repr(outcome.column("id")), repr([Decimal("1.00"), 2, 3]))


@case("""CREATE TYPE pair AS (a int, b timestamptz);
    CREATE TABLE t (p pair, l text[], j jsonb, PRIMARY KEY (p, l, j));
    INSERT INTO t VALUES ('(1,2030-01-01 00:00+00)', '{x}', '{"a": 1}')""", "DELETE FROM t")
def nested_key(test, outcome):
    test.assertEqual(outcome.later(), [delete({"a": 1, "b": "2030-01-01T00:00:00Z"}, ["x"], {"a": 1})])


@case("""CREATE TABLE t (id int PRIMARY KEY, mail text NOT NULL); CREATE UNIQUE INDEX by_mail ON t (mail);
    ALTER TABLE t REPLICA IDENTITY USING INDEX by_mail; INSERT INTO t VALUES (1, 'a')""",
      "UPDATE t SET id = 2; UPDATE t SET mail = 'b'; DELETE FROM t")
def identity_index(test, outcome):
    test.assertEqual(outcome.later(), [put(["a"], id=2, mail="a"), delete("a"),
                                       {**put(["b"], id=2, mail="b"), "moved_from": ["a"]}, delete("b")])


@case("""CREATE TABLE t (n int PRIMARY KEY DEFERRABLE); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1), (2)""", "UPDATE t SET n = 3 - n")
def deferrable_key(test, outcome):
    test.assertEqual(outcome.later(), [bag({"n": 1}, {"n": 2}), bag({"n": 2}, {"n": 1})])


@case("""CREATE TABLE t (n int, body text); ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1, large('x')), (1, large('x')), (NULL, NULL), (NULL, NULL)""",
      "UPDATE t SET n = 2 WHERE ctid = '(0,1)'; DELETE FROM t WHERE ctid = '(0,3)'", alone=True)
def equal_rows_without_a_key(test, outcome):
    body = test.database.value("SELECT large('x')")
    test.assertEqual(outcome.later(), [bag({"n": 1, "body": body}, {"n": 2, "body": body}),
                                       bag({"n": None, "body": None}, None)])


@case("CREATE TABLE t (); ALTER TABLE t REPLICA IDENTITY FULL; "
      "INSERT INTO t SELECT FROM generate_series(1, 3)",
      "INSERT INTO t DEFAULT VALUES; DELETE FROM t WHERE ctid = '(0,1)'")
def no_columns(test, outcome):
    test.assertEqual(outcome.later(), [bag(None, {}), bag({}, None)])


@case("""CREATE TABLE t (twice int GENERATED ALWAYS AS (n * 2) STORED, gone int, id int PRIMARY KEY, n int);
    ALTER TABLE t DROP gone;
    INSERT INTO t (id, n) VALUES (1, 1), (2, 2)""", "UPDATE t SET n = 5 WHERE id = 1")
def generated_and_dropped_columns(test, outcome):
    test.assertEqual(outcome.later(), [put([1], id=1, n=5)])


@case(f"""{PLAIN}; INSERT INTO t SELECT generate_series(3, 40);
    CREATE TABLE child (id int PRIMARY KEY REFERENCES t); INSERT INTO child VALUES (1)""",
      """BEGIN; UPDATE t SET v = 'doomed'; TRUNCATE t CASCADE; INSERT INTO t SELECT generate_series(1, 30);
    COMMIT""", alone=True)
def truncate_between_rows(test, outcome):
    test.assertEqual(outcome.later()[40:42], [TRUNCATE, put([1], id=1, v=None)])
    test.assertEqual(outcome.column("id"), list(range(1, 31)))


@case(f"{PLAIN}; CREATE TABLE heir (extra int, PRIMARY KEY (id)) INHERITS (t); INSERT INTO heir VALUES (1)",
      "UPDATE t SET v = 'z' WHERE id = 1; TRUNCATE ONLY t")
def inheritance(test, outcome):
    test.assertEqual(outcome.later(), [put([1], id=1, v="z"), TRUNCATE])
    test.assertEqual(outcome.later("heir"), [put([1], id=1, v="z", extra=None)])


@case("""CREATE TABLE t (id int PRIMARY KEY, body text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
    CREATE TABLE low_0 PARTITION OF low FOR VALUES WITH (modulus 1, remainder 0);
    CREATE TABLE high (gone int, body text, id int NOT NULL); ALTER TABLE high DROP gone;
    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, large('x')), (11, large('y'))""",
      """UPDATE t SET id = 12 WHERE id = 1; UPDATE high SET id = 13 WHERE id = 11;
    CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO rest VALUES (50, 'late')""", alone=True)
def partitions(test, outcome):
    test.assertEqual(outcome.later(), [
        delete(1), put([12], id=12, body=test.database.value("SELECT large('x')")), delete(11),
        {**put([13], id=13), "unchanged": ["body"], "moved_from": [11]}, put([50], id=50, body="late")])


@case(f"""CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'c{n} int2' for n in range(1599))});
    INSERT INTO t (id, c1598) VALUES (1, 1)""", "INSERT INTO t (id, c1598) VALUES (2, 2)")
def widest_table(test, outcome):
    test.assertEqual(outcome.column("c1598"), [1, 2])


@case("""CREATE TABLE U&"a-b./""%s'\\000a\\005c é" (U&"k""\\0009" int PRIMARY KEY, "select" text, "%n" int);
    CREATE TABLE "T" (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY);
    INSERT INTO U&"a-b./""%s'\\000a\\005c é" VALUES (1)""",
      """UPDATE U&"a-b./""%s'\\000a\\005c é" SET "select" = 'x'; INSERT INTO "T" VALUES (1)""")
def odd_names(test, outcome):
    test.assertEqual(outcome.later("a%2Db%2E%2F%22%25s%27%0A%5C%20é"),
                     [{"after": {'k"\t': 1, "select": "x", "%n": None}, "key": [1]}])
    test.assertEqual((outcome.later("T"), outcome.later("t")), ([put([1], id=1)], []))


@case(PLAIN, "VACUUM FULL t; CLUSTER t USING t_pkey; REINDEX TABLE CONCURRENTLY t")
def maintenance(test, outcome):
    test.assertEqual(outcome.later(), [])


@case(PLAIN, """CREATE INDEX ON t (v);
    ALTER TABLE t ALTER v SET DEFAULT 'x', ALTER v SET NOT NULL, ADD CHECK (id > 0), SET (fillfactor = 50);
    ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t WHERE id = 1; ALTER TABLE t REPLICA IDENTITY DEFAULT;
    ALTER TABLE t RENAME TO away; DELETE FROM away; ALTER TABLE away RENAME TO t;
    CREATE TEMPORARY TABLE scratch AS SELECT 1; CREATE UNLOGGED TABLE fast AS SELECT 1;
    CREATE MATERIALIZED VIEW summary AS SELECT 1""")
def harmless_ddl(test, outcome):
    test.assertEqual(outcome.later(), [delete(1), delete(2)])


@case("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, m mood); "
      "INSERT INTO t VALUES (1)",
      "ALTER TYPE mood ADD VALUE 'cross' BEFORE 'calm'; INSERT INTO t VALUES (2, 'cross')")
def new_label(test, outcome):
    test.assertEqual(outcome.later(), [put([2], id=2, m="cross")])


class ChangesTest(CaseRunner, DatabaseTest):
    cases = case
    settings = {"max_prepared_transactions": "4"}

    def test_tables_divided_between_aggregators(self):
        self.run_each_alone()
