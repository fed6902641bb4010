"""No private value passes between a relay and its appliance, through migrations, kills and errors."""

import time

from tests.faults.recording import Player, load_events
from tests.harness.database import DatabaseTest
from tests.harness.program import ROOT
from tests.harness.sink import Sink, parse_time, published_files
from tests.network.appliance import Appliance
from tests.privacy import migrations
from tests.privacy.planted import PRIVATE_SQL, Planted, excluding, hashed, hashing, private
from tests.privacy.wiretap import Wiretap

# The output function of `loud` fails, and the server's message quotes the value.
TROUBLED = """SET client_min_messages = error; CREATE TYPE loud;
    CREATE FUNCTION loud_in(cstring) RETURNS loud LANGUAGE internal STRICT AS 'namein';
    CREATE FUNCTION loud_out(loud) RETURNS cstring LANGUAGE internal STRICT AS 'int4in';
    CREATE FUNCTION loud_send(loud) RETURNS bytea LANGUAGE internal STRICT AS 'namesend';
    CREATE TYPE loud (INPUT = loud_in, OUTPUT = loud_out, SEND = loud_send, LIKE = name);
    CREATE TABLE scanned_loud (id int PRIMARY KEY, mail loud);
    CREATE TABLE logged_loud (LIKE scanned_loud INCLUDING ALL);
    CREATE TABLE scanned_large (mail text PRIMARY KEY, body text);
    CREATE TABLE logged_large (LIKE scanned_large INCLUDING ALL);
    CREATE TABLE scanned_twins (mail text[] PRIMARY KEY);
    CREATE TABLE logged_twins (LIKE scanned_twins INCLUDING ALL);
    CREATE TABLE rekeyed (id int PRIMARY KEY, card text NOT NULL)"""
TROUBLES = f"""INSERT INTO WHEN_loud VALUES (1, '{private(1)}');
    INSERT INTO WHEN_large VALUES (private(1), repeat('x', 5000));
    INSERT INTO WHEN_twins VALUES ('{{{private(1)}}}'), ('[0:0]={{{private(1)}}}')"""
REKEY = """ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (card);
    INSERT INTO rekeyed VALUES (1, private(1)); DELETE FROM rekeyed;
    INSERT INTO rekeyed VALUES (2, private(2))"""
PERSON = """CREATE TABLE person (id int PRIMARY KEY, mail text, card text);
    INSERT INTO person VALUES (1, 'm', 'c')"""


