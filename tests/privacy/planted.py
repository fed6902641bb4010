"""Private values that tests plant, and the search for them."""

import hmac
from pathlib import Path

from tests.harness.sink import Sink

# Every private value has it twice, so that one is whole wherever a packet ends.
MARK = "SECRET"
KEY = b"the-hash-key-\x00\xff-of-these-tests\n"
PRIVATE_SQL = f"""CREATE FUNCTION public.private(anyelement) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT '{MARK}-' || $1 || '-{MARK}' $$"""


def private(seed):
    return f"{MARK}-{seed}-{MARK}"


def hashed(text, key=KEY):
    return hmac.new(key, text.encode() if isinstance(text, str) else text, "sha256").hexdigest()


def excluding(*names):
    return [f"--exclude-column={name}" for name in names]


def hashing(*names):
    return [f"--hash-column={name}" for name in names]


def dropping(*names):
    return [f"--drop-column-rule={name}" for name in names]


class Planted:
    """For a ProgramTest."""

    def key_flag(self, key=KEY):
        return f"--hash-key-file={self.new_file('hash.key', key)}"

    def assert_clean(self, data, place):
        for needle in (MARK.encode(), MARK.encode().hex().encode(), KEY, KEY.hex().encode()):
            at = data.find(needle)
            self.assertEqual(at, -1, f"{place} has {data[max(at - 200, 0):at + 100]}")

    def assert_nothing_leaked(self):
        """In the sink, the state, or what any process has printed. Nothing may be running."""
        files = [path for path in Path(self.folder).rglob("*") if path.is_file() and path.suffix != ".key"]
        self.assertGreater(len(files), 3)
        for path in files:
            self.assert_clean(path.read_bytes(), path)

    def history(self, topic):
        return [row.fields for row in sorted(Sink(self.sink).of(topic), key=lambda row: row.time)]

    def current(self, topic):
        """Of a table with a key."""
        return [row for _, row in sorted(Sink(self.sink).tables()[None, topic].keyed.items())]

    def verify(self, *flags, status=0):
        return self.tidemark("verify", "--sink", self.sink, "--source", self.database.url, *flags,
                             status=status)
