"""Geometries, against a real PostGIS."""

from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink

RING = "(0 0,4 0,4 4,0 0)"
GEOMETRIES = [
    "POINT(1 2)", "SRID=4326;POINT(11.5 48.25)", "POINT Z(1 2 3)", "POINT M(1 2 3)", "POINT ZM(1 2 3 4)",
    "SRID=3857;LINESTRING(0 0,-1 1)", f"SRID=102001;POLYGON({RING},{RING})", "MULTIPOINT(1 2,3 4)",
    "SRID=900913;MULTILINESTRING((0 0,1 1),(2 2,3 3))", f"MULTIPOLYGON(({RING}),({RING},{RING}))",
    f"SRID=4326;GEOMETRYCOLLECTION(POINT(1 2),POLYGON({RING}),MULTIPOINT(1 1),POINT EMPTY)",
    f"TRIANGLE({RING})", f"TIN(({RING}),({RING}))", "SRID=1999;POINT(-0 0)", "SRID=4327;POINT(1e15 1e-8)",
    "MULTILINESTRING(EMPTY,(0 0,1 1))", f"MULTIPOLYGON(EMPTY,({RING}))", "POINT(5e-324 1e23)",
    *(f"{kind} EMPTY" for kind in ("POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING",
                                   "MULTIPOLYGON", "GEOMETRYCOLLECTION", "TRIANGLE", "TIN"))]
NOT_GEOJSON = ["CIRCULARSTRING(0 0,1 1,2 0)", f"POLYHEDRALSURFACE(({RING}))", "POINT(1 NaN)",
               "GEOMETRYCOLLECTION(GEOMETRYCOLLECTION(POINT(1 2)))", "MULTICURVE((0 0,1 1))",
               "GEOMETRYCOLLECTION(CIRCULARSTRING(0 0,1 1,2 0))"]


class PostgisTest(DatabaseTest):
    def test_geometries(self):
        self.database.query("""CREATE SCHEMA "G is"; CREATE EXTENSION postgis SCHEMA "G is";
            ALTER DATABASE {} SET search_path = public, "G is" """.format(self.database.name))
        self.database.script("""CREATE TYPE stop AS (name text, spot geometry);
            CREATE TABLE t (id serial PRIMARY KEY, v geometry, list geometry[], stop stop, earth geography);
            CREATE TABLE odd (id serial PRIMARY KEY, v geometry);
            CREATE TABLE keyed (v geometry PRIMARY KEY)""")
        fill = f"""SET search_path = public, "G is"; SELECT setseed(0);
            INSERT INTO t (v, list, stop, earth)
                SELECT v, ARRAY[[v, NULL], [v, v]], ('a', v)::stop, 'POINT(1 2)'
                FROM unnest(ARRAY{GEOMETRIES}::geometry[]) v;
            INSERT INTO t (v) SELECT ST_Point(2::float8 ^ n, (random() - 0.5) * 10::float8 ^ (n % 20))
                FROM generate_series(-1000, 1000, 4) n;
            INSERT INTO odd (v) SELECT unnest(ARRAY{NOT_GEOJSON}::geometry[])"""
        flags = ("--table=t", "--table=odd")
        self.assertIn('has the geometry "v" in its key', self.catch_up("--table=keyed", status=1).log)
        self.database.script(fill)
        feed = self.start_feed(*FAST, *flags)
        self.wait_for_feed(feed)
        self.database.script(fill)
        self.wait_for_feed(feed)
        self.check(["t"])
        self.assertCountEqual([row.fields["after"]["v"] for row in Sink(self.sink).of("odd")],
                              [v for v, in self.database.query("SELECT v::text FROM odd")])

        self.database.script("""INSERT INTO spatial_ref_sys VALUES (990000, 'our own', 7);
            INSERT INTO t (v) VALUES ('SRID=990000;POINT(1 2)')""")
        feed.wait_until(lambda: "scanning table public.t again" in feed.log, "it sees the new name")
        feed.stop()
        self.catch_up(*flags)
        self.check(["t"])
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
