"""Stores what this build leaves behind, as fixtures that every later version must open. Never make a released
format's again. The names are those of the `make_` methods below.

    /usr/bin/python3 -m tests.faults.make_fixtures tests/faults/fixtures/format-N NAME...
"""

import shutil
import sys
import time
from pathlib import Path

from tests.faults.recording import Recorder
from tests.feed.generated import GeneratedTest, data_files
from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, ROOT
from tests.harness.sink import resolved_times
from tests.network.appliance import Appliance
from tests.sinks.cluster import NOT_ENOUGH_REPLICAS, MockCluster
from tests.sinks.etcd import Etcd, put

RECIPE = "rows=20&tables=2&seed=1"
SLOW_ROWS = 60
SLOW_URL = f"gen://?rows={SLOW_ROWS}&rate=10"
# In a stored path, this stands for the folder that the fixture was made in.
FOLDER_MARK = "/fixture"
ONE_CORE = {"appliance": {"cores": 1}, "feeds": {"min_checkpoint_frequency": "200ms", "resolved": "200ms"}}
SCHEMA = """
    CREATE TYPE mood AS ENUM ('calm');
    CREATE TYPE address AS (street text, since timestamptz);
    CREATE TABLE orders (id int PRIMARY KEY, mood mood, ship_to address[]) PARTITION BY RANGE (id);
    CREATE TABLE early_orders PARTITION OF orders FOR VALUES FROM (0) TO (100);
    INSERT INTO orders VALUES (1, 'calm', NULL)"""
BAG = "CREATE TABLE bag (n numeric); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (1.5)"
EACH_CHANGE = """
    INSERT INTO orders VALUES (2, NULL, ARRAY[('Größe "1"', '2021-03-04 05:06:07+00')::address]);
    UPDATE orders SET mood = 'calm' WHERE id = 2;
    UPDATE orders SET id = 3 WHERE id = 2;
    DELETE FROM orders WHERE id = 1;
    UPDATE bag SET n = 2;
    TRUNCATE bag;
    ALTER TABLE orders ADD note text DEFAULT 'new';
    INSERT INTO orders VALUES (4);
    INSERT INTO bag VALUES (3)"""


def block_publishing(sink):
    """Puts a file in place of the day's folder, so that a feed fails with committed files still staged.
    Returns that file and tomorrow's, since midnight may come."""
    days = [sink / time.strftime("%Y-%m-%d", time.gmtime(time.time() + ahead_s)) for ahead_s in (0, 86400)]
    for day in days:
        shutil.rmtree(day, ignore_errors=True)
        day.touch()
    return days


class Maker(GeneratedTest, DatabaseTest):
    """Each `make_` method fills `folder`, and returns the paths to keep, by their names in the fixture."""

    def make_generated(self):
        """Just past a commit. The first run can store only its state."""
        self.spawn("prlimit", "--fsize=1000", BUILD / "tidemark", *self.run_arguments(RECIPE)).wait(1)
        block_publishing(self.sink)
        self.generate(RECIPE, status=1)
        return {".tidemark": self.sink / ".tidemark"}

    def make_postgresql(self):
        self.database.query(SCHEMA)
        self.catch_up()
        return {".tidemark": self.sink / ".tidemark"}

    def make_etcd(self):
        etcd = Etcd(self).start()
        etcd.write(put("/app/colour", "blue"))
        self.catch_up(url=etcd.url("/app/"))
        return {".tidemark": self.sink / ".tidemark"}

    def make_spool(self):
        """Of a feed that was killed with some files delivered to Kafka, and some not."""
        kafka = MockCluster(self)
        feed = self.start("run", "--source", SLOW_URL, "--sink", f"kafka://{kafka.brokers}",
                          "--state", self.sink, "--with=min_checkpoint_frequency=500ms",
                          "--with=resolved=500ms")
        feed.wait_until(lambda: kafka.topics("") and len(kafka.read("", "orders")) > 15, "some are delivered")
        kafka.fail_requests(*[NOT_ENOUGH_REPLICAS] * 10000)
        feed.wait_until(lambda: len(data_files(self.sink)) >= 3, "some wait")
        feed.kill()
        return {".": self.sink}

    def make_serve(self):
        """A paused feed, a revoked key, a feed that waits for its relay, and that relay's session."""
        appliance = Appliance(self, **ONE_CORE).start()
        keys = {name: appliance.create_key(name, name) for name in ("eu", "gen", "lost")}
        appliance.command("key", "revoke", "lost")
        relay = appliance.start_relay(keys["gen"], {"gen": SLOW_URL})
        appliance.create_feed("numbers", ["gen"], self.folder / "numbers", "--with=partition_format=flat")
        appliance.wait_until(lambda: len(data_files(self.folder / "numbers")) >= 2, "rows are published")
        appliance.command("feed", "pause", "numbers")
        relay.stop()
        appliance.create_feed("shop", ["eu"], self.sink)
        appliance.process.stop()
        kept = self.folder / "kept"
        for name in ("state", "numbers", "lake"):
            shutil.copytree(self.folder / name, kept / name)
        for path in (kept / "state/feeds").iterdir():
            path.write_text(path.read_text().replace(str(self.folder), FOLDER_MARK))
        for path in keys.values():
            (kept / path.name).write_text(path.read_text().partition("@")[0])
        self.record_session(appliance.start(), keys["eu"].read_text(), kept)
        return {".": kept}

    def record_session(self, appliance, key, kept):
        self.database.query(f"{SCHEMA}; {BAG}")
        recorder = Recorder(appliance, key, {"eu": self.database.url})
        for change in ("", *EACH_CHANGE.split(";")):
            self.database.script(change)
            now = self.database.now_ns()
            recorder.until(lambda: resolved_times(self.sink)[-1:] > [(now, 0)], "it has caught up")
        appliance.process.stop()
        recorder.save(kept / "session")
        (kept / "published").write_text("".join(rows_with_their_files(self.sink)))


def copy_serve_state(fixture, folder):
    """Into the folder of a test, where an Appliance then finds it."""
    shutil.copytree(fixture, folder, dirs_exist_ok=True)
    for path in (folder / "state/feeds").iterdir():
        path.write_text(path.read_text().replace(FOLDER_MARK, str(folder)))


def rows_with_their_files(sink):
    """Each line of data, after the TOPIC-SCHEMA part of its file's name."""
    return sorted(f"{path.name.split('-', 5)[5]} {line}" for path in data_files(sink)
                  for line in path.read_text().splitlines(keepends=True))


def make(name, target):
    maker = Maker()
    try:
        maker.setUp()
        for part, path in getattr(maker, f"make_{name}")().items():
            shutil.copytree(path, target / part)
        for path in filter(Path.is_file, target.rglob("*")):
            for local in map(bytes, (maker.folder.parent / "tidemark-", ROOT)):
                content = path.read_bytes()
                assert local not in content and local.hex().encode() not in content, f"{path} names {local}"
    finally:
        maker.doCleanups()


if __name__ == "__main__":
    Maker.setUpClass()
    try:
        for name in sys.argv[2:]:
            make(name, Path(sys.argv[1], name))
    finally:
        Maker.doClassCleanups()
