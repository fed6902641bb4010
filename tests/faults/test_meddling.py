"""Others touch the sink: clean-up jobs, restores and a second process. No row is lost or doubled unseen."""

import fcntl
import os
import shutil
import signal
import subprocess
import time

from tests.feed.generated import GeneratedTest, contents, failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, published_files

SELDOM = ("--with=min_checkpoint_frequency=1h", "--cores=1")


class MeddlingTest(GeneratedTest, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.state = self.sink / ".tidemark"
        self.staged = self.state / "staged"
        self.database.query("CREATE TABLE note (id serial PRIMARY KEY, body text); "
                            "INSERT INTO note DEFAULT VALUES")
        self.catch_up()

    def write(self, rows=1):
        self.database.query("INSERT INTO note (body) SELECT repeat('y', 100) FROM generate_series(1, %s)",
                            [rows])

    def check_not_scanned_again(self):
        self.assertFalse([row for row in self.check().rows if row.fields.get("truncate")])

    def check_gap_stands_until_a_rescan(self, cause):
        published = contents(self.sink)
        for _ in range(2):
            self.assertRegex(failure_line(self.catch_up(status=1)), f"{cause}.*--rescan")
            self.assertEqual(contents(self.sink), published)
        self.catch_up("--rescan")
        self.write()
        self.catch_up()
        self.assertTrue([row for row in self.check().rows if row.fields.get("truncate")])


class StagedFilesTest(MeddlingTest):
    def spoil_a_staged_file(self, spoil):
        """Its rows are enough for a file to be begun, and the stop is what would commit it."""
        feed = self.start_feed(*SELDOM)
        feed.wait_until(lambda: "streaming" in feed.log, "it streams")
        self.write(20000)
        path, = feed.wait_until(lambda: list(self.staged.glob("*-0-[0-9]")), "a file is staged")
        spoil(path)
        self.assertIn(f"{path} was removed", feed.stop().log)
        self.catch_up()
        self.check_not_scanned_again()

    def test_one_that_is_removed_before_its_commit_is_read_again(self):
        self.spoil_a_staged_file(os.unlink)

    def test_so_is_one_that_is_replaced(self):
        def replace(path):
            path.unlink()
            path.write_text("{}\n")
        self.spoil_a_staged_file(replace)

    def test_a_running_feed_goes_on_by_itself(self):
        feed = self.start_feed("--with=min_checkpoint_frequency=2s", "--with=resolved=0s", "--cores=1")

        def remove_a_file():
            self.write(20000)
            for path in self.staged.glob("*-0-*"):
                path.unlink(missing_ok=True)
            return "goes back to its checkpoint" in feed.log
        feed.wait_until(remove_a_file, "a staged file is removed in time")
        self.wait_for_feed(feed)
        feed.stop()
        self.check_not_scanned_again()

    def test_the_staging_folder_may_be_pruned_while_it_is_empty(self):
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)

        def prune():
            subprocess.run(["find", self.sink, "-empty", "-delete"], stderr=subprocess.DEVNULL)
            return "goes back to its checkpoint" in feed.log
        feed.wait_until(prune, "the folder is removed")
        self.write(5)
        self.wait_for_feed(feed)
        feed.stop()
        self.check_not_scanned_again()

    def commit_without_publishing(self):
        """A file in place of the day's folder stops a run just past its commit point."""
        self.write(10)
        day = published_files(self.sink)[-1].parent
        aside = day.rename(self.folder / "aside")
        day.touch()
        self.assertIn("cannot publish", failure_line(self.catch_up(status=1)))
        day.unlink()
        aside.rename(day)
        return list(self.staged.glob("*-0-[0-9]"))

    def test_a_commit_that_has_published_nothing_is_undone(self):
        for takes_all in (False, True):
            with self.subTest(takes_all=takes_all):
                data = self.commit_without_publishing()
                self.assertTrue(data)
                for path in list(self.staged.iterdir()) if takes_all else data:
                    path.unlink()
                self.assertIn("read from the log again", self.catch_up().log)
                self.check_not_scanned_again()

    def test_after_a_restart_of_the_machine_that_is_a_gap(self):
        path, *_ = self.commit_without_publishing()
        undo, = self.state.glob("undo-*")
        undo.rename(undo.with_name(undo.name[:-16] + "0" * 16))
        path.unlink()
        self.check_gap_stands_until_a_rescan(f"{path} was committed, and removed")

    def test_damage_is_seen_in_a_file_of_any_size(self):
        self.write(30000)
        path, *_ = self.commit_without_publishing()
        whole = path.read_bytes()
        self.assertGreater(len(whole), 3 << 20)
        path.write_bytes(whole[:-3] + b"!" + whole[-2:])
        self.assertIn(f"{path} is committed, but damaged", failure_line(self.catch_up(status=1)))
        path.unlink()
        self.catch_up()
        self.check_not_scanned_again()

    def test_files_that_a_reader_has_deleted_are_no_gap(self):
        feed = self.start_feed(*FAST)
        self.write()
        self.wait_for_feed(feed)
        feed.kill()
        for path in published_files(self.sink):
            path.unlink()
        self.write()
        self.catch_up()
        self.assertEqual([row.fields["key"] for row in Sink(self.sink).rows], [[3]])


