"""Many sources and many feeds on one appliance."""

import re
from pathlib import Path

from tests.network.appliance import Appliance
from tests.network.generated import GeneratedTest

MEMORY_MIB = 384


class ScaleTest(GeneratedTest):
    def test_200_sources_within_the_stated_memory(self):
        appliance = Appliance(self, appliance={"memory": f"{MEMORY_MIB}MiB", "max_sources": 200},
                              feeds={"range_distribution_strategy": "balanced_simple",
                                     "min_checkpoint_frequency": "500ms"}).start()
        counts = {f"shard{number}": 1000 + number for number in range(200)}
        for first in range(4):
            appliance.join(f"host{first}",
                           {name: f"gen://?rows={counts[name]}" for name in list(counts)[first::4]})
        appliance.wait_until(lambda: len(appliance.relays()["connected"]) == 200, "every source is claimed")
        appliance.create_feed("all", counts, self.sink)
        self.expect_rows(appliance, "all", self.sink, counts)
        process = Path(f"/proc/{appliance.process.child.pid}")
        peak_mib = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1024
        print(f"peak resident memory: {peak_mib:.0f} MiB")
        # A sanitizer's shadow memory is not the product's.
        if not re.search("lib[at]san", (process / "maps").read_text()):
            self.assertLess(peak_mib, MEMORY_MIB)
        appliance.process.stop()

    def test_one_relay_serves_several_feeds_of_one_source(self):
        appliance = Appliance(self).start()
        for name in "abc":
            appliance.create_feed(name, ["eu"], self.folder / name)
        relay = appliance.join("eu", {"eu": "gen://?rows=20000"})
        for name in "abc":
            self.expect_rows(appliance, name, self.folder / name, {"eu": 20000})
        relay.stop()
