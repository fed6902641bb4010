"""Machines that run one feed to a bucket in turn, under the bank workload, and the faults that make them."""

import itertools
import os
import random
import shutil
import signal
import threading

from tests.feed.generated import failure_line
from tests.harness.program import FAST
from tests.harness.sink import Sink, time_of_name
from tests.lake.bank import ACCOUNTS, BANK, TRANSFER
from tests.sinks.bucket import NOW
from tests.sinks.s3_proxy import Proxy, refusal

WAITING = "waiting to take it over"


class Machine:
    """Has its own state folder, and its own way to the server."""

    def __init__(self, test, name):
        self.test = test
        self.state = test.folder / name
        self.proxy = Proxy(test, test.server.port)
        self.settings = f"endpoint={self.proxy.endpoint}"
        self.feed = None

    def command(self, word, *flags, source=None):
        test = self.test
        return test.start(word, "--source", source or test.database.url, "--sink",
                          f"s3://lake/{test.prefix}?{self.settings}", "--state", self.state,
                          *flags, env=test.environment())

    def start(self, *flags, **source):
        self.feed = self.command("run", *self.test.flags, *flags, **source)
        return self.feed

    def catch_up(self, *flags, status=0, **source):
        return self.start(*NOW, *flags, **source).wait(status)


class Takeovers:
    """For a DatabaseTest with a BucketMixin, which has `flags` and `complete_ns`."""

    def setUp(self):
        super().setUp()
        self.numbers = itertools.count()
        self.chance = random.Random(1)

    def machine(self):
        return Machine(self, f"machine-{next(self.numbers)}")

    def await_progress(self, machine):
        now = self.database.now_ns()
        try:
            machine.feed.wait_until(lambda: self.complete_ns() > now, "the bucket has all up to now")
        except AssertionError as failure:
            failure.add_note(machine.feed.log)
            raise
        return machine

    def running_machine(self, *flags):
        machine = self.machine()
        machine.start(*flags)
        return self.await_progress(machine)

    def hold_a_request(self, machine, is_wanted, start=lambda: None):
        """Returns once the proxy has such a request, with what lets it go on to the server."""
        has_come, may_go, has_gone = threading.Event(), threading.Event(), threading.Event()
        self.addCleanup(may_go.set)

        def rule(request):
            if has_come.is_set() or not is_wanted(request):
                return request.forward()
            has_come.set()
            may_go.wait()
            try:
                return request.forward()
            finally:
                has_gone.set()
        machine.proxy.rule = rule
        start()
        machine.feed.wait_until(has_come.is_set, "the request has come")

        def let_go():
            may_go.set()
            has_gone.wait()
        return let_go

    def patient_machine(self):
        """None of its requests times out."""
        machine = self.machine()
        machine.settings += "&timeout_seconds=3600"
        machine.start()
        return self.await_progress(machine)

    def check_beats_during(self, machine, is_slow, start=lambda: None):
        def heads():
            return sum((seen.method, seen.name) == ("PUT", "head") for seen in machine.proxy.requests)
        let_go = self.hold_a_request(machine, is_slow, start)
        before = heads()
        machine.feed.wait_until(lambda: heads() >= before + 4, "it has shown that it lives")
        let_go()
        self.await_progress(machine)

    def kill(self, old, is_wanted=None):
        """With `is_wanted`, such a request of its arrives only once its successor has gone on."""
        let_go = self.hold_a_request(old, is_wanted) if is_wanted else lambda: None
        old.feed.kill()
        shutil.rmtree(old.state)
        new = self.running_machine()
        self.check_nothing_goes_back(new, let_go)
        return new

    def check_nothing_goes_back(self, machine, action):
        with machine.feed.frozen():
            before = self.complete_ns()
            action()
            self.assertGreaterEqual(self.complete_ns(), before)

    def check_replaced(self, old, new):
        self.assertRegex(failure_line(old.feed.wait(1)), f"taken over by .*{new.state}, under the epoch")

    def freeze(self, old, is_wanted):
        """The database gives up on its connection, as it would after wal_sender_timeout."""
        let_go = self.hold_a_request(old, is_wanted)
        old.feed.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, old.feed.child.pid, os.WSTOPPED)
        self.database.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                            "WHERE datname = current_database() AND backend_type = 'walsender'")
        new = self.running_machine()

        def wake():
            let_go()
            old.feed.child.send_signal(signal.SIGCONT)
            self.check_replaced(old, new)
        self.check_nothing_goes_back(new, wake)
        return self.await_progress(new)

    def cut_off(self, old):
        old.proxy.rule = lambda request: refusal(503, "ServiceUnavailable")
        new = self.running_machine()
        self.assertIn("lets go of its sources", old.feed.log)
        self.assertIn("is being read", new.feed.log)
        old.proxy.heal()
        self.check_replaced(old, new)
        return new

    def come_back(self, old, earlier):
        """A machine that had the feed before has it again, with the folder that it had then."""
        old.feed.kill()
        earlier.proxy.heal()
        earlier.start()
        return self.await_progress(earlier)

    def suffer(self, rounds):
        """Faults of every kind, each at a request drawn by lot."""
        def some_request(request):
            return request.command != "GET" and self.chance.random() < 0.2
        machine, earlier = self.running_machine(), None
        for number in range(rounds):
            if number % 10 == 9:
                machine, earlier = self.cut_off(machine), machine
            elif number % 3 == 0:
                machine, earlier = self.freeze(machine, some_request), machine
            elif number % 3 == 1 or earlier is None:
                machine = self.kill(machine, some_request)
            else:
                machine, earlier = self.come_back(machine, earlier), machine
        machine.feed.kill()


class FileTakeovers(Takeovers):
    flags = FAST

    def open_bank(self):
        self.database.script(BANK)
        (self.folder / "transfer.sql").write_text(TRANSFER)
        self.load = self.spawn(self.cluster.programs / "pgbench", "-n", "-c2", "-R100", "-T3600", "-f",
                               self.folder / "transfer.sql", self.database.url)

    def complete_ns(self):
        return max((time_of_name(name.split("/")[1][:33])[0] for name in self.names()
                    if name.endswith(".RESOLVED")), default=0)

    def check_bank(self):
        """Every version of every account is there, and each RESOLVED has whole transfers."""
        self.load.discard()
        self.machine().catch_up()
        sink = Sink(self.download()).compare({None: self.database.url})
        versions = {}
        for row in sink.of("account"):
            account = row.fields["after"]
            self.assertEqual(account["version"], versions.get(account["id"], account["version"] - 1) + 1, row)
            versions[account["id"]] = account["version"]
        for _, tables in sink.states():
            accounts = tables[None, "account"].keyed.values()
            self.assertEqual((len(accounts), sum(account["balance"] for account in accounts)), (ACCOUNTS, 0))
        return sink
