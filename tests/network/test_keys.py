"""Who may connect, and what they may claim."""

import shutil
import socket
import ssl
import stat
import unittest
from contextlib import ExitStack

from tests.harness.program import BUILD, PATIENCE_S
from tests.harness.sink import published_files
from tests.network.appliance import Appliance
from tests.network.generated import GeneratedTest

ROWS = "gen://?rows=1000"


class KeysTest(GeneratedTest):
    def setUp(self):
        super().setUp()
        self.appliance = Appliance(self).start()

    def await_refusal(self, reason):
        self.appliance.wait_until(lambda: self.appliance.relays()["refused"][reason] > 0,
                                  f"{reason} is counted")

    def changed_key(self, key, field):
        parts = key.read_text().split(":")
        parts[field] = ("1" if parts[field][0] == "0" else "0") + parts[field][1:]
        changed = self.folder / f"changed{field}.key"
        changed.write_text(":".join(parts))
        return changed

    def test_refused_relays_change_nothing(self):
        key = self.appliance.create_key("eu", "eu")
        self.appliance.create_feed("shop", ["eu"], self.sink)
        revoked = self.appliance.create_key("old", "eu")
        self.appliance.command("key", "revoke", "old")
        for reason, bad_key in (("unknown_key", self.changed_key(key, 1)),
                                ("wrong_key", self.changed_key(key, 2)), ("revoked_key", revoked)):
            relay = self.appliance.start_relay(bad_key, {"eu": "gen://?rows=7"})
            self.await_refusal(reason)
            relay.wait_until(lambda: "refused the key" in relay.log, "it says why")
            relay.stop()
        thief = self.appliance.start_relay(self.appliance.create_key("us", "us"), {"eu": "gen://?rows=7"})
        self.assertIn("source eu: the key may not claim this source", thief.wait(1).log)
        self.assertEqual(self.appliance.relays()["refused"]["foreign_source"], 1)
        self.assertEqual(self.appliance.relays()["connected"], [])
        self.assertEqual(published_files(self.sink), [])

        self.appliance.start_relay(key, {"eu": ROWS})
        self.expect_rows(self.appliance, "shop", self.sink, {"eu": 1000})

    def test_revoking_breaks_links_in_use_and_outlasts_a_crash(self):
        url = "gen://?rows=100000&rate=100"
        relay = self.appliance.join("eu", {"eu": url})
        self.appliance.create_feed("shop", ["eu"], self.sink)
        self.appliance.wait_until(lambda: self.appliance.counters()["rows"] > 0, "rows flow")
        self.appliance.command("key", "revoke", "eu")
        self.assertEqual(self.appliance.relays()["connected"], [])
        self.appliance.wait_until(lambda: self.appliance.feed("shop")["source_details"][0]["retries"] > 0,
                                  "the session is fenced")
        relay.wait_until(lambda: "refused the key" in relay.log, "it says why")
        self.appliance.process.kill()
        self.appliance.start()
        self.await_refusal("revoked_key")
        self.assertEqual(self.appliance.counters()["rows"], 0)

    @unittest.skipUnless(shutil.which("openssl"), "the openssl command is not installed")
    def test_a_relay_refuses_a_server_that_has_only_a_certificate(self):
        pair = self.folder / "certificate.pem"
        self.spawn("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1",
                   "-keyout", pair, "-out", pair).wait()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pair)
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(PATIENCE_S)
            relay = self.appliance.start_relay(self.appliance.create_key("eu", "eu"), {"eu": ROWS},
                                               f"--appliance=127.0.0.1:{server.getsockname()[1]}")
            with server.accept()[0] as caller, self.assertRaisesRegex(ssl.SSLError, "UNKNOWN_CA"):
                context.wrap_socket(caller, server_side=True)
        self.assertNotIn("connected", relay.stop().log)

    def test_a_secret_is_shown_once_and_kept_from_other_users(self):
        secret = self.appliance.create_key("eu", "eu", 'é "x"').read_text().split(":")[2][:64]
        store = self.appliance.state / "keys.json"
        self.assertEqual(stat.S_IMODE(store.stat().st_mode), 0o600)
        self.assertIn(secret, store.read_text())
        listed = self.appliance.ask("key", "list")["keys"]
        self.assertEqual([(key["name"], key["state"], key["sources"]) for key in listed],
                         [("eu", "valid", ["eu", 'é "x"'])])
        for shown in (str(listed), self.appliance.command("key", "list").output, self.appliance.process.log):
            self.assertNotIn(secret, shown)
        self.appliance.command("key", "revoke", "eu")
        self.assertNotIn(secret, store.read_text())

    def test_wrong_calls(self):
        key = self.appliance.create_key("eu", "eu")
        for words, status, text in ((("create", "eu", "--source=eu"), 1, "revoke it first"),
                                    (("create", "a/b", "--source=eu"), 2, "a key's name takes"),
                                    (("create", "x"), 2, "--source is missing"),
                                    (("create", "x", "--source=eu=postgres://u:hush@h/d"), 2, "name alone"),
                                    (("revoke", "x"), 1, "no key in use is named x")):
            log = self.appliance.command("key", *words, status=status).log
            self.assertIn(text, log)
            self.assertNotIn("hush", log)
        for words, text in ((("--key-file", key, "--source", ROWS), "needs the name"),
                            (("--key-file", self.appliance.config, f"--source=eu={ROWS}"), "not a key"),
                            (("--key-file", key.read_text(), f"--source=eu={ROWS}"), "not the credential"),
                            (("--key-file", key, "--appliance=x", f"--source=eu={ROWS}"), "HOST:PORT"),
                            (("--nonsense",), "tidemark-relay --help")):
            log = self.spawn(BUILD / "tidemark-relay", *words).wait(2).log
            self.assertIn(text, log)
            self.assertNotIn("tidemark1:", log)

    def test_a_damaged_key_store_is_named_and_left_alone(self):
        self.appliance.process.stop()
        store = self.appliance.state / "keys.json"
        store.write_text('{"version": 1, "keys": [{"name": "eu"}]}')
        serve = self.tidemark("serve", "--config", self.appliance.config, status=1)
        self.assertIn("keys.json is damaged", serve.log)
        self.assertIn('"eu"', store.read_text())

    def test_callers_that_stall_or_send_rubbish_keep_no_relay_out(self):
        with ExitStack() as stack:
            callers = [stack.enter_context(socket.create_connection(("127.0.0.1", self.appliance.port)))
                       for _ in range(300)]
            callers[-1].sendall(b"GET / HTTP/1.1\r\n\r\n")
            self.appliance.join("eu", {"eu": ROWS})
            self.appliance.create_feed("shop", ["eu"], self.sink)
            self.expect_rows(self.appliance, "shop", self.sink, {"eu": 1000})
            for reason in ("bad_handshake", "crowded_out", "timed_out"):
                self.await_refusal(reason)
