"""A format that needs types, behind a relay that has none to give."""

import re
from unittest import mock

from tests.formats.test_trial import TRIAL, columns_of
from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD
from tests.network.appliance import Appliance
from tests.upgrade.released import released


class OldRelayTest(DatabaseTest):
    def test_the_feed_says_which_relay_to_upgrade(self):
        self.database.query("CREATE TABLE item (id numeric(5,1) PRIMARY KEY); INSERT INTO item VALUES (1)")
        programs = self.folder / "programs"
        programs.mkdir()
        (programs / "tidemark").symlink_to(BUILD / "tests/formats/tidemark-trial-format")
        (programs / "tidemark-relay").symlink_to(BUILD / "tidemark-relay")
        for module in ("harness.program", "network.appliance"):
            self.enterContext(mock.patch(f"tests.{module}.BUILD", programs))
        appliance = Appliance(self)
        key = appliance.start().create_key("eu", "eu")
        with released():
            relay = appliance.start_relay(key, {"eu": self.database.url})
        appliance.wait_until(lambda: appliance.relays()["connected"], "the old relay is there")
        self.start("feed", "create", "shop", "--source=eu", "--sink", self.sink, TRIAL,
                   "--control", appliance.control).child.wait()
        appliance.wait_until(lambda: re.search(r"\beu\b.*types of columns.*upgrade that relay",
                                               str(appliance.feed("shop")["error"])), "the feed says why")
        relay.stop()
        appliance.start_relay(key, {"eu": self.database.url})
        appliance.command("feed", "resume", "shop")
        appliance.wait_until(lambda: list(self.sink.glob("*/*.trial")), "a file is published")
        self.assertEqual(columns_of(min(self.sink.glob("*/*.trial")))["id"].type, "decimal(5,1)")
