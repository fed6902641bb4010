"""Taking hold of a database and letting go of it, and each way in which a first run fails."""

import os
from pathlib import Path

from tests.feed.generated import failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST, wait_until
from tests.harness.sink import resolved_times
from tools.ports import free_ports

PASSWORD = "swordfish"


class OrdersTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")

    def refusal(self, *flags, url=None, sink=None, status=1):
        process = self.tidemark("run", "--source", url or self.database.url, "--sink", sink or self.sink,
                                *flags, status=status)
        self.assertEqual(process.log, failure_line(process) + "\n")
        self.assertNotIn(PASSWORD, process.log + process.output)
        self.assertEqual(self.database.holdings(), [])
        self.assertFalse(self.sink.exists())
        return process.log


class ReplicaLevelTest(OrdersTest):
    settings = {"wal_level": "replica"}

    def test_wal_level_is_not_logical(self):
        self.assertIn("ALTER SYSTEM SET wal_level = logical", self.refusal())


class FirstRunTest(OrdersTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        rules = cls.cluster.data / "pg_hba.conf"
        rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        cls.cluster.psql(cls.cluster.url(), f"CREATE ROLE guarded SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
        cls.cluster.stop()
        cls.cluster.start()

    def url(self, user):
        return self.cluster.url(self.database.name, user)

    def test_an_unreachable_server(self):
        port = free_ports(1)
        line = self.refusal(url=f"postgres://guarded:{PASSWORD}@127.0.0.1:{port}/shop")
        self.assertRegex(line, f"{port}.*check that the server is running")

    def test_a_wrong_or_missing_password(self):
        for user in (f"guarded:{PASSWORD}2", "guarded"):
            self.assertIn("give the right password", self.refusal(url=self.url(user)))

    def test_an_unknown_database_table_or_option(self):
        self.assertIn("database's name", self.refusal(url=self.cluster.url("absent")))
        self.assertIn("no table absent", self.refusal("--table=orders", "--table=absent"))
        self.assertIn("no table absent", self.refusal("--exclude=absent"))
        self.assertIn('no option "speed"', self.refusal("--with=speed=1", status=2))

    def test_an_unwritable_sink(self):
        (self.folder / "file").touch()
        self.assertIn("file/lake: Not a directory", self.refusal(sink=self.folder / "file/lake"))

    def test_one_bad_source_leaves_the_others_untouched(self):
        line = self.refusal(f"--source=us={self.cluster.url('absent')}", url=f"eu={self.database.url}")
        self.assertIn("source us: ", line)

    def test_a_mistyped_call_shows_no_password(self):
        url = self.url(f"guarded:{PASSWORD}")
        for wrong in (url.replace("postgres", "postgers", 1), url.replace("://", ":/"), f"{url}?speed=1",
                      self.url(f"guarded:x@{PASSWORD}"), self.url(f"guarded:{PASSWORD}/x"),
                      self.url(f"guarded:{PASSWORD}%zz"), f"user=guarded password={PASSWORD}"):
            with self.subTest(wrong):
                self.refusal(url=wrong, status=2)
        self.refusal(url, status=2)
        self.refusal(sink=url, status=2)

    def test_a_running_feed_shows_and_stores_no_password(self):
        for url in (self.url(f"guarded:{PASSWORD}"), f"{self.url('guarded')}?password={PASSWORD}"):
            before = len(resolved_times(self.sink))
            feed = self.start("run", f"--source={url}", "--sink", self.sink, *FAST)
            feed.wait_until(lambda: len(resolved_times(self.sink)) > before, "it runs")
            command_line = Path(f"/proc/{feed.child.pid}/cmdline").read_text()
            self.assertIn("guarded", command_line)
            self.assertNotIn(PASSWORD, command_line + feed.stop().log)
        for path in filter(Path.is_file, self.sink.rglob("*")):
            self.assertNotIn(PASSWORD.encode(), path.read_bytes())

    def test_the_password_may_come_from_the_environment(self):
        self.tidemark("run", "--source", self.url("guarded"), "--sink", self.sink, "--until=now",
                      env={**os.environ, "PGPASSWORD": PASSWORD})
        self.check()


class DropTest(OrdersTest):
    def drop(self, url=None, status=0):
        return self.tidemark("drop", "--sink", self.sink, "--source", url or self.database.url, status=status)

    def test_it_releases_only_its_own_feed_and_keeps_the_files(self):
        self.tidemark("run", "--source", self.database.url, "--sink", self.folder / "other", "--until=now")
        others = self.database.holdings()
        self.catch_up()
        self.assertGreater(len(self.database.holdings()), len(others))
        wait_until(lambda: not self.database.query("SELECT FROM pg_stat_replication"), "the senders are gone")
        for _ in range(2):
            self.drop()
            self.assertCountEqual(self.database.holdings(), others)
        self.check()

    def test_a_dropped_feed_goes_on_only_with_a_rescan(self):
        self.catch_up()
        self.drop()
        self.database.query("UPDATE orders SET id = 2")
        self.assertIn("--rescan", failure_line(self.catch_up(status=1)))
        self.assertEqual(self.database.holdings(), [])
        self.catch_up("--rescan")
        self.check()

    def test_it_refuses_a_folder_without_a_feed_and_another_database(self):
        self.assertIn("holds no feed", failure_line(self.drop(status=1)))
        self.assertFalse(self.sink.exists())
        self.catch_up()
        failure_line(self.drop(self.new_database().url, status=1))
        self.database.query("INSERT INTO orders VALUES (2)")
        self.catch_up()
        self.check()
