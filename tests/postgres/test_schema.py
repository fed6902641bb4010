"""DDL that changes rows with nothing in the log, also DDL that is undone before the feed looks."""

from tests.harness.database import DatabaseTest
from tests.postgres.cases import TRUNCATE, CaseRunner, Cases

case = Cases()
PLAIN = """CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL, w text);
    INSERT INTO t SELECT n, 100 - n, 'w' || n FROM generate_series(1, 20) n"""
FULL = f"{PLAIN}; ALTER TABLE t REPLICA IDENTITY FULL"
BAG = "CREATE TABLE t (v int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1), (1), (2)"
PARTED = """CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, 1), (2, 2), (11, 11);
    CREATE TABLE spare (id int PRIMARY KEY, v int); INSERT INTO spare VALUES (21, 21), (22, 22)"""
PARTED_BAG = """CREATE TABLE t (id int, v int) PARTITION BY LIST (id); ALTER TABLE t REPLICA IDENTITY FULL;
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1); ALTER TABLE one REPLICA IDENTITY FULL;
    INSERT INTO t VALUES (1, 1)"""
TWO_ROOTS = f"""{PARTED}; CREATE TABLE u (LIKE t INCLUDING ALL) PARTITION BY LIST (id);
    CREATE TABLE fifty PARTITION OF u FOR VALUES IN (50)"""
BY_INDEX = "CREATE UNIQUE INDEX i ON t (v); ALTER TABLE t REPLICA IDENTITY USING INDEX i"
ATTACH = "ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (20) TO (30)"
ENUM = """CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t (id int PRIMARY KEY, v e);
    CREATE TABLE nested (id int PRIMARY KEY, v e[]); CREATE TABLE keyed (id e PRIMARY KEY);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO nested VALUES (1, '{a,b}');
    INSERT INTO keyed VALUES ('a')"""
SWAP_LABELS = """ALTER TYPE e RENAME VALUE 'a' TO 'x'; ALTER TYPE e RENAME VALUE 'b' TO 'a';
    ALTER TYPE e RENAME VALUE 'x' TO 'b'"""
COMPOSITE = """CREATE TYPE c AS (a int, b text); CREATE TABLE t (id int PRIMARY KEY, v c, vs c[]);
    CREATE TABLE keyed (id c PRIMARY KEY);
    INSERT INTO t VALUES (1, '(1,x)', '{"(2,y)"}'); INSERT INTO keyed VALUES ('(1,x)')"""
TOUCH = "UPDATE t SET id = id WHERE id < 3"


def holds(name, values, table="t"):
    return lambda test, outcome: test.assertEqual(outcome.column(name, table), values)


def ends(test, outcome):
    test.assertEqual(outcome.later()[-1], TRUNCATE)


case.add("with_default", PLAIN,
         f"{TOUCH}; ALTER TABLE t ADD x text DEFAULT 'old'; ALTER TABLE t ALTER x SET DEFAULT "
         "'new'; INSERT INTO t VALUES (21, 0)", holds("x", ["old"] * 20 + ["new"]), alone=True)
case.add("no_later_write", PLAIN, "ALTER TABLE t ADD x int", holds("x", [None] * 20))
case.add("volatile_default", PLAIN, "ALTER TABLE t ADD x serial", holds("x", list(range(1, 21))))
case.add("drop_column", PLAIN, f"{TOUCH}; ALTER TABLE t DROP w; {TOUCH}")
case.add("drop_and_add", PLAIN, "ALTER TABLE t DROP w, ADD w text", holds("w", [None] * 20))
case.add("add_and_drop", PLAIN, f"ALTER TABLE t ADD x int; {TOUCH}; ALTER TABLE t DROP x")
case.add("rename_column", PLAIN, f"ALTER TABLE t RENAME w TO x; {TOUCH}")
case.add("rename_and_back", PLAIN, f"ALTER TABLE t RENAME w TO x; {TOUCH}; ALTER TABLE t RENAME x TO w")
case.add("rename_key", FULL, "ALTER TABLE t RENAME id TO k; DELETE FROM t WHERE k = 1")
case.add("swap_columns", FULL, "ALTER TABLE t RENAME id TO x; ALTER TABLE t RENAME v TO id; "
         "ALTER TABLE t RENAME x TO v; DELETE FROM t WHERE v = 1; UPDATE t SET w = 'x'", alone=True)
