"""Real etcd clusters on loopback. Tests use their JSON gateway, which shares nothing with the product."""

import base64
import http.client
import json
import os
import re
import shutil
import threading
import time
import unittest
from contextlib import closing, suppress
from itertools import groupby

from tests.harness.program import FAST, PATIENCE_S, ProgramTest, spread_over, wait_until
from tests.harness.sink import Sink, frozen, resolved_times
from tests.sinks.tap import Tap
from tools.ports import free_ports

ETCD = os.environ.get("TIDEMARK_ETCD", "etcd")
NUMBERS = ("create_revision", "mod_revision", "version", "lease")
# A request to watch from NUL to NUL, from an early revision, in fragments.
WATCH_OF_ALL = re.compile(b"\x0a\1\0\x12\1\0\x18.\x40\1", re.S)


class Refusal(Exception):
    """From etcd, or from a member that is not there."""


def coded(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def span(prefix):
    if not prefix:
        return {"key": coded(b"\0"), "range_end": coded(b"\0")}
    return {"key": coded(prefix), "range_end": coded(prefix[:-1] + chr(ord(prefix[-1]) + 1))}


def put(key, value, lease=0):
    return {"request_put": {"key": coded(key), "value": coded(value), "lease": lease}}


def delete(key):
    return {"request_delete_range": {"key": coded(key)}}


def delete_prefix(prefix):
    return {"request_delete_range": span(prefix)}


def row_of(pair):
    """The `key` and the `after` that the feed must have for one of the gateway's pairs."""
    after = {name: int(pair.get(name, 0)) for name in NUMBERS}
    for name in ("key", "value"):
        try:
            after[name] = base64.b64decode(pair.get(name, "")).decode()
        except UnicodeDecodeError:
            after[f"{name}_base64"] = pair[name]
    return [after.get("key", {"base64": pair["key"]})], after


def make_certificate(test, name, *options):
    test.spawn("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
               "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options,
               cwd=test.folder).wait()


class Member:
    def __init__(self, test, name, port, host):
        self.test, self.name, self.port = test, name, port
        self.address = f"{host}:{port}"
        self.peer_url = f"http://127.0.0.1:{port + 1}"
        self.tls_port = port + 2
        self.data = test.folder / f"etcd-{port}"
        self.process = self.version = None

    def start(self, *flags):
        self.process = self.test.spawn(
            ETCD, "--name", self.name, "--data-dir", self.data, "--listen-peer-urls", self.peer_url,
            "--initial-advertise-peer-urls", self.peer_url, "--listen-client-urls", f"http://{self.address}",
            "--advertise-client-urls", f"http://{self.address}", "--pre-vote", "--max-txn-ops=10000",
            "--bcrypt-cost=4", "--unsafe-no-fsync", *flags)

    def request(self, path, body, token=None):
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(body),
                               {"Authorization": token} if token else {})
            response = connection.getresponse()
            if response.status != 200:
                raise Refusal(response.read().decode())
            yield from map(json.loads, response)
        except (OSError, http.client.HTTPException) as error:
            raise Refusal(error) from None
        finally:
            connection.close()

    def status(self):
        try:
            return next(self.request("maintenance/status", {}))
        except Refusal:
            return {}

    def has_leader(self):
        return "leader" in self.status()


