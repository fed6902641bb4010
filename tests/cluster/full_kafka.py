"""Kafka feeds in a cluster: a large state, and faults at random moments, which TIDEMARK_SEED repeats."""

import base64
import os
import random
import threading
import time
from itertools import groupby

from tests.cluster import test_kafka
from tests.harness.program import wait_until
from tests.sinks.etcd import Etcd, delete, put

FAULTS = 24


class SizeTest(test_kafka.KafkaSiteTest):
    def test_a_catalog_that_is_larger_than_a_request_to_etcd(self):
        a, b = self.set_up_nodes("ab")
        for table in range(26):
            names = (base64.b64encode(os.urandom(45)).decode() for _ in range(1500))
            columns = ", ".join(f'"{name}" bool' for name in names)
            self.database.query(f"CREATE TABLE wide{table} (id int PRIMARY KEY, {columns})")
        self.create(a, "--with=resolved=1s")
        self.catch_up(a)
        stored = sum(len(base64.b64decode(pair["value"])) for pair in self.stored().values())
        self.assertGreater(stored, 1.5 * 2**20)
        old = self.owner(a, "shop")
        old.lose()
        self.change()
        new = self.end_lease(old)
        self.check_tables(new)
        new.command("feed", "cancel", "shop")
        wait_until(lambda: not self.stored(), "its state is removed")


class FaultTest(test_kafka.KafkaSiteTest):
    def write_until(self, done):
        cursor = self.database.connect().cursor()
        while not done.wait(0.02):
            step = next(self.steps)
            cursor.execute(f"""UPDATE item SET note = 'step {step}' WHERE id = {step * 7 % 200};
                DELETE FROM item WHERE id = {step * 13 % 200}; INSERT INTO bag VALUES ({-step});
                INSERT INTO item VALUES ({step * 3 % 200}, 'new {step}') ON CONFLICT DO NOTHING""")
            if step % 150 == 0:
                cursor.execute("TRUNCATE bag")
            self.source.write(put(f"key{step % 5}", str(step)), delete(f"key{(step + 2) % 5}"))
        cursor.connection.close()

    def strike(self, choices):
        old = self.owner(self.nodes["a"], "shop")
        if choices.random() < 0.3:
            old.command("feed", "rescan", "shop", "--source=eu")
        time.sleep(choices.uniform(0, 0.8))
        if choices.random() < 0.5:
            old.freeze()
            new = self.end_lease(old)
            time.sleep(choices.uniform(0, 0.8))
            old.thaw()
            old.wait_until(lambda: not (old.state / "spool/shop").exists() or
                           self.owner(new, "shop") is old, "it has let go")
        else:
            old.lose()
            self.end_lease(old)
            old.start()
        self.catch_up(old)

    def test_the_guarantee_holds(self):
        seed = int(os.environ.get("TIDEMARK_SEED") or random.getrandbits(32))
        print(f"seed {seed}", end=" ", flush=True)
        self.source = Etcd(self).start()
        since = self.source.revision()
        a, _ = self.start_nodes("ab")
        a.join("all", {"eu": self.database.url, "config": self.source.url()})
        self.await_relays(2)
        a.create_feed("shop", ["eu", "config"], self.uri, "--with=file_size=4KiB")
        self.catch_up(a)
        writer = threading.Thread(target=self.write_until, args=[done := threading.Event()])
        writer.start()
        try:
            choices = random.Random(seed)
            for _ in range(FAULTS):
                self.strike(choices)
        finally:
            done.set()
            writer.join()
        print(f"duplicates {self.check_tables(a) + self.check_topic('kv')[1]}", end=" ", flush=True)
        once = [next(same) for _, same in groupby(self.rows("kv"), lambda fields: fields["updated"])]
        self.assertEqual([(fields["key"], fields["after"]) for fields in once],
                         [change for revision in self.source.history(since) for change in revision])