case.add("retype", PLAIN, f"ALTER TABLE t ALTER v TYPE text; {TOUCH}")
case.add("rewrite", PLAIN, "ALTER TABLE t ALTER v TYPE int USING 7", holds("v", [7] * 20))
case.add("rewrite_key", PLAIN, "ALTER TABLE t ALTER id TYPE int USING id + 5",
         holds("id", list(range(6, 26))))
case.add("retype_and_back", PLAIN, "ALTER TABLE t ALTER v TYPE bool USING true; "
         "ALTER TABLE t ALTER v TYPE int USING v::int", holds("v", [1] * 20))
case.add("rescale", "CREATE TABLE t (id int PRIMARY KEY, v numeric(5, 2)); INSERT INTO t VALUES (1, 1.75)",
         "ALTER TABLE t ALTER v TYPE numeric(5, 0)", holds("v", [2]))
case.add("zone", "CREATE TABLE t (id timestamp PRIMARY KEY); INSERT INTO t VALUES ('2030-01-01')",
         "SET TimeZone = UTC; ALTER TABLE t ALTER id TYPE timestamptz", holds("id", ["2030-01-01T00:00:00Z"]))
case.add("key_shown_otherwise", "CREATE TABLE t (id cidr PRIMARY KEY); INSERT INTO t VALUES ('192.0.2.1/32')",
         "ALTER TABLE t ALTER id TYPE inet", holds("id", ["192.0.2.1"]))
case.add("key_type_and_back", "CREATE TABLE t (id oid PRIMARY KEY); INSERT INTO t VALUES (23)",
         "ALTER TABLE t ALTER id TYPE regtype; UPDATE t SET id = 25; ALTER TABLE t ALTER id TYPE oid",
         holds("id", ["25"]))
case.add("drop_expression", f"{PLAIN}; ALTER TABLE t ADD g int GENERATED ALWAYS AS (7) STORED",
         "ALTER TABLE t ALTER g DROP EXPRESSION", holds("g", [7] * 20))
case.add("other_key", PLAIN, f"{TOUCH}; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (w, v); "
         "UPDATE t SET id = 0; DELETE FROM t WHERE v > 90", alone=True)
case.add("key_and_back", PLAIN,
         "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v); DELETE FROM t WHERE "
         "id = 1; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)")
case.add("key_gone_a_while", FULL, "ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 0); "
         "DELETE FROM t WHERE v = 0; ALTER TABLE t ADD PRIMARY KEY (id)", holds("id", list(range(1, 21))))
case.add("key_replaced", FULL, "ALTER TABLE t DROP id; ALTER TABLE t RENAME v TO id; "
         "ALTER TABLE t ADD PRIMARY KEY (id)", holds("id", list(range(80, 100))))
case.add("identity_index", PLAIN, f"{BY_INDEX}; DELETE FROM t WHERE id = 1")
case.add("index_gone_a_while", f"{PLAIN}; {BY_INDEX}",
         f"ALTER TABLE t REPLICA IDENTITY FULL; DROP INDEX i; UPDATE t SET v = v - 1; {BY_INDEX}",
         holds("v", list(range(79, 99))))
case.add("becomes_bag", FULL, "ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = 1", alone=True)
case.add("gains_key", BAG, "DELETE FROM t WHERE ctid = '(0,1)'; ALTER TABLE t ADD PRIMARY KEY (v); "
         "ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET v = v + 10", holds("v", [11, 12]), alone=True)
