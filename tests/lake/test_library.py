"""Iceberg tables in a folder, as the library writes them and as pyiceberg and polars read them."""

import json
import os
import random
import shutil
import struct
from decimal import Decimal

from tests.harness import lake
from tests.lake.library import FIELDS, LibraryTest, Tool, fields, files_in, long

AWKWARD_NAMES = ["Order", "order", "two words", " edge ", "a/b", "a", "..", ".", ".tidemark", "a.b", "100%",
                 "a%2Fb", "a~2Fb", "no#1?", "é€😀", "a*[b]{c}", "x=y&z+", "c:\\d", "line\nend\t", "metadata",
                 "/" * 63, "/" * 62 + "x", "é" * 200]


class FolderTest(LibraryTest):
    def setUp(self):
        super().setUp()
        self.table = self.sink / "s/t"
        self.hint = self.table / "metadata/version-hint.text"
        self.tool = Tool(self, self.sink)

    def metadata_path(self, later=0):
        return self.table / f"metadata/v{int(self.hint.read_text()) + later}.metadata.json"

    def edit(self, change):
        """Commits as another program would."""
        metadata = json.loads(self.metadata_path().read_text())
        change(metadata)
        self.metadata_path(1).write_text(json.dumps(metadata))
        self.hint.write_text(str(int(self.hint.read_text()) + 1))


