"""Reaching etcd: URLs, TLS, users and their permissions. No password is ever shown."""

import os
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

from tests.harness.program import FAST, wait_until
from tests.sinks.etcd import Etcd, EtcdTest, delete, make_certificate, put
from tests.sinks.tap import Tap

SECRET = "hunter2"
PASSWORD = f"{SECRET}@/:?&% é"
LOGIN = f"feed:{quote(PASSWORD, safe='')}@"
PROGRESS_REQUEST = b"\0\0\0\0\2\x1a\0"


class AccessTest(EtcdTest):
    def expect_refusal(self, url, words, status=1, **popen):
        log = self.catch_up(url=url, status=status, **popen).log
        self.assertIn(words, log)
        self.assertNotIn(SECRET, log)

    def test_malformed_urls(self):
        for rest in ("", "/app", "127.0.0.1:0", "127.0.0.1:65536", "127.0.0.1:1,", "[::1", "127.0.0.1:1/%f",
                     f"feed:{SECRET}", f"feed:1/{SECRET}@127.0.0.1:1", f"feed:1?{SECRET}@127.0.0.1:1",
                     f"feed:a@{SECRET}@127.0.0.1:1", f"feed:{SECRET}%00@127.0.0.1:1",
                     f"127.0.0.1:1?password=a&{SECRET}=1", f"127.0.0.1:1?{SECRET}", "127.0.0.1:1?tls=maybe",
                     "127.0.0.1:1/a?prefix=b", f"feed:{SECRET}@127.0.0.1:1?password_file=f"):
            with self.subTest(rest):
                self.expect_refusal(f"etcd://{rest}", "an etcd URL", status=2)

    def test_no_server(self):
        etcd = Etcd(self, 2)
        for member in etcd.members:
            self.expect_refusal(etcd.url(user=LOGIN), f"etcd at {member.address}: Connection refused")

    def test_tls(self):
        for authority in ("ca", "stranger"):
            make_certificate(self, authority)
        for name in ("server", "feed"):
            make_certificate(self, name, "-CA", "ca.pem", "-CAkey", "ca.key",
                             "-addext", "subjectAltName=IP:127.0.0.1")
        self.etcd = Etcd(self)
        member = self.etcd.members[0]
        secure = f"127.0.0.1:{member.tls_port}"
        self.etcd.start("--listen-client-urls", f"http://{member.address},https://{secure}",
                        "--cert-file", self.folder / "server.pem", "--key-file", self.folder / "server.key",
                        "--trusted-ca-file", self.folder / "ca.pem", "--client-cert-auth")
        client = "cert=feed.pem&key=feed.key"
        for rest, words in {
            secure: "TLS, as in cacert=FILE",
            f"{secure}?cacert=ca.pem": "cert=FILE and key=FILE",
            f"{secure}?cacert=ca.pem&cert=stranger.pem&key=stranger.key": "cert=FILE and key=FILE",
            f"{secure}?cacert=stranger.pem&{client}": "certificate is not trusted",
            f"{secure}?tls=on": "certificate is not trusted",
            f"localhost:{member.tls_port}?cacert=ca.pem&{client}": "hostname mismatch",
            f"{member.address}?cacert=ca.pem": "see that it serves TLS",
            f"{secure}?cacert=absent.pem": "cacert=absent.pem: No such file",
            f"{secure}?cacert=ca.pem&cert=feed.pem": "needs its key",
            f"{secure}?cacert=ca.pem&cert=feed.pem&key=ca.key": "cannot use key=ca.key",
        }.items():
            with self.subTest(rest):
                self.expect_refusal(f"etcd://{rest}", words, cwd=self.folder)
        since = self.etcd.write(put("a", "x" * 500000))
        self.catch_up(url=f"etcd://{secure}?cacert=ca.pem&{client}", cwd=self.folder)

        # With users, the certificate's name is one.
        self.etcd.add_reader("feed", PASSWORD)
        self.etcd.require_users()
        self.etcd.write(put("b", "y" * 500000), delete("a"))
        variables = {"ETCDCTL_CACERT": "ca.pem", "ETCDCTL_CERT": "feed.pem", "ETCDCTL_KEY": "feed.key"}
        self.catch_up(url=f"etcd://{secure}", cwd=self.folder, env={**os.environ, **variables})
        self.check(since=since)

    def test_each_way_to_give_a_password(self):
        self.etcd = Etcd(self).start()
        self.catch_up(url=self.etcd.url(user=LOGIN))
        self.etcd.add_reader("feed", PASSWORD)
        self.etcd.require_users()
        (file := self.folder / "password").write_text(PASSWORD + "\n")
        self.expect_refusal(self.etcd.url(), "it wants a user")
        self.expect_refusal(self.etcd.url(user="feed@"), "a user and a password together")
        self.expect_refusal(self.etcd.url(user=f"feed:{SECRET}@"), "refuses the user or the password")
        self.expect_refusal(self.etcd.url(f"?password_file={file}s", "feed@"), "No such file")
        for url, variables in ((self.etcd.url(user=LOGIN), {}),
                               (self.etcd.url(f"?user=feed&password={quote(PASSWORD)}"), {}),
                               (self.etcd.url(f"?password_file={file}", "feed@"), {}),
                               (self.etcd.url(user="feed@"), {"ETCDCTL_PASSWORD": PASSWORD}),
                               (self.etcd.url(), {"ETCDCTL_USER": f"feed:{PASSWORD}"})):
            self.etcd.write(put("a", "1"))
            self.catch_up(url=url, env={**os.environ, **variables})
        self.check(since=1)

    def test_tokens_are_renewed_and_nothing_shows_the_password(self):
        (key := self.folder / "jwt").write_text("a key for this test")
        self.etcd = Etcd(self).start("--auth-token", f"jwt,sign-method=HS256,priv-key={key},ttl=2s")
        self.etcd.add_reader("feed", PASSWORD)
        self.etcd.require_users()
        control = self.folder / "control"
        feed = self.start_feed(*FAST, "--control", control, url=self.etcd.url(user=LOGIN))
        self.wait_for_feed(feed)
        self.etcd.add_reader("another", "makes every token stale")
        self.wait_for_feed(feed)
        time.sleep(3)
        self.etcd.write(put("a", "1"))
        self.wait_for_feed(feed)
        self.assertNotIn("trying again", feed.log)
        shown = [Path(f"/proc/{feed.child.pid}/cmdline").read_text(),
                 self.tidemark("status", "--json", "--control", control).output,
                 self.tidemark("feed", "show", "default", "--json", "--control", control).output]
        self.etcd.call("auth/user/changepw", name="feed", password="another")
        self.assertIn("refuses the user or the password", feed.wait(1).log)
        self.assertNotIn(SECRET, " ".join([*shown, feed.log]))
        self.assertEqual(subprocess.run(["grep", "-rq", SECRET, self.sink]).returncode, 1)
        self.check(since=1)

    def start_with_a_reader_of_app(self):
        self.etcd = Etcd(self).start()
        self.etcd.add_reader("feed", PASSWORD, "/app/")
        self.etcd.require_users()
        return self.etcd.write(put("/app/a", "1"), put("/other", "1"))

    def tap_as_version(self, version):
        """It also holds a request for progress until `awaited` has been sent, as a mended etcd would."""
        actual = self.etcd.members[0].version.encode()
        self.awaited = None

        def to_client(data):
            if self.awaited and self.awaited in data:
                self.awaited = None
            return data.replace(actual, version.ljust(len(actual)))

        def to_server(data):
            if PROGRESS_REQUEST in data:
                wait_until(lambda: self.awaited is None, "the events are sent")
            return data
        return f"etcd://{LOGIN}{Tap(self, self.etcd.members[0].port, to_client, to_server).address}/app/"

    def test_a_reader_of_a_prefix_can_only_export_from_an_old_server(self):
        self.start_with_a_reader_of_app()
        self.expect_refusal(self.etcd.url("", LOGIN), "may not read every key")
        self.expect_refusal(self.etcd.url("/app", LOGIN), "may not read all keys with the URL's prefix")
        for version in (b"3.4.35", b"3.5.17", b"3.3.99"):
            self.expect_refusal(self.tap_as_version(version), "upgrade to 3.4.36, 3.5.18 or later")
        self.start_feed("--with", "initial_scan=only", url=self.tap_as_version(b"3.4.23")).wait()
        self.check("/app/")

    def test_a_reader_of_a_prefix_follows_a_mended_server(self):
        since = self.start_with_a_reader_of_app()
        self.catch_up(url=self.tap_as_version(b"3.4.36"))
        url = self.tap_as_version(b"3.5.18")
        self.etcd.write(put("/other", "2"))
        self.etcd.write(put("/app/b", "newest"), delete("/app/a"))
        last = self.etcd.write(put("/other", "3"))
        self.awaited = b"newest"
        self.catch_up(url=url)
        self.check("/app/", since)
        self.etcd.compact(last)
        self.etcd.write(put("/app/c", "latest"))
        self.awaited = b"latest"
        self.catch_up(url=url)
        self.assertEqual(len(self.check("/app/").rows), 4)

    def test_a_reader_of_a_prefix_finds_a_restore(self):
        self.start_with_a_reader_of_app()
        snapshot = self.etcd.save()
        self.etcd.write(put("/app/a", "2"))
        url = self.tap_as_version(b"3.5.18")
        self.catch_up(url=url)
        self.etcd.restore(snapshot)
        for value in "234":
            self.etcd.write(put("/other", value))
        self.expect_refusal(url, "are not those that the feed has read")
        self.catch_up("--rescan", url=url)
        self.check("/app/")
