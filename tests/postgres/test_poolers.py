"""A source URL that leads to a pooler, or to a proxy."""

import contextlib
import itertools
import struct

import psycopg2

from tests.harness.database import DatabaseTest
from tests.postgres.valve import Valve
from tools.ports import free_ports
from tools.throwaway_postgres import server_identity

SESSION = "SELECT pg_backend_pid(), array_agg(name || '=' || setting ORDER BY name) FROM pg_settings"
KEY_DATA = b"K" + struct.pack(">i", 12)


class KeyFaker(Valve):
    """Gives each client a session of its own, under a process id that it makes up."""

    def forward(self, source, target):
        if source.getpeername()[1] == self.server_port:
            greeting = b""
            while not greeting.endswith(b"Z\0\0\0\5I") and (data := source.recv(1 << 16)):
                greeting += data
            before, found, after = greeting.partition(KEY_DATA)
            target.sendall(before + found + struct.pack(">i", 1) + after[4:] if found else greeting)
        super().forward(source, target)


class ReplicatingPooler(KeyFaker):
    """Like PgBouncer from 1.23 on, it passes `replication` on, and not the client's encoding."""

    def forward(self, source, target):
        if target.getpeername()[1] == self.server_port:
            start = source.recv(1 << 16)[4:].replace(b"client_encoding\0UTF8\0", b"")
            target.sendall(struct.pack(">i", 4 + len(start)) + start)
        super().forward(source, target)


class PoolersTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")

    def ask(self, url, sql):
        with contextlib.closing(psycopg2.connect(url, application_name="shop")) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall()

    def pooler(self, mode, ignored):
        """It has one connection to the server, and never resets that."""
        port = free_ports(1)
        settings = self.folder / f"{port}.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.cluster.port} user=postgres\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = {mode}\ndefault_pool_size = 1\nserver_reset_query =\n"
            f"ignore_startup_parameters = {ignored}\n")
        self.folder.chmod(0o755)
        process = self.spawn("/usr/sbin/pgbouncer", settings, **server_identity())
        process.wait_until(lambda: "process up" in process.log, "the pooler listens")
        return f"postgres://postgres@127.0.0.1:{port}/{self.database.name}"

    def test_each_command_is_refused_and_leaves_the_session_as_it_was(self):
        self.catch_up()
        holdings = self.database.holdings()
        for mode, ignored in [*itertools.product(["session", "transaction", "statement"], ["replication"]),
                              ("transaction", "options")]:
            url = self.pooler(mode, ignored)
            session = self.ask(url, SESSION)
            for command in [("run", "--sink", self.folder / "new"), ("run", "--sink", self.sink),
                            ("verify", "--sink", self.sink), ("drop", "--sink", self.sink)]:
                with self.subTest(mode=mode, ignored=ignored, command=command):
                    log = self.tidemark(*command, "--source", url, status=1).log
                    self.assertIn("connection pooler; connect directly", log)
                    self.assertEqual(self.ask(url, SESSION), session)
        self.assertEqual(self.database.holdings(), holdings)

    def test_behind_a_pooler_that_can_replicate_only_walsenders_are_kept(self):
        pooler = ReplicatingPooler(self.database, lambda number, sql: True)
        self.addCleanup(pooler.close)
        feed = self.start_feed("--until", "now", url=pooler.url)
        feed.wait_until(lambda: pooler.held, "the scan is held")
        self.assertEqual(self.database.query("SELECT DISTINCT backend_type FROM pg_stat_activity WHERE "
                                             "application_name = 'tidemark'"), [("walsender",)])
        pooler.open()
        feed.wait()
        self.database.query("INSERT INTO t VALUES (2)")
        self.catch_up(url=pooler.url)
        self.assertEqual(len(self.check().rows), 2)
        self.tidemark("verify", "--sink", self.sink, "--source", pooler.url)
        self.tidemark("drop", "--sink", self.sink, "--source", pooler.url)
        self.assertEqual(self.database.holdings(), [])

    def test_a_proxy_that_only_makes_up_the_process_id_works(self):
        proxy = KeyFaker(self.database)
        self.addCleanup(proxy.close)
        with contextlib.closing(psycopg2.connect(proxy.url)) as connection:
            self.assertEqual(connection.get_backend_pid(), 1)
        self.catch_up(url=proxy.url)
        self.database.query("INSERT INTO t VALUES (2)")
        self.catch_up(url=f"{proxy.url}&application_name=")
        self.assertEqual(len(self.check().rows), 2)
        self.tidemark("verify", "--sink", self.sink, "--source", proxy.url)
