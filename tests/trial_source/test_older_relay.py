"""An appliance whose table of sources has an option that its relay's lacks, as after an upgrade."""

import re
from unittest import mock

from tests.faults.recording import Player, load_events
from tests.harness.program import BUILD, ROOT, ProgramTest
from tests.harness.sink import Sink, published_files
from tests.network.appliance import Appliance


class OlderRelayTest(ProgramTest):
    def setUp(self):
        super().setUp()
        programs = self.folder / "programs"
        programs.mkdir()
        (programs / "tidemark").symlink_to(BUILD / "tests/trial_source/tidemark")
        (programs / "tidemark-relay").symlink_to(BUILD / "tidemark-relay")
        for module in ("harness.program", "network.appliance"):
            self.enterContext(mock.patch(f"tests.{module}.BUILD", programs))
        self.appliance = Appliance(self, appliance={"cores": 1}).start()
        self.key_file = self.appliance.create_key("eu", "eu")

    def expect_refusal(self):
        appliance = self.appliance
        appliance.wait_until(lambda: appliance.relays()["connected"], "the relay is there")
        self.start("feed", "create", "shop", "--source=eu", "--sink", self.sink, "--with=shout=on",
                   "--control", appliance.control)
        appliance.wait_until(lambda: any(re.search(r"\beu\b.*the option shout; upgrade that relay",
                                                   str(feed["error"]))
                                         for feed in appliance.ask("status")["feeds"]), "the feed says why")
        self.assertEqual(published_files(self.sink), [])

    def test_a_relay_refuses_an_option_that_it_does_not_know(self):
        self.appliance.start_relay(self.key_file, {"eu": "gen://?rows=3"})
        self.expect_refusal()
        other = self.folder / "other"
        self.appliance.command("feed", "cancel", "shop")
        self.appliance.create_feed("plain", ["eu"], other)
        self.appliance.wait_until(lambda: self.appliance.feed("plain")["state"] == "succeeded", "it ends")
        self.assertEqual(len(Sink(other).rows), 3)

    def test_the_appliance_refuses_for_a_relay_whose_link_cannot_carry_it(self):
        events = load_events(ROOT / "tests/faults/fixtures/format-2/serve/session")
        Player(self.appliance, self.key_file.read_text().split("@")[0], events)
        self.expect_refusal()
