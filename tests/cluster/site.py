"""A cluster in a network of its own. The test's process moves into a new namespace, with etcd, the S3 server,
the databases and the relays. Each node has another namespace, on a bridge."""

import atexit
import contextlib
import functools
import itertools
import os
import secrets
import shutil
import signal
import subprocess
import sys

from tests.harness.database import DatabaseTest
from tests.harness.program import BUILD, wait_until
from tests.network.appliance import Appliance
from tests.network.namespaces import require_namespaces
from tests.sinks.bucket import CREDENTIALS
from tests.sinks.etcd import Etcd
from tests.sinks.seaweed import Seaweed
from tools.control_client import Control

RELAYS, ETCD, STORE = "192.0.2.1", "192.0.2.2", "192.0.2.3"
NOBODY = "02:00:00:00:00:00"
MARK = "TIDEMARK_IN_SITE"
BRISK = {"min_checkpoint_frequency": "300ms", "resolved": "300ms"}
# For several feeds to S3. On a busy machine its server would fall ever further behind brisk ones.
LEISURELY = {"min_checkpoint_frequency": "1s", "resolved": "1s"}
numbers = itertools.count(1)


def shell(script, inside=()):
    subprocess.run([*inside, "sh", "-ec", f"PATH=$PATH:/usr/sbin; {script}"], check=True)


@functools.cache
def enter_site():
    """The first call starts this program anew, so it comes before all else."""
    if MARK not in os.environ:
        require_namespaces()
        as_user = () if os.geteuid() == 0 else ("--user", "--map-current-user", "--keep-caps")
        os.execvpe("unshare", ["unshare", *as_user, "--net", sys.executable, *sys.orig_argv[1:]],
                   {**os.environ, MARK: "1"})
    shell("ip link set lo up; ip link add site address 02:00:00:00:00:01 type bridge; ip link set site up;" +
          "".join(f"ip address add {address}/24 dev site;" for address in (RELAYS, ETCD, STORE)))


@functools.cache
def site_store():
    server = Seaweed(host=STORE)
    atexit.register(server.remove)
    server.start()
    return server


class Node(Appliance):
    """A machine. With `cluster=None` it is an appliance by itself."""

    credentials = CREDENTIALS

    def __init__(self, test, name, **sections):
        number = next(numbers) % 200
        self.name, self.host, self.link = name, f"192.0.2.{10 + number}", f"to-{number}"
        self.address, self.http = f"{self.host}:7400", f"http://{self.host}:7480"
        holder = test.spawn("unshare", "--net", "sh", "-c", "echo ready; exec sleep 7200")
        holder.wait_until(lambda: holder.output, "the namespace is made")
        inside = ("nsenter", f"--target={holder.child.pid}", "--net")
        shell(f"ip link add {self.link} type veth peer name wire netns {holder.child.pid};"
              f"ip link set {self.link} master site up")
        shell(f"ip address add {self.host}/24 dev wire; ip link set wire up; ip link set lo up", inside)
        folder = test.folder / f"{name}-{number}"
        folder.mkdir()
        super().__init__(test, inside, (), folder, relays={"listen": self.address},
                         appliance={"cores": 1, "http": f"{self.host}:7480", **sections.pop("appliance", {})})
        self.configure(**{"feeds": test.feed_defaults, "cluster": test.membership(name), **sections})

    def launch(self):
        self.process = self.test.spawn(*self.inside, BUILD / "tidemark", "serve", "--config", self.config,
                                       env={**os.environ, **self.credentials})
        return self.process

    def start(self, joins=True):
        shell(f"ip link set {self.link} up")
        self.launch()
        word = "is in the cluster" if joins and self.sections["cluster"] else "serving:"
        self.wait_until(lambda: word in self.process.log, f"node {self.name} says: {word}")
        return self

    def call(self, verb, **fields):
        with contextlib.closing(Control(self.control)) as control:
            return control.ask(verb, **fields)

    def lose(self):
        """Its machine goes, with its disk, and tells nobody."""
        shell(f"ip link set {self.link} down")
        self.process.kill()
        shutil.rmtree(self.state)

    def freeze(self):
        self.process.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.child.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def cut_off(self, *addresses):
        """What it sends there is dropped in silence. It still hears from there, until TCP wants an ack."""
        shell(";".join(f"ip neigh replace {each} lladdr {NOBODY} dev wire nud permanent"
                       for each in addresses), self.inside)
        try:
            yield
        finally:
            shell(";".join(f"ip neigh del {each} dev wire" for each in addresses), self.inside)

    @contextlib.contextmanager
    def deaf_to(self, address):
        """The rule has to come before the one that delivers to the node's own address."""
        rule = f"pref 0 from {address} ipproto tcp blackhole"
        shell(f"ip rule add pref 1 table local; ip rule del pref 0 table local; ip rule add {rule}",
              self.inside)
        try:
            yield
        finally:
            shell(f"ip rule del {rule}; ip rule add pref 0 table local; ip rule del pref 1", self.inside)


class SiteTest(DatabaseTest):
    """Has `etcd`, and no node yet."""

    etcd_members = 1
    feed_defaults = BRISK
    # It is long only so that a busy machine moves no feed unasked.
    lease = "10s"

    @classmethod
    def setUpClass(cls):
        enter_site()
        super().setUpClass()

    def setUp(self):
        super().setUp()
        self.nodes = {}
        self.secret = self.folder / "cluster.secret"
        self.secret.touch(0o600)
        self.secret.write_text(secrets.token_hex(32) + "\n")
        self.etcd = Etcd(self, self.etcd_members, ETCD).start()
        self.addCleanup(self.show_logs_of_a_failure)

    def show_logs_of_a_failure(self):
        result = self._outcome.result
        if any(test is self for test, _ in result.failures + result.errors):
            for name, node in self.nodes.items():
                print(f"\n--- node {name}\n{node.process.log[-6000:] if node.process else ''}", flush=True)

    def membership(self, name):
        return {"etcd": ", ".join(member.address for member in self.etcd.members), "node": name,
                "secret_file": self.secret, **({"lease": self.lease} if self.lease else {})}

    def node(self, name, **sections):
        self.nodes[name] = Node(self, name, **sections)
        return self.nodes[name]

    def start_nodes(self, names):
        return [self.node(name).start() for name in names]

    def await_relays(self, count, nodes=None):
        for node in nodes or self.nodes.values():
            node.wait_until(lambda: len(node.call("status")["relays"]["connected"]) >= count,
                            f"node {node.name} has its relays")

    @staticmethod
    def places(node):
        """The node of each feed, as etcd has it."""
        return {feed: each["name"] for each in node.call("node.list")["nodes"] for feed in each["feeds"]}

    def owner(self, asked, feed):
        return self.nodes[self.places(asked)[feed]]

    def await_move(self, asked, feed, old):
        wait_until(lambda: self.places(asked)[feed] != old.name, f"the feed {feed} has left node {old.name}")
        return self.owner(asked, feed)