case.add("no_identity_a_while", PLAIN, """BEGIN; ALTER TABLE t REPLICA IDENTITY NOTHING;
    INSERT INTO t VALUES (21, 0); ALTER TABLE t REPLICA IDENTITY DEFAULT; COMMIT""")
case.add("bag_column", BAG, "ALTER TABLE t ADD x int DEFAULT 5; DELETE FROM t WHERE v = 2")
case.add("parent_column", f"{PLAIN}; CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t); "
         "INSERT INTO heir VALUES (1, 1)", "ALTER TABLE t ADD x int DEFAULT 5")

case.add("label", ENUM, "ALTER TYPE e RENAME VALUE 'a' TO 'z'", holds("v", ["z", "b"]))
case.add("labels_swapped", ENUM, SWAP_LABELS, holds("v", ["b", "a"]))
case.add("labels_swapped_twice", ENUM, f"{SWAP_LABELS}; {TOUCH}; UPDATE nested SET id = 2; {SWAP_LABELS}",
         holds("v", ["a", "b"]))
case.add("new_label_renamed", ENUM, "ALTER TYPE e ADD VALUE 'c'; INSERT INTO t VALUES (3, 'c'); INSERT INTO "
         "nested VALUES (3, '{c}'); INSERT INTO keyed VALUES ('c'); ALTER TYPE e RENAME VALUE 'c' TO 'd'")
case.add("new_label_name_reused", ENUM, "ALTER TYPE e ADD VALUE 'c'; INSERT INTO t VALUES (3, 'c'); "
         "INSERT INTO keyed VALUES ('c'); ALTER TYPE e RENAME VALUE 'c' TO 'd'; ALTER TYPE e ADD VALUE 'c'",
         holds("v", ["a", "b", "d"]))
case.add("label_only_in_old_rows", "CREATE TYPE e AS ENUM (); CREATE TABLE t (id e PRIMARY KEY)",
         "ALTER TYPE e ADD VALUE 'c'; INSERT INTO t VALUES ('c'); ALTER TYPE e RENAME VALUE 'c' TO 'd'; "
         "DELETE FROM t; ALTER TYPE e RENAME VALUE 'd' TO 'c'", holds("id", []))
case.add("field", COMPOSITE,
         f"{TOUCH}; ALTER TYPE c ADD ATTRIBUTE n int; INSERT INTO t VALUES (2, '(3,z,4)')",
         holds("v", [{"a": 1, "b": "x", "n": None}, {"a": 3, "b": "z", "n": 4}]))
case.add("field_renamed", COMPOSITE, "ALTER TYPE c RENAME ATTRIBUTE a TO z", holds("v", [{"z": 1, "b": "x"}]))
case.add("field_replaced", COMPOSITE, "ALTER TYPE c DROP ATTRIBUTE b, ADD ATTRIBUTE b text",
         holds("v", [{"a": 1, "b": None}]))
case.add("field_a_while", COMPOSITE,
         f"ALTER TYPE c ADD ATTRIBUTE n int; {TOUCH}; ALTER TYPE c DROP ATTRIBUTE n",
         holds("v", [{"a": 1, "b": "x"}]))
case.add("json_field_replaced", "CREATE TYPE c AS (a int, j json); CREATE TABLE t (id int PRIMARY KEY, v c)",
         """ALTER TYPE c DROP ATTRIBUTE j, ADD ATTRIBUTE s text;
    INSERT INTO t SELECT n, ROW(1, s)::c FROM unnest(ARRAY['NaN', '1, "x": 2', '[1,]', '{"a"}', '[}', '01',
        '1.', '"\\x"', '"\\u12"', E'"\\n"', '"', '{1:2}', '[] x', ' ']) WITH ORDINALITY given(s, n)""",
         lambda test, outcome: test.assertEqual({tuple(row["after"]["v"]) for row in outcome.later()},
                                                {("a", "s")}))
