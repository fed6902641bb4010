"""Feeds that their bucket holds: takeovers, stores that cannot, and buckets that are touched."""

import shutil

from tests.feed.generated import failure_line
from tests.harness.control import connect
from tests.harness.database import DatabaseTest
from tests.harness.sink import Sink, published_files
from tests.sinks.bucket import NOW, SPOOLED, SharedBucket
from tests.sinks.machines import WAITING, FileTakeovers
from tests.sinks.s3_proxy import refusal

HEAD = ".tidemark/head"
DELIVERED = "--with=release=delivered"


def is_head(request):
    return request.command == "PUT" and request.name == "head"


def is_of_rows(request):
    return request.kind == "put" and request.name.endswith(".ndjson")


def is_kept(request):
    return request.command == "PUT" and "/kept/" in request.path


def ignore_conditions(request):
    del request.headers["If-Match"], request.headers["If-None-Match"]
    return request.forward()


class BankTakeoverTest(FileTakeovers, SharedBucket, DatabaseTest):
    flags = ("--with=min_checkpoint_frequency=250ms", "--with=resolved=250ms")

    def setUp(self):
        super().setUp()
        self.open_bank()

    def test_kills_freezes_and_a_machine_that_returns(self):
        first = self.kill(self.running_machine(), is_of_rows)
        second = self.freeze(first, is_of_rows)
        third = self.freeze(second, is_head)
        self.come_back(third, first).feed.kill()
        self.check_bank()
        self.assertEqual([key for key in self.server.keys(self.prefix) if key.startswith(".")],
                         [".tidemark/feed", HEAD])

    def test_a_writer_beats_during_a_slow_upload(self):
        def write_more_than_a_head_holds():
            self.database.query("CREATE TABLE large (id int PRIMARY KEY); "
                                "INSERT INTO large SELECT generate_series(1, 10000)")
        machine = self.patient_machine()
        self.check_beats_during(machine, is_of_rows)
        self.check_beats_during(machine, is_kept, write_more_than_a_head_holds)

    def test_a_standby_waits_for_a_living_writer_and_one_that_is_cut_off_releases_nothing(self):
        def confirmed():
            return self.database.value("SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots "
                                       "WHERE database = current_database()")
        old, new, control = self.running_machine(), self.machine(), self.folder / "control"
        new.start("--control", control).wait_until(lambda: WAITING in new.feed.log, "it stands by")
        client = connect(self, new.feed, control)
        new.feed.wait_until(lambda: str(old.state) in str(client.ask("feed.show", name="default")["error"]),
                            "its status says for whom")
        self.assertIn("stop that writer", failure_line(self.machine().command("drop").wait(1)))
        self.assertIn("also has a source without a name",
                      failure_line(self.machine().catch_up(source=f"eu={self.database.url}", status=1)))

        self.hold_a_request(old, is_head)
        old.proxy.rule = lambda request: refusal(503, "ServiceUnavailable")
        written = self.database.value("SELECT pg_current_wal_insert_lsn() - '0/0'")

        def has_let_go():
            """On a slow machine its patience may end first."""
            return "lets go of its sources" in old.feed.log
        old.feed.wait_until(lambda: has_let_go() or (len(published_files(old.state)) > 6 and
                                                     "is being read" in new.feed.log), "it has spooled more")
        is_unmoved = confirmed() <= written and "took the feed over" not in new.feed.log
        self.assertTrue(is_unmoved or has_let_go(), new.feed.log)
        old.feed.kill()
        self.await_progress(new).feed.stop()
        self.check_bank()


