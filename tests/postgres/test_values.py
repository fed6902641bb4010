"""Every kind of value, once in a scan and once in the log, in a database with odd display settings."""

from decimal import Decimal

from tests.harness.database import DatabaseTest
from tests.postgres.cases import CaseRunner, Cases

cases = Cases()


def values(name, type_sql, pairs, types=""):
    """Each pair is a literal and its JSON. The type is also tried in an array and in a composite."""
    rows = ", ".join(f"({number}, ($v${text}$v$)::{type_sql})" for number, (text, _) in enumerate(pairs))

    def expect(test, outcome):
        # Compared as text too, since 1.50 equals 1.5 and True equals 1.
        test.assertEqual(repr(outcome.column("v")), repr(2 * [*(json for _, json in pairs), None]))

    cases.add(f"of_{name}", f"""{types};
        CREATE DOMAIN item AS {type_sql};
        CREATE TYPE holder AS (one item, many item[]);
        CREATE TABLE t (id int PRIMARY KEY, v {type_sql}, many item[], held holder);
        INSERT INTO t SELECT id, v, ARRAY[v::item, NULL::item], ROW(v, ARRAY[v::item])::holder
            FROM (VALUES {rows}, (99, NULL)) given(id, v)""",
              "INSERT INTO t SELECT id + 100, v, many, held FROM t", expect)


def texts(name, type_sql, *literals, types=""):
    values(name, type_sql, [(literal, literal) for literal in literals], types)


values("int8", "int8", [(str(n), n) for n in (-2**63, 2**53 + 1, 2**63 - 1, 0)])
values("int2", "int2", [("-32768", -32768)])
values("numeric", "numeric", [
    ("7.2500", Decimal("7.2500")), ("NaN", "NaN"), ("inf", "Infinity"), ("-inf", "-Infinity"),
    ("1e300", Decimal(10**300)), ("-0.000000000000000000000000000003", Decimal("-3e-30"))])
values("float8", "float8", [
    ("0.30000000000000004", Decimal("0.30000000000000004")), ("1e100", Decimal("1e+100")), ("-0", 0),
    ("4.9e-324", Decimal("5e-324")), ("nan", "NaN"), ("-inf", "-Infinity")])
values("float4", "float4", [("1.1", Decimal("1.1")), ("inf", "Infinity"), ("1e-40", Decimal("1e-40"))])
values("bool", "bool", [("yes", True), ("no", False)])
texts("text", "text", "", " ", "NULL", "\\N", "\\.", 'a"b\\c', "tab\tline\nreturn\r", "\x01\x1f\x7f\b\f\v",
      "{(,)}", "é日本😀\u2028", "x" * 31 + '"' + "é" * 40)
values("bpchar", "char(4)", [("ab", "ab  ")])
texts("name", "name", "a name")
texts("char", '"char"', "q", "")
texts("bytea", "bytea", "\\x", "\\x00275cff")
texts("date", "date", "2030-01-02", "0044-03-15 BC", "infinity", "-infinity", "5874897-12-31")
values("timestamp", "timestamp", [
    ("2030-01-02 03:04:05", "2030-01-02T03:04:05"), ("0001-01-01 00:00:00.5 BC", "0001-01-01T00:00:00.5 BC"),
    ("294276-12-31 23:59:59.999999", "294276-12-31T23:59:59.999999"), ("-infinity", "-infinity")])
values("timestamptz", "timestamptz", [
    ("2030-01-02 03:04:05.06+02", "2030-01-02T01:04:05.06Z"), ("infinity", "infinity"),
    ("0753-04-21 12:00+00 BC", "0753-04-21T12:00:00Z BC"), ("12000-01-01 00:00+00", "12000-01-01T00:00:00Z")])
texts("time", "time", "24:00:00", "01:02:03.000004")
texts("timetz", "timetz", "01:02:03+00", "01:02:03-07:30")
texts("interval", "interval", "-2 years +3 days -04:05:06.7", "00:00:00")
values("json", "json", [
    ('{"a":\r\n\t1, "a": [2.50, null]}', {"a": [Decimal("2.50"), None]}), (' "\\u0000\\ud800" ', "\0\ud800"),
    ("1E+999", Decimal("1e999")), ("null", None), ('"NULL"', "NULL"), ("{}", {})])
