"""Servers unlike Debian's: on Windows, of a managed service, or newer than this libpq."""

from tests.harness.database import QUICK, DatabaseTest, newest_programs
from tests.harness.program import wait_until
from tests.postgres.valve import Valve
from tools.throwaway_postgres import Cluster

KEYED = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"


class Windows(Valve):
    """Spoils the setting's value, so that the server refuses it with the code that Windows does."""

    def rewrite(self, data):
        return data.replace(b"check_interval', '1s'", b"check_interval', '-1'")


class OtherServersTest(DatabaseTest):
    def test_a_server_that_cannot_check_its_clients(self):
        self.database.query(f"""CREATE TABLE t (at timestamptz PRIMARY KEY); INSERT INTO t VALUES (now());
            ALTER DATABASE {self.database.name} SET TimeZone = 'Asia/Tokyo'""")
        windows = Windows(self.database, query=b"client_connection_check_interval")
        self.addCleanup(windows.close)
        self.catch_up(url=windows.url)
        self.assertTrue(windows.queries)
        self.check()

    def test_a_parameter_that_libpq_lacks(self):
        url = "postgres://me:secret@127.0.0.1:1/shop"
        log = self.catch_up(url=f"{url}?sslmode=disable&of_the_future=1", status=2).log
        self.assertRegex(log, r'libpq \d+ has no parameter "of_the_future"')
        for url in (f"{url}?password=a&secret=b", "postgres://me:a/b?secret=c@127.0.0.1:1/shop"):
            log += self.catch_up(url=url, status=2).log
        self.assertNotIn("secret", log)

    def test_remedies_for_a_managed_service(self):
        with Cluster(wal_level="replica", **QUICK) as cluster:
            cluster.psql(cluster.url(), """CREATE ROLE rds_replication; CREATE ROLE app LOGIN;
                GRANT CREATE ON DATABASE postgres TO app""")
            url = cluster.url("postgres", "app")
            self.assertIn("set rds.logical_replication = 1 in", self.catch_up(url=url, status=1).log)
            cluster.stop()
            cluster.settings["wal_level"] = "logical"
            cluster.start()
            self.assertIn("run: GRANT rds_replication TO app;", self.catch_up(url=url, status=1).log)

    def test_a_table_of_a_superuser(self):
        self.database.query(f"""{KEYED}; CREATE ROLE guest LOGIN REPLICATION; GRANT SELECT ON t TO guest;
            GRANT CREATE ON DATABASE {self.database.name} TO guest""")
        log = self.catch_up("--table=t", url=self.cluster.url(self.database.name, "guest"), status=1).log
        self.assertRegex(log, "only by its owner; .*--with publication=NAME")
        self.assertNotIn("run:", log)


class IdleSlotTest(DatabaseTest):
    programs = staticmethod(newest_programs)

    def test_the_reason_is_the_servers(self):
        self.database.query(KEYED)
        self.catch_up()
        self.database.script("ALTER SYSTEM SET idle_replication_slot_timeout = 1; SELECT pg_reload_conf()")
        wait_until(lambda: self.database.script(
            "CHECKPOINT; SELECT invalidation_reason FROM pg_replication_slots").strip(), "the slot is lost")
        self.assertRegex(self.catch_up(status=1).log,
                         r"invalidated \(idle_timeout\).*raise idle_replication_slot_timeout.*--rescan")