class KeptFeedTest(FileTakeovers, SharedBucket, DatabaseTest):
    def setUp(self):
        super().setUp()
        self.database.query("CREATE TABLE item (id serial PRIMARY KEY, note text)")
        self.first = self.machine()

    def insert(self, count=2):
        self.database.query(f"INSERT INTO item (note) SELECT md5(n::text) FROM generate_series(1, {count}) n")

    def step(self, machine, *flags, **more):
        self.insert()
        return machine.catch_up(*flags, **more)

    def check(self, truncates=0):
        sink = Sink(self.download()).compare({None: self.database.url})
        self.assertEqual(sum("truncate" in row.fields for row in sink.rows), truncates)

    def kept_objects(self):
        return [key for key in self.server.keys(self.prefix) if key.startswith(".tidemark/kept/")]

    def die_before_publishing(self, rows):
        """The head has a commit whose rows have no name in the bucket yet."""
        self.step(self.first)
        self.insert(rows)
        self.hold_a_request(self.first, lambda request: is_of_rows(request) and len(request.body) > 25 * rows,
                            lambda: self.first.start("--with=min_checkpoint_frequency=250ms"))
        self.first.feed.kill()
        self.first.proxy.heal()

    def test_drop_needs_no_state_and_delivers_what_only_the_head_had(self):
        self.die_before_publishing(4000)
        self.assertTrue(self.kept_objects())
        self.tidemark("drop", "--sink", self.uri(), "--source", self.database.url, env=self.environment())
        self.assertEqual((self.database.holdings(), self.kept_objects()), ([], []))
        self.assertGreater(len(Sink(self.download()).rows), 500)
        self.assertIn("was dropped from this feed", failure_line(self.step(self.first, status=1)))

    def test_a_kept_object_that_is_deleted_is_a_gap_for_a_takeover(self):
        self.die_before_publishing(4000)
        for key in self.kept_objects():
            self.server.delete(self.prefix, key)
        other = self.machine()
        self.assertRegex(failure_line(self.step(other, status=1)), "has lost the feed's .*--rescan")
        self.step(other, "--rescan")
        self.check(truncates=1)

    def test_a_folder_that_is_damaged_is_filled_again(self):
        self.die_before_publishing(2)
        for pattern in ("*/*.ndjson", ".tidemark/catalog-*", ".tidemark/checkpoint"):
            next(self.first.state.glob(pattern)).unlink()
            self.step(self.first)
        self.check()

    def test_a_head_that_is_deleted_is_written_again_and_one_that_is_restored_is_a_gap(self):
        self.step(self.first)
        backup = {key: self.server.read(self.prefix, key) for key in self.server.keys(self.prefix)}
        self.first.start()
        self.await_progress(self.first)
        self.server.delete(self.prefix, HEAD)
        self.first.feed.wait_until(lambda: "is written again" in self.first.feed.log, "it warns")
        self.await_progress(self.first).feed.stop()
        second = self.machine()
        self.step(second)
        self.check()

        for key in set(self.server.keys(self.prefix)) - set(backup):
            self.server.delete(self.prefix, key)
        self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{HEAD}", Body=backup[HEAD])
        for _ in range(2):
            self.assertRegex(failure_line(self.step(second, status=1)), "restored from a backup.*--rescan")
        self.step(second, "--rescan")
        self.step(self.machine())
        self.check(truncates=1)

    def test_a_feed_keeps_its_release_until_it_is_told_otherwise(self):
        self.step(self.first, SPOOLED)
        self.step(self.first)
        self.assertNotIn(HEAD, self.server.keys(self.prefix))
        self.step(self.machine(), status=1)
        self.step(self.first, DELIVERED)
        second = self.machine()
        self.step(second, DELIVERED)
        self.step(second, SPOOLED)
        self.step(second)
        self.assertIn("its state is only in", failure_line(self.step(self.first, status=1)))
        self.step(second, DELIVERED)
        self.step(self.first)
        self.check()

    def test_probes_that_another_writer_clears_away_do_not_make_a_feed_spooled(self):
        slow, cleared = self.machine(), []

        def clear_two_probes(request):
            if request.name.startswith("probe-") and "If-None-Match" in request.headers and len(cleared) < 2:
                self.server.delete(self.prefix, f".tidemark/kept/{request.name}")
                cleared.append(request.name)
            return request.forward()
        let_go = self.hold_a_request(slow, is_kept, lambda: slow.start(*NOW))
        self.step(self.first)
        slow.proxy.rule = clear_two_probes
        let_go()
        self.assertNotIn("release=spooled", slow.feed.wait(0).log)
        self.assertEqual(len(cleared), 2)
        self.check()

    def test_a_store_without_conditional_writes_is_found_out(self):
        lacking = {
            "ignores the condition": ignore_conditions,
            "NotImplemented": lambda request: (refusal(501, "NotImplemented") if "If-Match" in request.headers
                                               else request.forward()),
            "AccessDenied": lambda request: (refusal(403, "AccessDenied") if request.command == "DELETE"
                                             else request.forward())}
        for words, self.first.proxy.rule in lacking.items():
            self.assertRegex(failure_line(self.step(self.first, DELIVERED, status=1)),
                             f"{words}.*release=spooled")
        self.assertEqual(self.database.holdings(), [])
        self.first.proxy.rule = ignore_conditions
        self.assertIn("so the feed has release=spooled", self.step(self.first).log)
        self.assertNotIn(HEAD, self.server.keys(self.prefix))

        self.first.proxy.heal()
        self.step(self.first, DELIVERED)
        shutil.rmtree(self.first.state)
        self.first.proxy.rule = ignore_conditions
        head = self.server.read(self.prefix, HEAD)
        self.assertIn("cannot be taken over there", failure_line(self.step(self.first, status=1)))
        self.assertEqual(self.server.read(self.prefix, HEAD), head)

    def test_another_database_and_another_feeds_folder_are_refused(self):
        self.step(self.first)
        other = self.new_database()
        other.query("CREATE TABLE item (id serial PRIMARY KEY, note text)")
        self.assertIn("another database", failure_line(self.machine().catch_up(source=other.url, status=1)))
        prefix, self.prefix = self.prefix, f"{self.prefix}-other"
        self.assertIn("delivers to", failure_line(self.first.catch_up(status=1)))
        self.server.client.put_object(Bucket="lake", Key=f"{self.prefix}/{HEAD}",
                                      Body=self.server.read(prefix, HEAD))
        self.assertIn("is a copy of the feed in", failure_line(self.machine().catch_up(status=1)))
        self.prefix = prefix
        self.step(self.first)
        self.check()