class WireTest(Planted, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.appliance = Appliance(self, appliance={"cores": 1}).start()
        self.tap = None

    def tearDown(self):
        if self.tap is not None:
            self.tap.stop()

    def wait_until_current(self, set_aside=0):
        now = time.time_ns(), 0

        def is_current():
            feed = self.appliance.feed("shop")
            self.assertEqual(feed["state"], "running", feed["error"])
            is_resolved = feed["resolved"] and parse_time(feed["resolved"]) > now
            return is_resolved and feed["tables_set_aside"] == set_aside and feed
        return self.appliance.wait_until(is_current, "the feed has caught up")

    def wait_for_error(self, words):
        self.appliance.wait_until(lambda: words in str(self.appliance.feed("shop")["error"]),
                                  "the feed says why")

    def test_every_byte_is_searched(self):
        self.database.script(f"{PRIVATE_SQL}; {TROUBLED}; {TROUBLES.replace('WHEN', 'scanned')}")
        self.database.script(migrations.BEFORE)
        tap = self.tap = Wiretap(self.appliance, "eu")

        def start_relay():
            return self.appliance.start_relay(tap.key_file, {"eu": self.database.url}, self.key_flag())
        relay = start_relay()
        self.appliance.create_feed("shop", ["eu"], self.sink, "--with=max_row_size=4KiB", *migrations.RULES,
                                   *hashing("public.*.mail"), *excluding("rekeyed.card"))
        self.wait_until_current(set_aside=3)
        self.database.script(f"{TROUBLES.replace('WHEN', 'logged')}; {REKEY}")
        self.database.script(migrations.AFTER)
        relay.kill()
        relay = start_relay()
        self.wait_until_current(set_aside=7)
        self.appliance.process.kill()
        self.database.query("ALTER TABLE renamed.t RENAME pan TO number; "
                            "UPDATE renamed.t SET number = private(9)")
        self.appliance.start()
        reasons = {each["table"]: each["reason"]
                   for each in self.wait_until_current(set_aside=7)["set_aside"]}
        for when in ("scanned", "logged"):
            self.assertIn("may quote a private value", reasons[f"{when}_loud"])
            self.assertIn("with key [(private)]", reasons[f"{when}_large"])
            self.assertIn("both (private)", reasons[f"{when}_twins"])
        self.assertIn('"card" in its key', reasons["rekeyed"])
        self.verify(self.key_flag(), "--exclude=public.*")
        self.assertIn("may quote a private value", self.tidemark(
            "verify", "--sink", self.sink, "--source", self.database.url, self.key_flag(), status=1).log)
        relay.stop()
        self.appliance.process.stop()
        tap.stop()

        packets, messages = b"".join(tap.packets), b"".join(tap.messages)
        for shown in ("open 3", hashed(private(3))):
            self.assertIn(shown.encode(), packets)
        self.assertIn(b"may quote a private value", messages)
        self.assert_clean(packets, "a packet")
        self.assert_clean(messages, "a message")
        self.assert_nothing_leaked()

    def test_keys_and_rules_of_relays_and_of_feed_alter(self):
        shards = {"eu": self.database, "us": self.new_database()}
        keys = {name: self.appliance.create_key(name, name) for name in shards}
        for database in shards.values():
            database.query(PERSON)

        def start_relay(name, *flags):
            return self.appliance.start_relay(keys[name], {name: shards[name].url}, *flags)

        def people():
            self.wait_until_current()
            tables = Sink(self.sink).tables()
            return [row for name in shards for row in tables[name, "person"].keyed.values()]
        start_relay("eu", self.key_flag(), *excluding("person.card"))
        keyless = start_relay("us")
        self.start("feed", "create", "shop", "--source=eu", "--source=us", "--sink", self.sink,
                   *hashing("person.mail"), "--control", self.appliance.control).child.wait()
        self.wait_for_error("--hash-key-file")
        keyless.stop()
        other = b"another key, of another shard"
        start_relay("us", self.key_flag(other))
        self.appliance.command("feed", "resume", "shop")
        self.assertEqual(people(),
                         [{"id": 1, "mail": hashed("m")}, {"id": 1, "mail": hashed("m", other), "card": "c"}])
        self.assertIn("have different hash keys", self.appliance.process.log)
        self.assertFalse([row for row in Sink(self.sink).rows
                          if (row.fields["after"] or {}).get("mail") == "m"])

        self.appliance.command("feed", "alter", "shop", "--drop-column-rule=person.card", status=1)
        self.appliance.command("feed", "alter", "shop", "--hash-column=card", status=2)
        self.appliance.command("feed", "alter", "shop", "--drop-column-rule=person.mail",
                               *excluding("*.card"),
                               "--with=async_flush=false")
        self.assertEqual(people(), [{"id": 1, "mail": "m"}] * 2)
        self.assertIn("keep what they had", self.appliance.process.log)
        self.assertRegex(self.appliance.command("feed", "show", "shop").output,
                         r"Excluded columns: +\*\.card")
        self.assertIn('"version":2', (self.appliance.state / "feeds/shop.json").read_text())

    def test_the_released_relay_is_refused(self):
        key_file = self.appliance.create_key("eu", "eu")
        Player(self.appliance, key_file.read_text().split("@")[0],
               load_events(ROOT / "tests/faults/fixtures/format-2/serve/session"))
        self.appliance.wait_until(lambda: self.appliance.relays()["connected"], "the relay is there")
        self.start("feed", "create", "shop", "--source=eu", "--sink", self.sink, *excluding("*.card"),
                   "--control", self.appliance.control).child.wait()
        self.wait_for_error("too old to take the option exclude-column")
        self.assertEqual(published_files(self.sink), [])