class SecondWriterTest(MeddlingTest):
    def test_one_whose_sink_is_removed_stops_and_leaves_the_next_alone(self):
        first = self.start_feed(*FAST)
        self.wait_for_feed(first)
        first.child.send_signal(signal.SIGSTOP)
        shutil.rmtree(self.sink)
        second = self.start_feed(*FAST)
        self.wait_for_feed(second)
        self.write(300)
        first.child.send_signal(signal.SIGCONT)
        self.assertIn(f"has lost its sink {self.sink}", failure_line(first.wait(1)))
        self.wait_for_feed(second)
        second.stop()
        self.assertEqual(len(self.check().rows), 301)

    def test_an_idle_one_notices_too(self):
        feed = self.start_feed(*SELDOM)
        feed.wait_until(lambda: "streaming" in feed.log, "it streams")
        self.sink.rename(self.folder / "elsewhere")
        self.assertIn("has lost its sink", failure_line(feed.wait(1)))
        self.assertFalse(self.sink.exists())

    def test_the_lock_of_a_file_turns_another_host_away(self):
        """On NFS only that lock is seen from another host."""
        with (self.state / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.assertIn("in use by another", failure_line(self.catch_up(status=1)))

    def test_where_no_lock_holds_the_later_one_has_the_sink(self):
        """The same files under another state folder stand in for another host's view of them."""
        self.sink = self.folder / "generated"
        state, recipe = self.sink / ".tidemark", "rows=4000&rate=1000"
        first = self.start(*self.run_arguments(recipe, *FAST))
        first.wait_until(lambda: len(published_files(self.sink)) > 2, "it publishes")
        first.child.send_signal(signal.SIGSTOP)
        old = state.rename(self.folder / "old")
        state.mkdir()
        for path in old.iterdir():
            if path.name != "lock":
                path.rename(state / path.name)
        self.generate(recipe, "--until=now")
        first.child.send_signal(signal.SIGCONT)
        self.assertIn("has lost its sink", failure_line(first.wait(1)))
        self.generate(recipe)
        self.check_rows(4000)


class RestoredSinkTest(MeddlingTest):
    def restore(self, part):
        """Returns the last path that a reader of the lost sink had."""
        shutil.copytree(part, self.folder / "backup")
        self.write()
        self.catch_up()
        last_read = published_files(self.sink)[-1]
        shutil.rmtree(part)
        shutil.copytree(self.folder / "backup", part)
        self.database.query("DELETE FROM note WHERE id = 1")
        return last_read

    def check_new_files_follow(self, last_read, action):
        restored = set(published_files(self.sink))
        action()
        new = [path for path in published_files(self.sink) if path not in restored]
        self.assertTrue(new and min(new) > last_read, new)

    def test_the_whole_sink(self):
        last_read = self.restore(self.sink)
        self.check_new_files_follow(last_read, lambda: self.check_gap_stands_until_a_rescan("ahead of"))

    def test_the_whole_sink_with_a_rescan_at_once(self):
        last_read = self.restore(self.sink)
        self.check_new_files_follow(last_read, lambda: self.catch_up("--rescan"))
        self.check()

    def test_the_state_alone(self):
        last_read = self.restore(self.state)
        self.check_new_files_follow(
            last_read, lambda: self.check_gap_stands_until_a_rescan("newer than its checkpoint"))

    def test_a_table_that_the_restored_state_does_not_know_is_named(self):
        shutil.copytree(self.state, self.folder / "backup")
        self.database.query("CREATE TABLE passing (id int PRIMARY KEY); INSERT INTO passing VALUES (1)")
        self.write()
        self.catch_up()
        self.database.query("DROP TABLE passing")
        shutil.rmtree(self.state)
        shutil.copytree(self.folder / "backup", self.state)
        for _ in range(2):
            self.assertRegex(self.catch_up(status=1).log, "from your lake; these are newer: passing$")

    def restore_under_a_running_feed(self, put_back):
        """The backup is of this very run, so it has the writer's own folder."""
        feed = self.start_feed(*FAST)
        self.wait_for_feed(feed)
        backup = self.folder / "backup"
        with feed.frozen():
            shutil.copytree(self.sink, backup)
        self.write()
        self.wait_for_feed(feed)
        # A commit's files can be seen before it has removed the marker of the one before.
        markers = [self.state / marker.name for marker in backup.glob(".tidemark/published-*")]
        self.assertTrue(markers)
        feed.wait_until(lambda: not any(marker.exists() for marker in markers), "the backup is out of date")
        with feed.frozen():
            last_read = published_files(self.sink)[-1]
            for path in published_files(self.sink):
                if not (backup / path.relative_to(self.sink)).exists():
                    path.unlink()
            put_back(backup)
        self.assertIn("put back", feed.wait(status=1).log)
        self.check_new_files_follow(last_read, lambda: self.check_gap_stands_until_a_rescan("put back"))

    def test_under_a_running_feed(self):
        self.restore_under_a_running_feed(lambda backup: shutil.copytree(
            backup, self.sink, dirs_exist_ok=True, ignore=shutil.ignore_patterns("staged", "writer-*")))

    def test_even_if_a_commit_has_replaced_the_restored_checkpoint(self):
        def put_back(backup):
            for marker in backup.glob(".tidemark/published-*"):
                shutil.copy(marker, self.state)
        self.restore_under_a_running_feed(put_back)

    def test_with_two_sources(self):
        other = self.new_database()
        other.query("CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (7)")
        self.sink = self.folder / "pair"
        urls = {"a": self.database.url, "b": other.url}

        def catch_up(*flags):
            self.tidemark("run", "--sink", self.sink, "--until=now", *flags,
                          *(f"--source={name}={url}" for name, url in urls.items()))
        self.catch_up = catch_up
        catch_up()
        self.check_new_files_follow(self.restore(self.sink), lambda: catch_up("--rescan"))
        Sink(self.sink).compare(urls)

    def test_a_sink_that_was_only_moved_goes_on(self):
        self.sink = shutil.copytree(self.sink, self.folder / "moved")
        self.write()
        self.catch_up()
        self.check_not_scanned_again()


class RetentionTest(MeddlingTest):
    def state_files(self):
        return [path for path in self.state.iterdir() if path.name.startswith(("catalog-", "checkpoint"))]

    def test_a_running_feed_keeps_its_state_young(self):
        feed = self.start_feed(*SELDOM)
        feed.wait_until(lambda: "streaming" in feed.log, "it streams")
        mark = time.time()
        feed.wait_until(lambda: all(path.stat().st_mtime > mark for path in self.state.rglob("*")
                                    if path.is_file() and path.parent.name != "manifests"), "all is touched")
        feed.kill()

    def test_and_writes_again_what_is_deleted(self):
        feed = self.start_feed(*SELDOM)
        feed.wait_until(lambda: "streaming" in feed.log, "it streams")
        files = self.state_files()
        self.assertEqual(len(files), 2)
        for path in files:
            path.unlink()
        feed.wait_until(lambda: len(self.state_files()) == 2, "the state is whole again")
        feed.kill()
        self.write()
        self.catch_up()
        self.check_not_scanned_again()

    def test_a_rescan_goes_on_without_the_catalog(self):
        catalog, = self.state.glob("catalog-*")
        catalog.unlink()
        self.database.query("DELETE FROM note")
        self.check_gap_stands_until_a_rescan(f"{catalog} is missing")

    def test_drop_needs_no_catalog(self):
        catalog, = self.state.glob("catalog-*")
        catalog.unlink()
        self.tidemark("drop", "--sink", self.sink, "--source", self.database.url)
        self.assertEqual(self.database.holdings(), [])
