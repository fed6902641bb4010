"""Requests with as many names as they have room for."""

import itertools
import string

from tests.harness.control import connect
from tests.harness.program import ProgramTest
from tests.network.appliance import Appliance

NAMES = ["".join(letters) for letters in itertools.islice(
    itertools.product(string.ascii_lowercase[::-1], repeat=4), 100000)]


class LongListTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.appliance = Appliance(self)
        self.serve()

    def serve(self):
        self.control = connect(self, self.appliance.start().process, self.appliance.control)

    def restart(self):
        self.appliance.process.stop()
        self.serve()

    def create(self, **lists):
        return self.control.ask("feed.create", name="long", sink=str(self.sink), sources=["eu"], **lists)

    def alter(self, **lists):
        return self.control.ask("feed.alter", name="long", **lists)

    def refusal(self, verb, **lists):
        with self.assertRaises(RuntimeError) as raised:
            self.control.ask(verb, name="long", **lists)
        return str(raised.exception)

    def assert_same(self, found, expected):
        """assertEqual would take long to describe a difference."""
        self.assertTrue(found == expected, f"{len(found)} names from {found[:3]} are not {expected[:3]}...")

    def test_a_key_keeps_the_first_of_each_source_in_order(self):
        key = self.control.ask("key.create", name="long", sources=NAMES[:9] + NAMES + NAMES[:30000:-3])
        self.assert_same(key["sources"], NAMES)
        self.restart()
        self.assert_same(self.control.ask("key.list")["keys"][0]["sources"], NAMES)

    def test_tables_are_added_and_dropped(self):
        self.create(tables=["first", "twice", "twice"])
        self.assert_same(self.alter(add_tables=NAMES)["tables"], ["first", "twice", *NAMES])
        self.assertIn("no table twice", self.refusal("feed.alter", drop_tables=["twice", *NAMES, "twice"]))
        self.alter(drop_tables=["twice", *NAMES[::-2]])
        self.restart()
        self.assert_same(self.control.ask("feed.show", name="long")["tables"], ["first", *NAMES[::2]])

    def test_exclusions_are_added_and_dropped(self):
        self.create(excluded=NAMES[:50000])
        self.assert_same(self.alter(drop_tables=NAMES)["excluded"], NAMES)
        self.assertEqual(self.alter(add_tables=NAMES[:0:-1])["excluded"], NAMES[:1])

    def test_the_last_value_of_an_option_holds(self):
        self.create(options=["file_size=1MiB", "resolved=1s"])
        self.assertEqual(self.alter(options=["diff"] * 100000 + ["FILE_SIZE=2MiB"])["options"],
                         ["resolved=1s", "diff", "FILE_SIZE=2MiB"])
        self.assertIn(NAMES[0], self.refusal("feed.alter", options=NAMES))

    def test_sources_have_a_limit(self):
        self.assertIn("4096 sources", self.refusal("feed.create", sink="-", sources=NAMES))
        self.assertIn(f"{NAMES[7]} is named twice",
                      self.refusal("feed.create", sink="-", sources=[*NAMES[:4000], NAMES[7], NAMES[9]]))
        self.create()
        self.assertIn("4096 sources", self.refusal("feed.alter", add_sources=NAMES))
        self.assertEqual(self.alter(add_sources=NAMES[:60000], drop_sources=NAMES[1:60000])["sources"],
                         ["eu", NAMES[0]])
        self.assertIn("no source us", self.refusal("feed.rescan", sources=["eu"] * 100000 + ["us"]))
