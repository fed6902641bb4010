"""What others do to a lake, to one of its tables or to its state is loud, and can be mended."""

import json
import os
import re
import shutil

from tests.feed.generated import failure_line
from tests.harness import lake
from tests.harness.program import ROOT
from tests.lake.tables import OFTEN, TablesTest, files_in, metadata_of, snapshots_of

TABLES = """CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 20), 0;
    CREATE TABLE other (LIKE t INCLUDING ALL); INSERT INTO other TABLE t"""
CHANGE = "UPDATE t SET n = n + 1 WHERE id < 5; UPDATE other SET n = n + 1 WHERE id < 5"


def write_next_version(table, metadata):
    hint = table / "metadata/version-hint.text"
    version = int(hint.read_text()) + 1
    (table / f"metadata/v{version}.metadata.json").write_text(json.dumps(metadata))
    hint.write_text(str(version))


def set_current(metadata, snapshot_id):
    metadata["current-snapshot-id"] = metadata["refs"]["main"]["snapshot-id"] = snapshot_id


class TouchedTest(TablesTest):
    def setUp(self):
        super().setUp()
        self.step(TABLES)

    def check_only_t_stops(self, words):
        self.database.script(CHANGE)
        log = self.catch_up(status=1).log
        self.assertRegex(log.splitlines()[-1], f"table t is stopped.*{words}.*--rescan-table")
        self.assertNotRegex(log, f"new feed|not yet in {re.escape(str(self.sink))}")
        self.check_table("other")

    def check_a_rescan_mends(self, *flags):
        self.step(CHANGE, *flags)
        self.step(CHANGE)
        self.check_table("other")

    def test_a_foreign_snapshot_stops_its_table_until_it_is_rolled_back(self):
        feed = self.start_feed(*OFTEN)
        self.await_snapshot(feed, CHANGE)
        metadata, own = metadata_of(self.table()), snapshots_of(self.table())[-1]
        metadata["last-sequence-number"] += 1
        metadata["snapshots"].append({**own, "snapshot-id": 77, "parent-snapshot-id": own["snapshot-id"],
                                      "sequence-number": metadata["last-sequence-number"],
                                      "summary": {"operation": "append"}})
        set_current(metadata, 77)
        write_next_version(self.table(), metadata)
        self.await_snapshot(feed, CHANGE, "other")
        feed.wait_until(lambda: "snapshot 77 of another writer" in feed.log, "it says why")
        self.await_snapshot(feed, CHANGE, "other")
        feed.stop()
        self.check_only_t_stops("another writer")
        self.assertEqual(metadata_of(self.table())["current-snapshot-id"], 77)
        set_current(metadata, own["snapshot-id"])
        write_next_version(self.table(), metadata)
        self.step(CHANGE)

    def test_a_table_is_removed(self):
        shutil.rmtree(self.table())
        self.check_only_t_stops("dropped")
        self.assertFalse(self.table().exists())
        self.check_a_rescan_mends("--rescan-table", "t")

    def test_a_table_is_restored(self):
        shutil.copytree(self.table(), self.folder / "backup")
        self.step(f"ALTER TABLE t ADD extra int; {CHANGE}")
        shutil.rmtree(self.table())
        shutil.copytree(self.folder / "backup", self.table())
        self.check_only_t_stops("gone back")
        self.check_a_rescan_mends("--rescan-table", "t")

    def test_a_data_file_is_removed(self):
        for path in self.table().glob("data/*"):
            path.unlink()
        self.check_only_t_stops("parquet")
        self.check_a_rescan_mends("--rescan-table", "t")

    def test_a_waiting_file_is_removed(self):
        self.table().rename(self.folder / "away")
        self.check_only_t_stops("dropped")
        (self.folder / "away").rename(self.table())
        for path in self.sink.glob(".tidemark/tables/*.parquet"):
            path.unlink()
        self.check_only_t_stops("clean-up jobs")
        self.check_a_rescan_mends("--rescan-table", "t")

    def test_the_manuals_way_to_prune_spares_tables(self):
        command = re.search(r"```sh\n(find lake.*?)```", (ROOT / "docs/consuming.md").read_text(), re.S)[1]
        self.step(CHANGE)
        for path in self.sink.rglob("*"):
            os.utime(path, (0, 0))
        before = files_in(self.sink / "public")
        self.spawn("sh", "-c", command.replace("lake/", "./"), cwd=self.sink).wait()
        self.assertEqual(files_in(self.sink / "public"), before)
        self.step(CHANGE)

    def restore(self, folder):
        shutil.copytree(folder, self.folder / "backup")
        self.step(f"ALTER TABLE t ADD extra int DEFAULT 3; {CHANGE}")
        self.step(f"ALTER TABLE t DROP extra, ADD more text; {CHANGE}")
        shutil.rmtree(folder)
        shutil.copytree(self.folder / "backup", folder)
        self.assertIn("--rescan", self.catch_up(status=1).log)
        self.check_a_rescan_mends("--rescan")

    def test_the_lake_is_restored(self):
        self.restore(self.sink)

    def test_the_state_is_restored(self):
        self.restore(self.sink / ".tidemark")

    def test_the_journal_is_restored(self):
        self.restore(self.sink / ".tidemark/tables")

    def test_the_journal_is_removed(self):
        shutil.rmtree(self.sink / ".tidemark/tables")
        self.assertRegex(self.catch_up(status=1).log, "journal.*--rescan")
        self.check_a_rescan_mends("--rescan")

    def test_the_state_is_removed(self):
        shutil.rmtree(self.sink / ".tidemark")
        before, holdings = files_in(self.sink / "public"), self.database.holdings()
        self.assertIn("another feed", failure_line(self.catch_up(status=1)))
        self.assertEqual((files_in(self.sink / "public"), self.database.holdings()), (before, holdings))

    def test_the_lake_is_removed_under_the_feed(self):
        feed = self.start_feed(*OFTEN)
        self.await_snapshot(feed, CHANGE)
        with feed.frozen():
            shutil.rmtree(self.sink)
        feed.wait(1)

    def test_a_copy_leaves_the_original_alone(self):
        original, self.sink = self.sink, self.folder / "copy"
        shutil.copytree(original, self.sink)
        before = files_in(original)
        self.database.script(CHANGE)
        self.assertIn("is stopped", self.catch_up("--with", "snapshot_retention=0", status=1).log)
        shutil.rmtree(self.sink / "public")
        self.check_a_rescan_mends("--rescan")
        self.assertEqual(files_in(original), before)

    def test_a_second_process_is_refused(self):
        feed = self.start_feed(*OFTEN)
        self.await_snapshot(feed, CHANGE)
        self.assertIn("in use", failure_line(self.catch_up(status=1)))
        self.await_snapshot(feed, CHANGE)
        self.check_table()

    def test_drop_makes_the_last_snapshots(self):
        feed = self.start_feed("--with", "snapshot_interval=1h", "--with", "min_checkpoint_frequency=50ms",
                               "--with", "resolved=50ms")
        journal = self.sink / ".tidemark/tables/journal"

        def pass_rounds():
            for _ in range(10):
                last = journal.stat().st_mtime_ns
                feed.wait_until(lambda: journal.stat().st_mtime_ns != last, "it has gone on")
        pass_rounds()
        self.database.query(CHANGE)
        feed.wait_until(lambda: list(journal.parent.glob("*.parquet")), "a change waits")
        pass_rounds()
        feed.kill()
        self.assertEqual({row["n"] for row in lake.table_rows(self.table())}, {0})
        self.tidemark("drop", "--source", self.database.url, "--sink", self.sink)
        self.check_table()
        self.assertEqual(self.database.holdings(), [])