case.add("row_type",
         f"{PLAIN}; CREATE TABLE holder AS SELECT id, t FROM t; ALTER TABLE holder ADD PRIMARY KEY (id)",
         "ALTER TABLE t RENAME w TO x; ALTER TABLE t ADD y int")
case.add("type_dropped", COMPOSITE, f"DROP TABLE keyed; {TOUCH}; DROP TYPE c CASCADE")
case.add("type_made_later", PLAIN, "CREATE DOMAIN d AS int; CREATE TYPE c AS (n d); ALTER TABLE t ADD x c; "
         "UPDATE t SET x = ROW(7)", holds("x", [{"n": 7}] * 20))

case.add("attach", PARTED, ATTACH, holds("id", [1, 2, 11, 21, 22]))
case.add("made_and_attached", PARTED, """BEGIN; CREATE TABLE rest (LIKE t); INSERT INTO rest VALUES (50);
    ALTER TABLE t ATTACH PARTITION rest DEFAULT; COMMIT""", holds("id", [1, 2, 11, 50]))
case.add("subtree_attached", PARTED, """CREATE TABLE rest (LIKE t INCLUDING ALL) PARTITION BY LIST (id);
    CREATE TABLE leaf PARTITION OF rest DEFAULT; INSERT INTO rest VALUES (50);
    ALTER TABLE t ATTACH PARTITION rest DEFAULT""", holds("id", [1, 2, 11, 50]))
case.add("born_unlogged", PARTED, """BEGIN; CREATE UNLOGGED TABLE rest PARTITION OF t DEFAULT;
    INSERT INTO t VALUES (50); ALTER TABLE rest SET LOGGED; COMMIT""", holds("id", [1, 2, 11, 50]))
case.add("detach", PARTED, "ALTER TABLE t DETACH PARTITION low", holds("id", [11]))
case.add("detach_concurrently", PARTED, "ALTER TABLE t DETACH PARTITION low CONCURRENTLY", holds("id", [11]))
case.add("drop_leaf", PARTED, "DROP TABLE mid", holds("id", [1, 2]))
case.add("truncate_leaf", PARTED, "TRUNCATE low; INSERT INTO t VALUES (3)", holds("id", [3, 11]))
case.add("truncate_root", PARTED, "TRUNCATE t; INSERT INTO t VALUES (3)", holds("id", [3]))
case.add("detached_a_while", PARTED, "ALTER TABLE t DETACH PARTITION low; DELETE FROM low WHERE id = 1; "
         "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)", holds("id", [2, 11]))
case.add("attached_a_while", PARTED, f"{ATTACH}; UPDATE t SET v = 0; ALTER TABLE t DETACH PARTITION spare",
         lambda test, outcome: test.assertEqual(outcome.column("v", "spare"), [0, 0]))
case.add("root_attached_a_while", TWO_ROOTS, "ALTER TABLE t ATTACH PARTITION u DEFAULT; "
         "INSERT INTO t VALUES (50); ALTER TABLE t DETACH PARTITION u", holds("id", [50], "u"))
case.add("born_under_another_root", TWO_ROOTS, """ALTER TABLE t ATTACH PARTITION u DEFAULT;
    CREATE TABLE rest PARTITION OF u DEFAULT; INSERT INTO t VALUES (51); ALTER TABLE t DETACH PARTITION u""",
         holds("id", [51], "u"))
case.add("attached_and_emptied", PARTED, f"{ATTACH}; INSERT INTO t VALUES (23); TRUNCATE spare",
         holds("id", [1, 2, 11]))
case.add("leaf_a_while", PARTED, "CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (50); "
         "DROP TABLE rest", holds("id", [1, 2, 11]))
case.add("new_leaf_emptied", PARTED, "CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (50); "
         "TRUNCATE rest", holds("id", [1, 2, 11]))
case.add("unlogged_a_while", PARTED, "BEGIN; ALTER TABLE low SET UNLOGGED; DELETE FROM low WHERE id = 1; "
         "ALTER TABLE low SET LOGGED; COMMIT", holds("id", [2, 11]))