class Etcd:
    """Belongs to a ProgramTest."""

    def __init__(self, test, size=1, host="127.0.0.1"):
        if shutil.which(ETCD) is None:
            raise unittest.SkipTest("no etcd: apt-get install etcd-server")
        first = free_ports(3 * size)
        self.members = [Member(test, f"m{index}", first + 3 * index, host) for index in range(size)]
        self.flags = ["--initial-cluster", ",".join(f"{each.name}={each.peer_url}" for each in self.members)]
        # A member that is alone cannot lose an election, however slow the machine.
        beat_ms = 10 if size == 1 else 70
        self.flags += [f"--heartbeat-interval={beat_ms}", f"--election-timeout={10 * beat_ms}"]
        self.root = None

    def start(self, *flags):
        self.flags += flags
        for member in self.members:
            member.start(*self.flags)
        for member in self.members:
            member.process.wait_until(member.has_leader, "etcd has a leader")
            member.version = member.status()["version"]
        return self

    def url(self, rest="", user="", first=None):
        members = sorted(self.members, key=lambda member: member is not first)
        return f"etcd://{user}{','.join(member.address for member in members)}{rest}"

    def control(self, *arguments):
        member = self.members[0]
        login = ["--user", "{name}:{password}".format(**self.root)] if self.root else []
        member.test.spawn("etcdctl", "--endpoints", member.address, *login, *arguments).wait()

    def save(self):
        """Of a cluster of one, as is `restore`."""
        path = self.members[0].test.folder / f"snapshot-{self.revision()}"
        self.control("snapshot", "save", path)
        return path

    def restore(self, snapshot=None):
        """Under the same cluster id. Without a snapshot it is empty."""
        member = self.members[0]
        member.process.kill()
        shutil.rmtree(member.data)
        if snapshot:
            self.control("snapshot", "restore", snapshot, "--data-dir", member.data, "--name", member.name,
                         "--initial-advertise-peer-urls", member.peer_url, *self.flags[:2])
        self.start()

    def leader(self):
        def find():
            return next((member for member in self.members if (status := member.status()) and
                         status.get("leader") == status["header"]["member_id"]), None)
        return wait_until(find, "a member leads")

    def answers(self, path, body):
        member = next(member for member in self.members if member.process.child.poll() is None)
        token = self.root and next(member.request("auth/authenticate", self.root))["token"]
        return closing(member.request(path, body, token))

    def call(self, path, **body):
        with self.answers(path, body) as answers:
            return next(answers)

    def write(self, *operations):
        """One transaction. Returns its revision."""
        return int(self.call("kv/txn", success=operations)["header"]["revision"])

    def read(self, **body):
        """Outlasts an election."""
        def attempt():
            with suppress(Refusal):
                return self.call("kv/range", **body)
        return wait_until(attempt, "etcd answers")

    def revision(self):
        return int(self.read(key=coded("any"))["header"]["revision"])

    def compact(self, revision):
        self.call("kv/compaction", revision=revision, physical=True)

    def contents(self, prefix="", revision=0):
        pairs = self.read(revision=revision, **span(prefix)).get("kvs", ())
        return {frozen(key): after for key, after in map(row_of, pairs)}

    def history(self, after, prefix=""):
        """Each later revision that touched the prefix, as a list of (key, after)."""
        newest, events = self.revision(), []
        with self.answers("watch", {"create_request": {**span(""), "start_revision": after + 1}}) as answers:
            while (int(events[-1]["kv"]["mod_revision"]) if events else after) < newest:
                events += next(answers)["result"].get("events", ())
        events = [event for event in events
                  if base64.b64decode(event["kv"]["key"]).startswith(prefix.encode())]
        return [[(row_of(event["kv"])[0], None if event.get("type") == "DELETE" else row_of(event["kv"])[1])
                 for event in revision]
                for _, revision in groupby(events, lambda event: event["kv"]["mod_revision"])]

    def add_reader(self, name, password, prefix=""):
        self.call("auth/role/add", name=name)
        self.call("auth/role/grant", name=name, perm={"permType": "READ", **span(prefix)})
        self.call("auth/user/add", name=name, password=password)
        self.call("auth/user/grant", user=name, role=name)

    def require_users(self):
        root = {"name": "root", "password": "of-root"}
        self.call("auth/user/add", **root)
        self.call("auth/role/add", name="root")
        self.call("auth/user/grant", user="root", role="root")
        self.call("auth/enable")
        self.root = root


