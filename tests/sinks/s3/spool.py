"""A spool that something else has changed."""

import shutil

from tests.feed.generated import failure_line
from tests.harness.database import DatabaseTest
from tests.harness.program import FAST
from tests.harness.sink import Sink, published_files, time_of_name
from tests.sinks.bucket import NOW, SPOOLED, SharedBucket
from tests.sinks.s3_proxy import refusal


class TouchedSpoolTest(SharedBucket, DatabaseTest):
    run_flags = (SPOOLED,)
    healing = "--with=on_gap=rescan"

    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE item (id serial PRIMARY KEY)")
        self.deliver()

    def deliver(self, *flags, status=0):
        self.database.query("INSERT INTO item VALUES (DEFAULT), (DEFAULT)")
        return self.feed(self.database.url, *NOW, *flags).wait(status)

    def data_files(self):
        return [path for path in published_files(self.state) if path.suffix == ".ndjson"]

    def spool(self, *flags):
        """Gives a feed whose bucket takes nothing, once it has three files of rows."""
        self.proxy.rule = lambda request: (refusal(503, "SlowDown") if request.kind == "put"
                                           else request.forward())
        feed = self.feed(self.database.url, *FAST, *flags)
        for count in range(3):
            self.database.query("INSERT INTO item VALUES (DEFAULT), (DEFAULT)")
            feed.wait_until(lambda: len(self.data_files()) > count, "the rows are spooled")
        return feed

    def spool_and_kill(self):
        self.spool().kill()
        self.proxy.heal()
        return self.data_files()[:3]

    def check_stands(self, words):
        published = list(self.proxy.published)
        for _ in range(2):
            self.assertRegex(failure_line(self.deliver(status=1)), f"{words}.*--rescan.*feed rescan")
        self.assertEqual(self.proxy.published, published)

    def check_rescan(self, flag="--rescan"):
        """No RESOLVED may come before the scan, since it would vouch for the lost rows."""
        before = self.names()
        self.deliver(flag)
        self.deliver()
        sink = Sink(self.download()).compare({None: self.database.url})
        scan = max(row.time for row in sink.rows if row.fields.get("truncate"))
        self.assertEqual([name for name in self.names()[len(before):]
                          if name.endswith(".RESOLVED") and time_of_name(name.split("/")[1][:33]) < scan], [])
        self.assertEqual(self.names()[:len(before)], before)
        self.assertEqual(self.proxy.published, sorted(set(self.proxy.published)))
        self.assertEqual(published_files(self.state), [])

    def test_a_removed_file_is_a_gap_even_if_it_comes_back(self):
        _, file, _ = self.spool_and_kill()
        file.rename(self.folder / "away")
        self.check_stands(f"{file.name} was removed")
        (self.folder / "away").rename(file)
        (self.state / ".tidemark/loss").unlink()
        self.assertIn(f"{file.name} was removed", failure_line(self.deliver(status=1)))
        self.check_rescan()

    def test_a_file_that_is_cut_at_a_lines_end_is_a_gap_and_the_others_are_delivered(self):
        first, file, last = self.spool_and_kill()
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
        self.check_stands(f"{file.name} was cut")
        self.check_rescan()
        self.assertEqual([path.name in self.proxy.published for path in (first, file, last)],
                         [True, False, True])

    def spool_and_remove_all(self):
        # After a kill, recovery may list the last commit again.
        feed = self.spool()
        self.proxy.rule = lambda request: refusal(403, "AccessDenied")
        feed.wait(1)
        self.proxy.heal()
        for path in published_files(self.state):
            path.unlink()

    def test_drop_tells_of_files_that_were_all_removed(self):
        self.spool_and_remove_all()
        dropped = self.feed(self.database.url, command="drop").wait(1)
        self.assertRegex(dropped.log, "the sources are released, but .* was removed before it was delivered")
        self.assertEqual(self.database.holdings(), [])
        (self.state / ".tidemark/delivery").unlink()
        self.assertIn("has no .tidemark/delivery", self.feed(self.database.url, command="drop").wait(1).log)

    def test_a_stopped_feed_that_has_lost_its_record_goes_on_with_a_rescan(self):
        self.spool_and_kill()
        (self.state / ".tidemark/delivery").unlink()
        self.check_stands("has lost .tidemark/delivery")
        self.check_rescan()

    def test_all_files_and_the_manifests_are_removed(self):
        self.spool_and_remove_all()
        shutil.rmtree(self.state / ".tidemark/manifests")
        self.check_stands(r"has lost \d+ of the files from \S+ up to")
        self.check_rescan()

    def test_a_rescan_that_is_the_first_to_meet_a_loss_gets_past_it(self):
        self.spool_and_kill()[0].unlink()
        self.check_rescan()

    def test_a_running_feed_writes_its_record_again_and_stops_for_a_removed_file(self):
        feed, record = self.spool(), self.state / ".tidemark/delivery"
        record.unlink()
        feed.wait_until(record.exists, "the record is back")
        file = self.data_files()[-1]
        file.unlink()
        self.proxy.heal()
        self.assertIn(f"{file.name} was removed", failure_line(feed.wait(1)))
        self.check_stands(f"{file.name} was removed")
        self.check_rescan()

    def test_on_gap_rescan_heals_each_kind_of_loss(self):
        feed = self.spool(self.healing)
        self.data_files()[-1].unlink()
        self.proxy.heal()
        feed.wait_until(lambda: "on_gap=rescan scans it again" in feed.log, "it heals")
        self.database.query("INSERT INTO item VALUES (DEFAULT)")
        names = len(self.names())
        feed.wait_until(lambda: len(self.names()) > names + 10, "it delivers again")
        feed.stop()
        self.deliver()
        Sink(self.download()).compare({None: self.database.url})
        (self.state / ".tidemark/delivery").unlink()
        self.check_rescan(self.healing)

    def restore_after_more_is_delivered(self):
        shutil.copytree(self.state, self.folder / "backup")
        self.deliver()
        self.deliver()
        shutil.rmtree(self.state)
        (self.folder / "backup").rename(self.state)

    def test_a_restored_state_stops_and_a_rescan_follows_the_buckets_newest(self):
        self.spool_and_kill()
        self.restore_after_more_is_delivered()
        self.check_stands("")
        self.check_rescan()

    def test_a_rescan_of_a_restored_state_follows_a_name_from_the_future(self):
        self.restore_after_more_is_delivered()
        name = "2200-01-01/220001010000000000000000000000000.RESOLVED"
        self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{name}",
                                      Body=b'{"resolved":"7258118400000000000.0000000000"}\n')
        self.check_rescan()
