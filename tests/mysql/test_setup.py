"""Logging in, the checks of a new feed, and the commands around one."""

import json
import os
import time

from tests.harness import lake
from tests.harness.sink import Sink, parse_time
from tests.mysql.cases import ITEM, FeedTest, truncates
from tests.mysql.servers import MARIADB, Database
from tests.network.appliance import Appliance


class Setup:
    def refusal(self, *flags, url=None, status=1):
        return self.catch_up(*flags, url=url, status=status).log

    def test_each_setting_is_refused_with_the_statement_that_mends_it(self):
        self.database.query(ITEM)
        with self.setting("binlog_row_metadata", "MINIMAL"), self.setting("binlog_row_image", "NOBLOB"):
            statements = [line.partition("run: ")[2] for line in self.refusal().splitlines()
                          if "run: " in line]
            self.assertEqual(len(statements), 2)
            for statement in statements:
                self.server.query(statement)
            self.follow("DO 1")

    def test_each_grant_is_asked_for_with_its_statement(self):
        self.database.query(f"{ITEM}; CREATE USER newcomer; GRANT INSERT ON item TO newcomer")
        url = self.server.url(self.database.name, "newcomer")
        for grant in ("REPLICATION CLIENT", "SELECT", "REPLICATION SLAVE"):
            statement = self.refusal("--table=item", url=url).partition("run: ")[2].splitlines()[0]
            self.assertIn(f"GRANT {grant}", statement)
            self.server.query(statement)
        self.catch_up(url=url)
        self.check()

    def test_a_password_from_an_option_file(self):
        self.database.query(ITEM)
        url = self.server.url(self.database.name, "cdc")
        home = {"env": {**os.environ, "HOME": str(self.folder)}}
        self.assertIn("Access denied", self.start_feed(url=url, **home).wait(1).log)
        (self.folder / ".my.cnf").write_text('[client]\r\npassword = "pw"\r\ndatabase = absent\r\n'
                                             'local-infile = 1\r\n')
        self.start_feed("--until=now", url=url, **home).wait()
        self.catch_up(url=f"mysql:///{self.database.name}?user=root&socket={self.server.socket}")
        self.catch_up(url=f"{url}?defaults-file={self.folder}/.my.cnf&ssl-mode=DISABLED")
        self.check()

    def test_mistakes(self):
        for url in ("mysql://cdc:hidden@127.0.0.1", "mysql://cdc:hid/den@127.0.0.1/db",
                    "mysql://127.0.0.1:x/db", "mysql://127.0.0.1/db?hidden=1",
                    "mysql://127.0.0.1/db?ssl-mode=yes"):
            self.assertNotIn("hid", self.refusal(url=url, status=2))
        self.assertIn("there is no database", self.refusal(url=self.server.url("absent")))
        self.assertIn("there is no table absent", self.refusal("--table=absent"))

    def test_doctor_verify_and_drop(self):
        self.begin()
        report = self.start("doctor", "--source", self.database.url, "--json")
        report.child.wait()
        self.assertIn("sync_binlog = 1", report.output)
        self.assertFalse([finding for finding in json.loads(report.output)
                          if finding["topic"] == "source" and finding["verdict"] == "failure"])
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url)
        self.database.query("SET sql_log_bin = 0; UPDATE item SET name = 'unlogged' WHERE id = 1")
        self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, status=1)
        self.follow("DO 1", "--rescan-table", f"{self.database.name}.Item")
        self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)


class MysqlTest(Setup, FeedTest):
    def test_tls(self):
        self.database.query(ITEM)
        authority = f"ssl-ca={self.server.data}/ca.pem"
        self.catch_up(url=f"{self.database.url}?{authority}")
        options = self.folder / "my.cnf"
        for mode, status in (("VERIFY_CA", 0), ("VERIFY_IDENTITY", 1)):
            options.write_text(f"[client]\n{authority}\nssl-mode={mode}\n")
            log = self.catch_up(url=f"{self.database.url}?defaults-file={options}", status=status).log
        self.assertIn("certificate", log)
        self.assertIn("certificate",
                      self.refusal(url=f"{self.database.url}?{authority}&ssl-mode=verify_identity"))

    def test_shards_through_a_relay(self):
        shards = {"eu": self.database, "us": Database(self.server)}
        appliance = Appliance(self, appliance={"cores": 1}).start()
        for name, database in shards.items():
            database.query(f"{ITEM}; CREATE TABLE Later (id int PRIMARY KEY); INSERT INTO Later VALUES (1)")
            appliance.start_relay(appliance.create_key(name, name), {name: database.url})

        def wait_until_current():
            now = time.time_ns(), 0
            appliance.wait_until(lambda: (resolved := appliance.feed("shop")["resolved"]) and
                                 parse_time(resolved) > now, "the feed has caught up")
        appliance.command("feed", "create", "shop", "--source=eu", "--source=us", "--sink", self.sink,
                          "--table=item", "--with=resolved=50ms", "--with=min_checkpoint_frequency=50ms")
        wait_until_current()
        shards["us"].query("DELETE FROM item WHERE id = 1")
        appliance.command("feed", "alter", "shop", "--add-table=Later")
        wait_until_current()
        sink = Sink(self.sink)
        self.assertEqual({name: len(table.keyed) for name, table in sink.tables().items()},
                         {("eu", "item"): 2, ("us", "item"): 1, ("eu", "Later"): 1, ("us", "Later"): 1})
        self.assertEqual(truncates(sink.rows), 0)

    def test_shards_share_an_iceberg_table(self):
        lake.start()
        shards = [self.database, Database(self.server)]
        flags = []
        for database in shards:
            database.query(ITEM)
            flags.append(f"--source={database.name}={database.url}")
        self.tidemark("run", *flags, "--sink", self.sink, "--with=format=iceberg", "--until=now")
        table, = self.sink.glob("db*/item")
        self.assertEqual(len(lake.table_rows(table)), 4)


class MariadbTest(Setup, FeedTest):
    flavour = MARIADB
    settings = {"binlog_ignore_db": "unlogged"}

    def test_tls_that_is_required_and_missing(self):
        self.assertIn("offers no TLS", self.refusal(url=f"{self.database.url}?ssl-mode=required"))

    def test_tls_that_an_option_file_demands(self):
        self.database.query(ITEM)
        options, included = self.folder / "my.cnf", self.folder / "tls.cnf"
        options.write_text(f"[client]\nssl-mode = disabled\n!include {included}\n[mysql]\nssl-mode = no\n")
        url = f"{self.database.url}?defaults-file={options}"
        for line, message in (("ssl_mode = 'REQUIRED' # policy", "offers no TLS"),
                              ("ssl-mode=verify_ca", "needs ssl-ca"), ("ssl-mode=yes", "in an option file")):
            included.write_text(f"[client]\r\n{line}\r\n")
            self.assertIn(message, self.refusal(url=url))
        self.catch_up(url=f"{url}&ssl-mode=preferred")
        for line in ("ssl-verify-server-cert", "ssl-ca = /etc/ssl/certs/ca-certificates.crt"):
            options.write_text(f"[tidemark]\n{line}\n")
            self.assertRegex(self.start("verify", "--sink", self.sink, "--source", url).wait(1).log, "TLS")

    def test_a_database_that_is_kept_out_of_the_log(self):
        unlogged = Database(self.server, "unlogged")
        unlogged.query(ITEM)
        self.assertIn("unlogged.item is kept out of the log", self.catch_up(url=unlogged.url).log)