class CommitTest(FolderTest):
    def churn(self, vectors):
        """Every snapshot has the model's rows, for the readers and for the library."""
        dice = random.Random(1)
        files, history = {}, []
        self.tool.create(vectors=vectors)
        for step in range(24):
            ids = range(100 * step, 100 * step + 9)
            removed = dice.sample(sorted(files), 2) if step % 7 == 6 else []
            files[self.tool.write(ids, dice.choice(["eu", "us/é 1", None]))] = (ids, set())
            for path in removed:
                del files[path]
            touched = dice.sample(sorted(files), min(2, len(files))) if step % 4 else []
            for path in touched:
                files[path][1].add(dice.randrange(9))
            snapshot = self.tool.commit(remove=removed,
                                        delete={path: sorted(files[path][1]) for path in touched})
            history.append((snapshot, [ids[at] for ids, dead in files.values() for at in {*range(9)} - dead]))
            if step % 5 == 0:
                before = self.tool.files()
                self.assertEqual(self.tool.open().files(), before)
        self.assertEqual({path: file["deleted"] for path, file in self.tool.files().items()},
                         {path: sorted(dead) for path, (_, dead) in files.items()})
        reader = Tool(self, self.sink).open(owner=0)
        for snapshot, ids in history[3::10]:
            self.check_ids(self.table, ids, snapshot=snapshot)
            reader.do("choose", snapshot=snapshot)
            self.assertEqual(sum(file["rows"] - len(file["deleted"]) for file in reader.files().values()),
                             len(ids))
        listed = lake.table_files(self.table)
        self.assertLessEqual(len({file["manifest"] for file in listed}), 8)
        self.assertEqual({file["file_format"] for file in listed if file["content"]},
                         {"PUFFIN" if vectors else "PARQUET"})
        self.assertEqual(self.tool.expire(keep=history[9][0]), 22)
        self.check_no_garbage(self.table, files_in(self.table))
        self.check_ids(self.table, history[9][1], snapshot=history[9][0])
        self.assertEqual(self.tool.expire(), 1)
        self.check_no_garbage(self.table, files_in(self.table))
        self.check_ids(self.table, history[-1][1])

    def test_position_deletes(self):
        self.churn(vectors=False)

    def test_deletion_vectors_and_row_ids(self):
        self.churn(vectors=True)
        for file in self.tool.open().files().values():
            self.assertEqual(file["first_row_id"], 9 * (file["sequence_number"] - 1))
        self.assertEqual(lake.table_metadata(self.table)["next-row-id"], 9 * 24)

    def test_dense_sparse_and_far_deletes(self):
        dead = [*range(0, 20000, 3), *range(30000, 66000), 69999]
        for vectors in (False, True):
            path = self.tool.create(str(vectors), vectors=vectors).write(range(70000))
            self.tool.commit(delete={path: dead})
            self.assertTrue(self.tool.files()[path]["deleted"] == dead)
            self.check_ids(self.sink / f"s/{vectors}", {*range(70000)} - {*dead})

    def test_a_table_is_first_seen_with_its_rows(self):
        self.tool.create(partition=None).write([1], None)
        self.assertFalse((self.table / "metadata").exists())
        self.tool.commit(properties={"time": "7"})
        self.check_ids(self.table, [1])
        metadata = lake.table_metadata(self.table)
        self.assertEqual((metadata["properties"]["time"], metadata["snapshots"][0]["summary"]["time"]),
                         ("7", "7"))

    def test_all_that_came_before_a_commit_or_a_removal_is_durable(self):
        tool = Tool(self, self.sink, env={**os.environ, "TELL_OF_DISK": "1"})
        path = tool.create().append([1, 2, 3])
        tool.commit(delete={path: [0]})
        tool.commit(delete={path: [0, 1]})
        tool.expire()
        opened, unsynced, checked = {}, set(), []
        for verb, number, path in (line.split(" ", 2) for line in tool.process.log.splitlines()):
            if verb in ("rename", "remove"):
                self.assertEqual(unsynced, set(), f"{verb} {path}")
                checked.append(verb)
            if verb in ("create", "open"):
                opened[number] = path
            if verb in ("create", "make", "rename") and ".tidemark-new-" not in path:
                unsynced.add(os.path.dirname(path))
            if verb in ("write", "sync"):
                (unsynced.add if verb == "write" else unsynced.discard)(opened[number])
        self.assertEqual(checked, ["rename"] * 8 + ["remove"] * 4)

    def test_a_commit_rewrites_only_the_manifests_that_it_touches(self):
        self.tool.create()
        paths = [self.tool.write([number]) for number in range(600)]
        self.tool.commit()
        before = {file["manifest"] for file in lake.table_files(self.table)}
        self.tool.commit(remove=paths[:1])
        after = lake.table_files(self.table)
        self.assertEqual((len(before), len(before & {file["manifest"] for file in after}), len(after)),
                         (3, 2, 599))

    def test_columns_change_by_id_and_bounds_follow(self):
        old = fields(id="int", price="decimal(9, 2)", ratio="float", gone="string")
        self.tool.create(fields=old, partition=None)
        first = self.tool.write_values([[struct.pack("<i", number), struct.pack("<i", cents),
                                         struct.pack("<f", 0.5),
                                         b"x"] for number, cents in ((-5, -129), (7, 128))])
        self.tool.commit()
        new = fields(id="long", cost="decimal(18, 2)", ratio="double", gone="string", added="boolean")
        del new["fields"][3]
        self.tool.write_values([[long(2**40), long(10**15), None, b"\1"]], fields=new)
        self.tool.commit(fields=new)
        rows = [{"id": -5, "cost": Decimal("-1.29"), "ratio": 0.5, "added": None},
                {"id": 7, "cost": Decimal("1.28"), "ratio": 0.5, "added": None},
                {"id": 2**40, "cost": Decimal(10**13), "ratio": None, "added": True}]
        # polars reads no file whose decimals have fewer digits than the table's.
        self.assertCountEqual(lake.table_rows(self.table), rows)
        for where, row in (("id < 0", 0), ("cost < -1.28", 0), ("cost = 1.28", 1), ("id > 7", 2),
                           ("id > 0 and ratio < 1", 1)):
            self.assertEqual(lake.table_rows(self.table, where=where), [rows[row]], where)
        self.assertEqual(self.tool.open().files()[first]["bounds"],
                         {"id": [long(-5).hex(), long(7).hex()], "cost": [long(-129).hex(), long(128).hex()],
                          "ratio": [struct.pack("<d", 0.5).hex()] * 2, "added": [None, None]})
        self.assertIn(b"\xff\x7f", [file["lower_bounds"][2] for file in lake.table_files(self.table)])

    def test_a_schema_that_comes_back_has_its_old_id(self):
        self.tool.create().append([1])
        self.tool.commit(fields=fields(id="long", __source__="string", more="int"))
        self.tool.commit(fields=FIELDS)
        metadata = lake.table_metadata(self.table)
        self.assertEqual((metadata["current-schema-id"], len(metadata["schemas"]),
                          metadata["last-column-id"]),
                         (0, 2, 3))

    def test_any_name_has_a_folder_of_its_own(self):
        folders = []
        for number, name in enumerate(AWKWARD_NAMES):
            self.tool.create(name, name)
            self.tool.commit(delete={self.tool.write([number, -1]): [1]})
            folders.append(self.tool.state["uri"].removeprefix("file://"))
        for number, folder in enumerate(folders):
            with self.subTest(AWKWARD_NAMES[number]):
                self.check_ids(folder, [number])
        self.assertEqual(sorted(folders), sorted(map(str, self.sink.glob("[!.]*/*"))))
        self.assertEqual(folders[2], f"{self.sink}/two words/two words")
        self.assertCountEqual(self.tool.do("tables")["tables"], [[name, name] for name in AWKWARD_NAMES])

    def test_any_folder_is_a_sink(self):
        for name in ("my lake", "a#b", "50%25", "why?", "é[1]*"):
            with self.subTest(name):
                tool = Tool(self, self.folder / name).create()
                tool.commit(delete={tool.write([1, 2]): [0]})
                self.check_ids(self.folder / name / "s/t", [2])


