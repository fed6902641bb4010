"""Workloads and hand-made sinks that the reader's tests share."""

import json
import random
from collections import Counter
from datetime import datetime, timezone
from urllib.parse import unquote

from tests.harness.sink import decode, frozen

START = 1_900_000_000 * 10**9
SCHEMA = """
    CREATE TABLE orders (id int PRIMARY KEY, note text, total numeric, body text, extra jsonb);
    ALTER TABLE orders ALTER body SET STORAGE EXTERNAL, ALTER extra SET STORAGE EXTERNAL;
    CREATE TABLE events (kind text, amount int);
    ALTER TABLE events REPLICA IDENTITY FULL;
    INSERT INTO orders SELECT n, 'first', n / 4.0, repeat(md5(n::text), 100),
        jsonb_build_object('none', null, 'long', repeat(md5(n::text), 100)) FROM generate_series(1, 40) n;
    INSERT INTO events SELECT 'scanned', n % 3 FROM generate_series(1, 12) n;
"""


def churn(seed, steps=300):
    """Changes to SCHEMA's tables, in which large values stay unchanged through chains of key changes."""
    draw = random.Random(seed)
    statements = []
    for step in range(steps):
        key, other = draw.randint(1, 60), draw.randint(1, 60)
        move = (f"UPDATE orders SET id = {other} WHERE id = {key} "
                f"AND NOT EXISTS (SELECT FROM orders WHERE id = {other})")
        statements.append(draw.choice([
            move, move, move, move,
            f"UPDATE orders SET note = nullif('n{step % 3}', 'n0') WHERE id = {key}",
            f"UPDATE orders SET body = repeat(md5('{seed} {step}'), 100) WHERE id = {key}",
            f"DELETE FROM orders WHERE id = {key}",
            f"INSERT INTO orders VALUES ({key}, 'new', {step}, repeat('{step:04}', 900)) "
            "ON CONFLICT DO NOTHING",
            f"INSERT INTO events VALUES ('streamed', {step % 4})",
            f"UPDATE events SET amount = {step % 4} WHERE ctid = (SELECT min(ctid) FROM events)",
            f"DELETE FROM events WHERE ctid = (SELECT max(ctid) FROM events WHERE amount = {step % 4})",
        ]))
    return ";\n".join(statements) + ";"


def stamp(second, logical=2):
    return f"{START + second * 10**9}.{logical:010}"


def name_time(second, logical):
    moment = datetime.fromtimestamp(START // 10**9 + second, timezone.utc)
    return f"{moment:%Y%m%d%H%M%S}{0:09}{logical:010}"


def row(key, second, logical=2, **fields):
    return {"after": {"id": key, "note": "x"}, "key": [key], "updated": stamp(second, logical), **fields}


def truncate(second, **fields):
    return {"after": None, "key": None, "truncate": True, "updated": stamp(second), **fields}


class MadeSink:
    """Publishes files as a feed would, but whatever it is told to."""

    def __init__(self, root, folders="daily"):
        self.root = root
        self.folders = folders
        self.commits = 0
        self.second = 0

    def publish(self, name, contents):
        day = f"{name[:4]}-{name[4:6]}-{name[6:8]}"
        path = self.root / {"daily": day, "hourly": f"{day}/{name[8:10]}", "flat": ""}[self.folders] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (self.root / ".staged").write_bytes(contents)
        return (self.root / ".staged").rename(path)

    def data(self, *rows, topic="orders", schema="1f"):
        """A row is a dict, or the bytes of a line."""
        self.commits += 1
        lines = [line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in rows]
        name = f"{name_time(self.second, 1)}-{self.commits:016x}-1-1-00000000-{topic}-{schema}.ndjson"
        return self.publish(name, b"".join(lines))

    def resolve(self, second, logical=0):
        self.second = second
        contents = json.dumps({"resolved": stamp(second, logical)}).encode()
        return self.publish(f"{name_time(second, logical)}.RESOLVED", contents)


def snapshot_of(root):
    """Equal as long as nothing under the folder changes."""
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in [root, *root.rglob("*")]}


def current_rows(test, sink, topic, *flags, **popen):
    """What `cat --current` prints, in the form of database_contents."""
    table = ".".join('"{}"'.format(unquote(part).replace('"', '""')) for part in topic.split("."))
    printed = test.tidemark("cat", sink, "--current", "--table", table, *flags, **popen)
    return Counter(frozen(decode(line)) for line in printed.output.split("\n")[:-1])
