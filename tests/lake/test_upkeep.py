"""Compaction, expiry and the removal of orphans."""

from pathlib import Path
from urllib.parse import urlsplit

from tests.harness import lake
from tests.lake.tables import OFTEN, TablesTest, operations_of, snapshots_of

TABLE = """CREATE TABLE t (id int PRIMARY KEY, n int, note text);
    INSERT INTO t SELECT n, 0, md5(n::text) FROM generate_series(1, 12000) n"""


def row_ids(table):
    """By key, from the files themselves, as no reader here shows them."""
    opened, ids = open_table(table), {}  # noqa: F821
    for task in opened.scan().plan_files():
        rows = pq.read_table(task.file.file_path.removeprefix("file://")).to_pylist()  # noqa: F821
        ids.update({row["id"]: row["_row_id"] for row in rows if row.get("_row_id") is not None})
    return ids


class UpkeepTest(TablesTest):
    def live_files(self):
        return lake.table_files(self.table())

    def test_a_file_with_many_dead_rows_is_written_again(self):
        self.step(TABLE)
        self.step("DELETE FROM t WHERE id % 10 = 0")
        self.assertNotIn("replace", operations_of(self.table()))
        self.step("DELETE FROM t WHERE id % 3 = 0")
        self.assertEqual(operations_of(self.table())[-1], "replace")
        self.assertEqual([file["record_count"] for file in self.live_files()], [7200])
        self.assertEqual(int(self.cut()["tables"][0]["snapshot"]),
                         snapshots_of(self.table())[-1]["snapshot-id"])
        self.step("UPDATE t SET n = 1 WHERE id < 100")

    def test_compaction_keeps_the_ids_of_rows(self):
        self.step(TABLE, "--with", "deletes=vectors")
        self.step("DELETE FROM t WHERE id % 3 = 0")
        first = lake.call(row_ids, self.table())
        self.assertEqual(first, {key: key - 1 for key in range(1, 12001) if key % 3 != 0})
        self.step("DELETE FROM t WHERE id % 2 = 0")
        self.assertEqual(lake.call(row_ids, self.table()), {key: first[key] for key in first if key % 2 != 0})

    def test_small_files_are_merged_and_old_snapshots_go(self):
        self.step(TABLE)
        feed = self.start_feed(*OFTEN, "--with", "snapshot_retention=300ms")
        for turn in range(20):
            self.await_snapshot(feed, f"UPDATE t SET n = n + 1 WHERE id IN ({turn}, {turn + 1}, 500)")
        feed.wait_until(lambda: len(snapshots_of(self.table())) == 1, "the earlier snapshots have expired")
        feed.stop()
        self.check_table()
        live = self.live_files()
        self.assertLess(sum(file["content"] == 0 for file in live), 10)
        self.assertEqual(set(self.table().glob("data/*")),
                         {Path(urlsplit(file["file_path"]).path) for file in live})

    def test_the_newest_cut_does_not_expire(self):
        self.step(f"{TABLE}; CREATE TABLE stopped (id int PRIMARY KEY)")
        self.table("stopped").rename(self.folder / "away")
        cut = self.cut()
        for _ in range(3):
            self.database.query("UPDATE t SET n = n + 1 WHERE id < 9")
            self.catch_up("--with", "snapshot_retention=0", status=1)
        self.assertEqual((self.cut(), len(snapshots_of(self.table()))), (cut, 2))
        rows = lake.table_rows(self.table(), snapshot=int(cut["tables"][1]["snapshot"]))
        self.assertEqual([row["n"] for row in rows], [0] * 12000)
