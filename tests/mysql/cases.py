"""What the tests of MySQL's sources share."""

import contextlib
import threading

import pymysql

from tests.harness.program import wait_until
from tests.harness.sink import Sink, published_files
from tests.mysql.expected import Expected
from tests.mysql.servers import ServerTest, run

ITEM = "CREATE TABLE item (id int PRIMARY KEY, name varchar(40)); INSERT INTO item VALUES (1, 'a'), (2, 'b')"


def numbers(count):
    """A table expression whose column n runs from 0."""
    digit = "(" + " UNION ALL ".join(f"SELECT {n} d" for n in range(10)) + ")"
    places = range(len(str(count - 1)))
    total = " + ".join(f"{10**place} * p{place}.d" for place in places)
    tables = ", ".join(f"{digit} p{place}" for place in places)
    return f"(SELECT {total} n FROM {tables} WHERE {total} < {count}) numbers"


def truncates(rows):
    return sum("truncate" in row.fields for row in rows)


def afters(rows):
    return [row.fields["after"] for row in rows]


def compare(sink, database, tables=None):
    """Holds the sink to the guarantees, and its last RESOLVED to the database. Returns it."""
    sink = Sink(sink)
    found = sink.tables()
    if tables is None:
        tables = [name for name, in database.query("SHOW TABLES")]
        for (_, topic), table in found.items():
            assert topic in tables or not table.contents(), f"{topic} is gone, but the feed has its rows"
    for table in tables:
        Expected(database, table).compare_json(found)
    return sink


class Writer:
    """Runs statements in a thread of its own, until its block ends."""

    def __init__(self, database, statement_of):
        self.database, self.statement_of = database, statement_of
        self.count, self.failure, self.stopped = 0, None, threading.Event()
        self.thread = threading.Thread(target=self.write)

    def write(self):
        try:
            with self.database.connect() as connection:
                while not self.stopped.wait(0.002):
                    run(connection, self.statement_of(self.count))
                    self.count += 1
        except pymysql.Error as failure:
            self.failure = failure

    def await_writes(self, count=20):
        goal = self.count + count
        wait_until(lambda: self.count >= goal or self.failure, "it has written")

    def __enter__(self):
        self.thread.start()
        self.await_writes()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.thread.join()
        assert self.failure is None, self.failure


class FeedTest(ServerTest):
    def check(self, *tables):
        return compare(self.sink, self.database, tables or None)

    def begin(self, sql=ITEM, *flags):
        self.database.query(sql)
        return self.catch_up(*flags)

    def follow(self, sql, *flags):
        """Runs the SQL while the feed is stopped. Returns the feed's log, once it equals the database."""
        log = self.begin(sql, *flags).log
        self.check()
        return log

    def rows(self, topic="item"):
        return Sink(self.sink).of(topic)

    def data_files(self):
        return [path for path in published_files(self.sink) if path.suffix != ".RESOLVED"]

    @contextlib.contextmanager
    def setting(self, name, value):
        before = self.server.value(f"SELECT @@global.{name}")
        self.server.query(f"SET GLOBAL {name} = %s", [value])
        try:
            yield
        finally:
            self.server.query(f"SET GLOBAL {name} = %s", [before])