values("jsonb", "jsonb", [('{"k\\n": [true, "\\\\"]}', {"k\n": [True, "\\"]}), ("1.0", Decimal("1.0"))])
texts("jsonpath", "jsonpath", '$."a"[*]')
texts("xml", "xml", '<a b="c">\n</a>')
texts("uuid", "uuid", "00000000-0000-4000-8000-00000000000f")
texts("money", "money", "-$1,234.50")
texts("inet", "inet", "192.0.2.1", "2001:db8::1/64")
texts("cidr", "cidr", "192.0.2.0/24")
texts("macaddr", "macaddr", "02:00:00:00:00:01")
texts("macaddr8", "macaddr8", "02:00:00:00:00:00:00:01")
texts("varbit", "varbit", "", "0101")
texts("bit", "bit(3)", "001")
texts("point", "point", "(0.30000000000000004,2)")
texts("line", "line", "{1,2,3}")
texts("lseg", "lseg", "[(0,0),(1,1)]")
texts("box", "box", "(5,6),(1,2)")
texts("path", "path", "((0,0),(1,1))")
texts("polygon", "polygon", "((0,0),(1,1),(2,0))")
texts("circle", "circle", "<(1,2),3>")
texts("tsvector", "tsvector", "'it''s':1A")
texts("tsquery", "tsquery", "'a' & !'b'")
texts("oid", "oid", "4294967295")
texts("xid8", "xid8", "12")
texts("tid", "tid", "(1,2)")
texts("lsn", "pg_lsn", "A/B")
texts("snapshot", "pg_snapshot", "10:20:11,12")
texts("regclass", "regclass", "pg_class", "seen", types="CREATE VIEW public.seen AS SELECT")
texts("regtype", "regtype", "integer")
texts("tstzrange", "tstzrange", '["2030-01-02 03:04:05+00",)', "empty")
texts("multirange", "nummultirange", "{[1.0,2),[3,4]}", "{}")
values("int2vector", "int2vector", [("1 -2", [1, -2]), ("", [])])
values("oidvector", "oidvector", [("23 25", ["23", "25"])])
values("text_array", "text[]", [
    ('{NULL,"NULL",null ,"", " a ","b,c","{","\\"","\\\\"}',
     [None, "NULL", None, "", " a ", "b,c", "{", '"', "\\"]),
    ("[0:1][-3:-3]={{a},{=}}", [["a"], ["="]]), ("{}", [])])
values("cube", "float8[]", [("{{{1,NaN}},{{NULL,-2.5}}}", [[[1, "NaN"]], [[None, Decimal("-2.5")]]])])
values("box_array", "box[]", [("{(1,1),(0,0);NULL}", ["(1,1),(0,0)", None])])
texts("enum", "mood", "", "NULL", 'so, "so"', types="""CREATE TYPE mood AS ENUM ('', 'NULL', 'so, "so"')""")
values("domain", "tiny", [("3", 3)], "CREATE DOMAIN small AS int2; CREATE DOMAIN tiny AS small")
values("composite", "outside", [
    ('("(""2030-01-02 03:04:05+00"","""")",{1},"{""a"": 1}")',
     {'in"side': {"at": "2030-01-02T03:04:05Z", "1:)": ""}, "list": [1], "doc": {"a": 1}}),
    ("(,,)", {'in"side': None, "list": None, "doc": None})],
    '''CREATE TYPE inside AS (at timestamptz, gone int, "1:)" text); ALTER TYPE inside DROP ATTRIBUTE gone;
    CREATE TYPE outside AS ("in""side" inside, list int[], doc json)''')
values("no_fields", "hollow", [("()", {})], "CREATE TYPE hollow AS ()")
values("one_field", "single", [("()", {"a": None})], "CREATE TYPE single AS (a int)")
values("table_row", "other", [("(1,2)", {"a": 1, "b": 2})],
       "CREATE TABLE other (a int PRIMARY KEY, b int GENERATED ALWAYS AS (a * 2) STORED)")
texts("own_range", "words", '["a b",c)', types="CREATE TYPE words AS RANGE (subtype = text)")
values("hstore", "hstore", [('a=>1, "b\\""=>NULL, ""=>"NULL"', {"": "NULL", "a": "1", 'b"': None}), ("", {})])
texts("citext", "citext", "MiXed")
texts("ltree", "ltree", "a.b")


class ValuesTest(CaseRunner, DatabaseTest):
    cases = cases
    prelude = """CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
        SELECT format('ALTER DATABASE %I SET %s', current_database(), setting) FROM unnest(ARRAY[
            'DateStyle = German', 'TimeZone = ''Pacific/Chatham''', 'IntervalStyle = iso_8601',
            'extra_float_digits = -9', 'bytea_output = escape', 'standard_conforming_strings = off',
            'default_transaction_isolation = serializable', 'search_path = public, pg_catalog'
        ]) setting \\gexec"""
