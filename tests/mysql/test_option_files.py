"""Option files as people write them. The server's own client shows what each means."""

import subprocess

from tests.mysql.cases import FeedTest
from tests.mysql.servers import MYSQL, program
from tests.sinks.etcd import make_certificate


class OptionFilesTest(FeedTest):
    def setUp(self):
        super().setUp()
        self.options = self.folder / "my.cnf"
        (self.folder / "conf.d").mkdir()
        self.url = f"mysql:///{self.database.name}?defaults-file={self.options}"
        self.address = f"[client]\nhost = 127.0.0.1\nport = {self.server.port}\n"
        self.login = f"{self.address}user = cdc\npassword = pw\n"

    def include(self, text):
        (self.folder / "conf.d/more.cnf").write_text(text)
        return f"!includedir {self.folder}/conf.d\n"

    def client_logs_in(self):
        return subprocess.run([program(MYSQL, "mysql"), f"--defaults-file={self.options}", "--no-login-paths",
                               "--execute=DO 0"], capture_output=True).returncode == 0

    def refusal(self, text):
        self.options.write_text(text)
        return self.catch_up(url=self.url, status=1).log

    def test_spellings_of_a_login(self):
        self.server.query("""CREATE USER odd IDENTIFIED BY %s;
            GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO odd""", ["p#w; \"x\\y\tz"])
        for text in ["user=cdc #me\npassword=pw # rotated in May\n",
                     "; note\n[mysqld]\nuser=mysql\n[CLIENT] # ours\r\nloose-user=cdc\r\nloose-password='pw'",
                     "user = odd\npassword = \"p#w; \\\"x\\y\\tz\" # quoted\ncompress\ndatabase = mysql\n",
                     "user = root\n" + self.include("[client]\nuser = cdc\npassword = pw\n")]:
            with self.subTest(text):
                self.options.write_text(self.address + text)
                self.assertTrue(self.client_logs_in())
                self.options.write_text("\ufeff" + self.address + text)
                self.catch_up(url=self.url)

    def test_an_authority_is_heeded_however_it_is_named(self):
        make_certificate(self, "stranger")
        for line in ["ssl-ca = {} # ours\n", "loose-ssl-ca = {}\n", "[CLIENT]\nssl_ca = '{}'\n", None]:
            with self.subTest(line):
                def naming(path):
                    included = self.include("" if line else f"[client]\nssl-ca={path}")
                    return self.login + (line or "").format(path) + included
                self.assertIn("certificate", self.refusal(naming(self.folder / "stranger.pem")))
                self.assertFalse(self.client_logs_in())
                self.options.write_text(naming(self.server.data / "ca.pem"))
                self.catch_up(url=self.url)

    def test_each_way_to_ask_for_a_check_of_the_host(self):
        for line in ["ssl-verify-server-cert", "ssl-verify-server-cert = true", "ssl_verify_server_cert=ON"]:
            self.assertIn("certificate", self.refusal(f"{self.login}{line}\n"))
        self.options.write_text(f"{self.login}{line}\nskip-ssl-verify-server-cert\n")
        self.catch_up(url=self.url)

    def test_files_that_cannot_be_used_are_named(self):
        self.assertIn("cannot read /absent.pem", self.refusal(f"{self.login}ssl-ca = /absent.pem\n"))
        self.assertIn(f"line 2 of the option file {self.options} is in no group", self.refusal("\nuser=a"))
        self.assertIn("port in an option file", self.refusal(f"{self.login}port = 33O6\n"))
        self.assertIn("ends a line with CR alone", self.refusal(self.login.replace("\n", "\r")))
        self.options.write_text(self.login, "utf-16")
        self.assertIn("is not UTF-8", self.catch_up(url=self.url, status=1).log)
        self.options.chmod(0o666)
        self.assertIn("chmod o-w", self.refusal(self.login))
