"""Types with a cast to json of their own."""

from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink


class CastsTest(DatabaseTest):
    def verify(self):
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)

    def values(self, table):
        return [row.fields["after"]["v"] for row in Sink(self.sink).of(table)]

    def test_they_come_as_their_text(self):
        self.database.script("""CREATE TYPE e AS ENUM ('a b'); CREATE TYPE pair AS (e e, at timestamptz);
            CREATE FUNCTION f(e) RETURNS json RETURN '1'::json; CREATE CAST (e AS json) WITH FUNCTION f;
            CREATE TABLE plain (id serial PRIMARY KEY, v e);
            CREATE TABLE nested (id serial PRIMARY KEY, v pair[])""")
        for _ in ("scan", "log"):
            self.database.query("""INSERT INTO plain (v) VALUES ('a b'), (NULL); INSERT INTO nested (v)
                VALUES (ARRAY[('a b', '2030-01-31Z')::pair, (NULL, NULL)::pair, NULL]), ('{}')""")
            self.catch_up()
        self.assertCountEqual(self.values("plain"), ["a b", None] * 2)
        pairs = [{"e": "a b", "at": "2030-01-31T00:00:00Z"}, {"e": None, "at": None}, None]
        self.assertCountEqual(self.values("nested"), [pairs, []] * 2)
        self.verify()