case.add("root_column", PARTED, f"ALTER TABLE t ADD x int DEFAULT 5; {TOUCH}", holds("x", [5, 5, 5]))

case.add("made_later", "", f"{PLAIN}; DELETE FROM t WHERE id > 2", holds("id", [1, 2]))
case.add("logged_later", PLAIN.replace("CREATE", "CREATE UNLOGGED"), "ALTER TABLE t SET LOGGED",
         holds("id", list(range(1, 21))))
case.add("dropped", PLAIN, f"{TOUCH}; DROP TABLE t", ends)
case.add("renamed", PLAIN, f"{TOUCH}; ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 1", ends)
case.add("moved", PLAIN, "CREATE SCHEMA elsewhere; ALTER TABLE t SET SCHEMA elsewhere", ends)
case.add("schema_renamed", PLAIN, "ALTER SCHEMA schema_renamed RENAME TO other_name", ends)
case.add("recreated", PLAIN, "DROP TABLE t; CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES ('x')",
         holds("k", ["x"]), alone=True)
case.add("swapped", f"{PLAIN}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (50)",
         f"ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u; {TOUCH}; "
         "INSERT INTO t VALUES (51); DELETE FROM u WHERE id = 1", holds("id", [50, 51]))


@case(PARTED, f"{ATTACH}; UPDATE t SET v = 0 WHERE id = 1")
def only_the_attached_rows_are_scanned(test, outcome):
    test.assertEqual([row["key"] for row in outcome.later()], [[1], [21], [22]])
    test.assertEqual(outcome.later("spare"), [TRUNCATE])


@case(PARTED, """BEGIN; ALTER TABLE low ALTER v SET NOT NULL; CREATE UNIQUE INDEX i ON low (v);
    ALTER TABLE low REPLICA IDENTITY USING INDEX i; DELETE FROM t WHERE id = 1;
    UPDATE t SET id = 3, v = 3 WHERE id = 2; ALTER TABLE low REPLICA IDENTITY DEFAULT; COMMIT""")
def leaf_logs_another_key(test, outcome):
    test.assertEqual(outcome.later()[0], TRUNCATE)
    test.assertCountEqual([row["key"] for row in outcome.later()[1:]], [[3], [11]])


@case(PARTED_BAG, """BEGIN; CREATE TABLE rest PARTITION OF t (PRIMARY KEY (id)) DEFAULT;
    INSERT INTO t VALUES (2, 2), (3, 3); DELETE FROM t WHERE id = 2; UPDATE t SET v = 4 WHERE id = 3;
    ALTER TABLE rest REPLICA IDENTITY FULL; COMMIT""")
def leaf_of_a_bag_logs_only_its_key(test, outcome):
    rows = outcome.later()
    test.assertEqual([row["after"] and row["after"]["v"] for row in rows[:3]], [2, 3, None])
    test.assertEqual(rows[2], TRUNCATE)
    test.assertCountEqual([row["after"] for row in rows[3:]], [{"id": 1, "v": 1}, {"id": 3, "v": 4}])


@case(PARTED, """BEGIN; ALTER TABLE low REPLICA IDENTITY FULL; ALTER TABLE t DROP CONSTRAINT t_pkey;
    DELETE FROM low WHERE id = 1; ALTER TABLE t ADD PRIMARY KEY (id); COMMIT""")
def root_without_identity_a_while(test, outcome):
    test.assertEqual(outcome.later()[0], TRUNCATE)
    test.assertCountEqual([row["key"] for row in outcome.later()[1:]], [[2], [11]])


class SchemaTest(CaseRunner, DatabaseTest):
    cases = case
    may_rescan = True

    def test_tables_divided_between_aggregators(self):
        self.run_each_alone()

    def test_beside_a_running_feed(self):
        self.run_beside_a_feed()