class EtcdTest(ProgramTest):
    """A test sets `etcd`."""

    def start_feed(self, *flags, url=None, **popen):
        return self.start("run", "--source", url or self.etcd.url(), "--sink", self.sink, *flags, **popen)

    def catch_up(self, *flags, url=None, status=0, **popen):
        return self.start_feed("--until", "now", *flags, url=url, **popen).wait(status)

    def wait_for_feed(self, process):
        now = time.time_ns()
        process.wait_until(lambda: resolved_times(self.sink)[-1:] > [(now, 0)], "it has caught up")

    def check(self, prefix="", since=None, source=None):
        """Holds the sink to the guarantees and to the store. Given the revision that the feed began at, its
        transactions must be exactly the later revisions."""
        sink = Sink(self.sink)
        self.assertEqual(sink.tables()[source, "kv"].keyed, self.etcd.contents(prefix))
        if checker := os.environ.get("TIDEMARK_SECOND_CHECKER"):
            self.spawn(checker, self.sink).wait()
        if since is not None:
            rows = sorted((row for row in sink.of("kv") if row.source == source), key=lambda row: row.time)
            walls = [[(row.fields["key"], row.fields["after"]) for row in wall]
                     for _, wall in groupby(rows, lambda row: row.time[0])]
            scanned = self.etcd.contents(prefix, since)
            if scanned:
                self.assertEqual({frozen(key): after for key, after in walls.pop(0)}, scanned)
            self.assertTrue(walls == self.etcd.history(since, prefix), "the feed is not the store's history")
        return sink


class OneMemberTest(EtcdTest):
    def setUp(self):
        super().setUp()
        self.etcd = Etcd(self).start()

    def fill(self, count, value, prefix="/fill/"):
        step = max(1, 1000000 // (len(prefix) + len(value) + 100))
        for first in range(0, count, step):
            self.etcd.write(*(put(f"{prefix}{n:07}", value) for n in range(first, min(first + step, count))))

    def interrupt_scan(self):
        """A value above the limit stops it in the middle, at a known place."""
        self.fill(3000, "v" * 300)
        self.etcd.write(put("/fill/0001500+", "x" * 200000), put("/fill/0000700+", b"\xff"))
        self.catch_up("--with", "file_size=64KiB", "--with", "max_row_size=100KiB", *spread_over(2), status=1)
        self.assertGreater(len(Sink(self.sink).rows), 1000)
        self.assertEqual(resolved_times(self.sink), [])
        since = self.etcd.revision()
        self.etcd.write(delete("/fill/0000001"), delete("/fill/0002999"), put("/fill/0002000", "new"))
        return since

    def crash_after_a_fragment(self):
        """Of a large range delete. Returns the deletes that were published."""
        crashed, lengths = threading.Event(), []
        is_watching = threading.Event()
        self.addCleanup(crashed.set)

        def notice_watch(data):
            if WATCH_OF_ALL.search(data):
                is_watching.set()
            return data

        def hold(data):
            if sum(lengths) > 3000000:
                crashed.wait()
            if is_watching.is_set():
                lengths.append(len(data))
            return data

        def deletes():
            return [row for row in Sink(self.sink).rows if row.fields["after"] is None]
        tap = Tap(self, self.etcd.members[0].port, hold, notice_watch)
        feed = self.start_feed(*FAST, *spread_over(2), url=f"etcd://{tap.address}")
        feed.wait_until(deletes, "a part of the revision is published")
        feed.kill()
        return deletes()

    def expect_gap(self, cause, url=None, prefix=""):
        before = Sink(self.sink).rows
        log = self.catch_up(url=url, status=1).log
        self.assertIn(cause, log)
        self.assertIn("--rescan", log)
        self.assertEqual(Sink(self.sink).rows, before)
        self.catch_up("--rescan", url=url)
        self.etcd.write(put("b-later", "1"))
        self.catch_up(url=url)
        self.assertEqual(sum("truncate" in row.fields for row in self.check(prefix).rows), 1)