class UpkeepTest(FolderTest):
    def test_a_snapshot_is_kept_until_it_has_been_out_of_date_for_long_enough(self):
        self.tool.create().append([1])
        self.tool.append([2])
        second = lake.table_metadata(self.table)["snapshots"][1]["timestamp-ms"]
        before = files_in(self.table)
        self.assertEqual((self.tool.expire(second), files_in(self.table)), (0, before))
        self.assertEqual(self.tool.expire(second + 1), 1)

    def test_a_new_tag_keeps_its_snapshot(self):
        path = self.tool.create().append([1])
        tagged = self.tool.state["snapshots"][0]
        self.tool.commit(remove=[path])
        self.edit(lambda metadata: metadata["refs"].update(audit={"snapshot-id": tagged, "type": "tag"}))
        self.assertEqual(self.tool.expire(), 0)
        self.check_ids(self.table, [1], snapshot=tagged)

    def test_a_branch_keeps_the_files_that_it_may_have(self):
        path = self.tool.create().append([1])

        def branch(metadata):
            metadata["snapshots"].append({**metadata["snapshots"][0], "snapshot-id": 7, "sequence-number": 2})
            metadata["refs"]["trial"] = {"snapshot-id": 7, "type": "branch"}
            metadata["last-sequence-number"] = 2
        self.edit(branch)
        self.check_refused("another commit", self.tool.commit, remove=[path], is_transient=True)
        self.tool.open().commit(remove=[path])
        self.assertEqual(self.tool.expire(), 1)
        self.tool.do("orphans")
        self.check_ids(self.table, [1], snapshot=7)

    def test_only_our_own_orphans_are_removed(self):
        self.tool.create().append([1])
        orphan, pending = self.tool.write([2]), self.tool.write([3])
        self.tool.open().do("orphans")
        self.assertIn(orphan, files_in(self.table), "a commit that has it may still take effect")
        self.tool.append([4])
        theirs = ["notes.txt", "data/theirs.parquet", "metadata/snap-1.avro", f"{orphan}.bak",
                  f"data/copy/{orphan[5:]}",
                  orphan.replace("-00000000-0000-0001-", "-00000000-0000-0002-")]
        for name in [*theirs, "metadata/.tidemark-new-1"]:
            (self.table / name).parent.mkdir(exist_ok=True)
            (self.table / name).touch()
        before = files_in(self.table)
        self.assertEqual(self.tool.do("orphans", pending=[pending])["removed"], 2)
        self.assertEqual(before - files_in(self.table), {orphan, "metadata/.tidemark-new-1"})

    def test_old_metadata_goes_and_the_hint_is_repaired(self):
        self.tool.create()
        for _ in range(25):
            self.tool.commit()
        self.assertEqual(len(list(self.table.glob("metadata/v*.json"))), 21)
        for hint in ("24", "1", "99", "25\n", "", None):
            self.hint.unlink() if hint is None else self.hint.write_text(hint)
            self.assertEqual(len(self.tool.open(owner=0).state["snapshots"]), 25)
            self.assertEqual(self.hint.read_text() if self.hint.exists() else None, hint)
            self.tool.open()
            self.assertEqual(self.hint.read_text(), "25")

    def test_a_lost_old_manifest_does_not_stop_expiry(self):
        self.tool.commit(remove=[self.tool.create().append([1])])
        next(self.table.glob(f"metadata/snap-{self.tool.state['snapshots'][0]}-*")).unlink()
        self.assertEqual(self.tool.expire(), 1)
        self.tool.do("orphans")
        self.check_no_garbage(self.table, files_in(self.table))


