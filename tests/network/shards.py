"""PostgreSQL shards under load, for tests of a whole appliance."""

import time

from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink, resolved_times

ROW_TEXT = "a-row-that-nobody-may-overhear"
SCHEMA = f"""CREATE TABLE accounts (id int PRIMARY KEY, balance int, note text);
    CREATE TABLE transfers (id bigserial PRIMARY KEY, amount int, note text);
    INSERT INTO accounts SELECT id, 0, repeat('{ROW_TEXT}', 8) FROM generate_series(1, 1000) id"""
TRANSFER = f"""\\set id random(1, 1000)
    \\set amount random(-99, 99)
    BEGIN;
    UPDATE accounts SET balance = balance + :amount WHERE id = :id;
    INSERT INTO transfers (amount, note) VALUES (:amount, repeat('{ROW_TEXT}', 30));
    END;"""


class ShardsTest(DatabaseTest):
    def make_shards(self, *names):
        script = self.folder / "transfer.sql"
        script.write_text(TRANSFER)
        self.shards = dict(zip(names, [self.database, *(self.new_database() for _ in names[1:])]))
        self.loads = []
        self.addCleanup(self.stop_load)
        for shard in self.shards.values():
            shard.query(SCHEMA)
            self.loads.append(self.cluster.pgbench(shard.url, "--no-vacuum", "--rate=60", "--time=600",
                                                   f"--file={script}"))

    def stop_load(self):
        for load in self.loads:
            load.terminate()
            load.wait()
        self.database.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                            "WHERE application_name = 'pgbench'")

    def source(self, name):
        """By the server's Unix socket, which every network namespace can reach."""
        return {name: f"postgres:///{self.shards[name].name}?host={self.cluster.folder}"
                      f"&port={self.cluster.port}&user=postgres"}

    def catch_up_with(self, appliance, ahead_s=0.0):
        moment = time.time_ns() + int(ahead_s * 1e9)
        appliance.wait_until(lambda: resolved_times(self.sink)[-1:] > [(moment, 0)], "the feed has caught up")

    def finish(self, appliance):
        """Holds the sink to the guarantees and the shards. Every transfer is whole, and there once."""
        self.stop_load()
        self.catch_up_with(appliance)
        appliance.process.stop()
        sink = Sink(self.sink).compare({name: shard.url for name, shard in self.shards.items()})
        self.check_transfers(sink)
        return sink

    def check_transfers(self, sink):
        for resolved, tables in sink.states():
            for name in self.shards:
                self.assertEqual(sum(row["balance"] for row in tables[name, "accounts"].keyed.values()),
                                 sum(row["amount"] for row in tables[name, "transfers"].keyed.values()),
                                 resolved)
        for name, shard in self.shards.items():
            streamed = [row.fields["key"][0] for row in sink.of("transfers")
                        if row.source == name and row.time[1] > 2]
            self.assertGreater(len(streamed), 10)
            self.assertEqual(len(streamed), len(set(streamed)))
