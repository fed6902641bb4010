"""Column rules for etcd and for the generator."""

from tests.harness.program import ProgramTest
from tests.harness.sink import Sink
from tests.privacy.planted import Planted, excluding, hashed, hashing, private
from tests.sinks.etcd import OneMemberTest, delete, put


class EtcdRulesTest(Planted, OneMemberTest):
    def test_text_and_binary_pairs_and_a_changed_rule(self):
        binary = b"\xff" + private(2).encode()
        flags = (*hashing("kv.key", "kv.value"), *excluding("kv.lease", "kv.*_revision"), self.key_flag())
        self.etcd.write(put(private(1), binary), put(binary, "a\tb\0"), put("gone", ""))
        self.catch_up(*flags)
        self.etcd.write(put(binary + b"2", binary), delete("gone"))
        self.assertNotIn("starts again", self.catch_up(*flags).log)
        pairs = {private(1): binary, binary: "a\tb\0", binary + b"2": binary}
        self.assertCountEqual(self.current("kv"),
                              [{"key": hashed(key), "value": hashed(value), "version": 1} for key,
                               value in pairs.items()])

        self.etcd.write(put(private(1), private(3)))
        flags = (*hashing("kv.key"), *excluding("kv.value_base64", "kv.lease", "kv.*_revision"),
                 self.key_flag())
        self.assertIn("keep what they had", self.catch_up(*flags).log)
        self.assertCountEqual(self.current("kv"),
                              [{"key": hashed(key), "version": 1 + (key == private(1))} for key in pairs])
        for _, tables in Sink(self.sink).states():
            self.assertEqual(len({len(row) for row in tables[None, "kv"].keyed.values()}), 1,
                             "no RESOLVED mixes rules")
        self.assertIn("in its key", self.catch_up(*excluding("kv.key_base64"), status=1).log)
        self.assertIn("matches no column", self.catch_up(*excluding("kv.valeu"), status=1).log)
        for path in self.sink.rglob("*"):
            self.assert_clean(path.read_bytes() if path.is_file() else b"", path)


class GeneratorRulesTest(Planted, ProgramTest):
    def generate(self, sink, *flags, status=0):
        return self.tidemark("run", "--source=gen://?rows=50", "--sink", sink, *flags, status=status)

    def test_rows_are_those_of_a_plain_feed_but_for_the_rules(self):
        self.generate(self.folder / "plain")
        plain = [row.fields["after"]
                 for row in sorted(Sink(self.folder / "plain").rows, key=lambda row: row.time)]
        flags = (*hashing("orders.id"), *excluding("*.note"), self.key_flag())
        self.generate(self.sink, *flags)
        self.assertEqual([fields["after"] for fields in self.history("orders")],
                         [{**{name: row[name] for name in row.keys() - {"note"}},
                           "id": hashed(str(row["id"]))} for row in plain])
        self.assertIn("note", plain[0])
        self.generate(self.sink, *flags)
        self.assertIn("other column rules", self.generate(self.sink, status=1).log)
        self.assertIn("in its key",
                      self.generate(self.folder / "other", *excluding("orders.id"), status=1).log)