class MeddlingTest(FolderTest):
    def setUp(self):
        super().setUp()
        self.tool.create().append([1])
        shutil.copytree(self.table, self.folder / "backup")
        self.path = self.tool.write([2, 3])
        self.tool.commit(delete={self.path: [1]})
        self.mark, self.snapshots = self.tool.state["mark"], self.tool.state["snapshots"]

    def check_stops(self, pattern):
        """While the table is open, and when it is opened again."""
        versions = set(self.table.glob("metadata/v*"))
        self.check_refused(pattern, self.tool.commit)
        self.check_refused(pattern, self.tool.open, **self.mark)
        self.assertEqual(set(self.table.glob("metadata/v*")), versions)

    def make_current(self, snapshot):
        self.edit(lambda metadata: metadata.update({
            "current-snapshot-id": snapshot, "refs": {"main": {"snapshot-id": snapshot, "type": "branch"}}}))

    def test_a_foreign_snapshot_stops_it_until_it_is_rolled_back(self):
        self.edit(lambda metadata: metadata.update({"last-sequence-number": 3, "snapshots": [
            *metadata["snapshots"], {**metadata["snapshots"][0], "snapshot-id": 7, "sequence-number": 3}]}))
        self.make_current(7)
        self.check_stops(f"snapshot 7 of another writer.*roll the table back to .* {self.snapshots[1]}")
        self.check_refused("another program", self.tool.open(owner=0).do, "choose", snapshot=7)
        self.make_current(self.snapshots[1])
        self.tool.open(**self.mark).append([4])
        self.check_ids(self.table, [1, 2, 4])

    def test_rolled_back(self):
        self.make_current(self.snapshots[0])
        self.check_stops("rolled back")

    def test_foreign_columns(self):
        self.edit(lambda metadata: metadata.update({"current-schema-id": 1, "schemas": [
            *metadata["schemas"], {**fields(id="long", __source__="string", more="int"), "schema-id": 1}]}))
        self.check_stops("columns changed by another writer")

    def test_upgraded(self):
        self.edit(lambda metadata: metadata.update({"format-version": 3, "next-row-id": 0}))
        self.check_stops("upgraded to version 3")

    def test_dropped(self):
        shutil.rmtree(self.table)
        self.check_stops("dropped or moved")

    def test_restored(self):
        shutil.rmtree(self.table)
        shutil.copytree(self.folder / "backup", self.table)
        self.check_stops("gone back from commit 2 to 1")

    def test_replaced(self):
        shutil.rmtree(self.table)
        Tool(self, self.sink).create().append([9])
        self.check_stops("replaced by another table")

    def test_another_feeds(self):
        self.check_refused("belongs to another feed", self.tool.open, owner=2)

    def test_a_second_process_cannot_commit_on_the_same_parent(self):
        Tool(self, self.sink).open().append([5])
        self.check_refused("another commit", self.tool.append, [6], is_transient=True)
        self.check_ids(self.table, [1, 2, 5])

    def test_foreign_properties_are_kept(self):
        self.edit(lambda metadata: metadata["properties"].update(comment="ours"))
        self.tool.append([4])
        self.assertEqual(lake.table_metadata(self.table)["properties"]["comment"], "ours")
        self.check_ids(self.table, [1, 2, 4])

    def test_a_moved_table_is_read_but_written_only_through_a_link(self):
        moved = self.sink.rename(self.folder / "moved")
        tool = Tool(self, moved)
        self.check_refused(f"says that it is at file://{self.table}", tool.open)
        tool.open(owner=0).do("choose", snapshot=self.snapshots[1])
        self.assertEqual(tool.files()[self.path]["deleted"], [1])
        self.sink.symlink_to(moved)
        tool.open().append([4])
        self.check_ids(self.table, [1, 2, 4])

    def test_a_file_that_is_cut_short_is_named(self):
        for pattern in ("metadata/v2.*", f"metadata/snap-{self.snapshots[1]}-*", "metadata/*-m1.avro",
                        "data/*-deletes.*"):
            [path] = self.table.glob(pattern)
            whole = path.read_bytes()
            header = whole.index(whole[-16:]) + 16
            for length in {0, len(whole) - 1, header} - {len(whole)}:
                path.write_bytes(whole[:length])
                self.check_refused(f"{path.name} is damaged", lambda: self.tool.open().files())
            path.write_bytes(whole)
