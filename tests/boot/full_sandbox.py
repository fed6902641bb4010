"""S3, Kafka and etcd from inside the units' sandbox, set up as docs/installing.md says.

The built programs run under systemd in a container, which has this machine's /usr and little else. This
process joins its network, and runs the servers.
"""

import ctypes
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from tests.boot.container import ContainerTest
from tests.harness.program import BUILD, ROOT, ProgramTest, wait_until
from tests.harness.sink import Sink, resolved_times
from tests.sinks.aws import ROLE, Aws
from tests.sinks.bucket import CREDENTIALS
from tests.sinks.cluster import MockCluster
from tests.sinks.etcd import Etcd, put
from tests.sinks.kafka_gate import Gate
from tests.sinks.s3_proxy import Proxy
from tests.sinks.seaweed import SECRET_KEY, Seaweed
from tools.no_cloud import GUARDS

PROGRAMS = "tidemark", "tidemark-relay"
ROWS = 100
OFTEN = "--with resolved=100ms --with min_checkpoint_frequency=100ms"
DROP_IN = "/etc/systemd/system/tidemark.service.d/test.conf"
CLONE_NEWNET = 0x40000000
# As such programs do, it keeps a cache in its home, makes temporary files, starts others and calls a server.
HELPER = f"""#!/usr/bin/python3
import ctypes, json, pathlib, subprocess, sys, tempfile, urllib.request
ctypes.CFUNCTYPE(None)(lambda: None)()
(cache := pathlib.Path.home() / ".aws/cli/cache").mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryFile() as scratch:
    token = subprocess.check_output(["cat", "/etc/tidemark/token"], stderr=scratch, text=True)
request = urllib.request.Request(sys.argv[1], headers={{"Authorization": token}})
(cache / "last").write_bytes(urllib.request.urlopen(request).read())
print(json.dumps({{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "{SECRET_KEY}"}}))
"""


def join_network(namespace):
    """Threads and programs that start later are there too."""
    assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0


class SandboxTest(ContainerTest, ProgramTest):
    @classmethod
    def make_root(cls):
        def copy(path, target):
            (cls.root / target).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, cls.root / target)
        for program in PROGRAMS:
            copy(BUILD / program, "opt/local/bin")
        for unit in BUILD.glob("tools/install/*.service"):
            copy(unit, "etc/systemd/system")
        copy(ROOT / "docs/tidemark.ini", "etc/tidemark")
        for name in "os-release", "ld.so.cache":
            copy(f"/etc/{name}", "etc")
        for name in "usr", "srv", "etc/tidemark-relay":
            (cls.root / name).mkdir()
        for name in "bin", "sbin", "lib", "lib64":
            (cls.root / name).symlink_to(f"usr/{name}")
        (cls.root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        (cls.root / "etc/nsswitch.conf").write_text("hosts: files\n")
        # Without an id this would be a first boot, which enables every service that this machine has.
        (cls.root / "etc/machine-id").write_text(f"{os.urandom(16).hex()}\n")
        subprocess.run(["systemd-sysusers", "--root", cls.root, "/usr/lib/sysusers.d/basic.conf",
                        *ROOT.glob("tools/install/*.sysusers")], check=True, capture_output=True)
        cls.nspawn_flags = f"--bind-ro=/usr --bind-ro={cls.root}/opt/local:/usr/local"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        with open(f"/proc/{cls.init}/ns/net") as inside:
            outside = cls.enterClassContext(open("/proc/thread-self/ns/net"))
            cls.addClassCleanup(join_network, outside)
            join_network(inside)
        # librdkafka looks up no IPv4 address, not even localhost's, on a machine that has none.
        subprocess.run(["ip", "address", "add", "192.0.2.1/24", "dev", "rows"], check=True)
        cls.server = Seaweed()
        cls.addClassCleanup(cls.server.remove)
        cls.server.start()

    def setUp(self):
        super().setUp()
        self.name = self.id().rpartition(".test_")[2][:20].replace("_", "-").strip("-")
        self.aws = Aws(self)
        self.write("/etc/tidemark/token", self.aws.token)
        self.addCleanup(self.shell, "systemctl stop tidemark 'tidemark-relay@*'; rm -rf /var/lib/tidemark")

    def write(self, path, text, owner="tidemark", mode="600"):
        (self.root / path[1:]).parent.mkdir(exist_ok=True)
        (self.root / path[1:]).write_text(text)
        self.shell(f"chown {owner} {path}; chmod {mode} {path}")

    def certificate(self):
        """Gives its path and its key's."""
        paths = self.folder / "server.pem", self.folder / "server.key"
        self.spawn("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                   "-nodes", "-subj", "/CN=feed", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1",
                   "-out", paths[0], "-keyout", paths[1]).wait()
        return paths

    def run_feed(self, sink, source=f"gen://?rows={ROWS}", options="", **variables):
        lines = "".join(f"{name}={value}\n" for name, value in {**GUARDS, **variables}.items())
        self.write("/etc/tidemark/environment", lines, owner="root")
        self.write("/etc/tidemark-relay/shop.conf", f'RELAY_FLAGS="--source eu={source}"\n', owner="root")
        self.shell(f"""systemctl start tidemark
            tidemark key create shop --source eu > /etc/tidemark-relay/shop.key
            systemctl start tidemark-relay@shop
            tidemark feed create shop --source eu --sink '{sink}' {OFTEN} {options}""")
        for unit in "tidemark", "tidemark-relay@shop":
            status = self.shell(f"cat /proc/{self.property_of(unit, 'MainPID')}/status")
            self.assertRegex(status, r"NoNewPrivs:\s1\nSeccomp:\s2")

    def await_delivery(self):
        def has_ended():
            feed = json.loads(self.shell("tidemark feed show shop --json"))
            self.assertIn(feed["state"], ("running", "succeeded"), feed["error"])
            return feed["state"] == "succeeded"
        wait_until(has_ended, "the rows are delivered")

    def feed_bucket(self, key, options="", **variables):
        """Over TLS, to a host that has to be looked up."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*(paths := self.certificate()))
        self.write("/etc/tidemark/ca.pem", paths[0].read_text())
        proxy = Proxy(self, self.server.port, tls)
        self.run_feed(f"s3://lake/{self.name}?endpoint=https://localhost:{proxy.server_port}",
                      options=options, AWS_CA_BUNDLE="/etc/tidemark/ca.pem", **variables)
        self.await_delivery()
        self.assertEqual({seen.key for seen in proxy.requests}, {key})

    def check_files(self):
        sink = Sink(self.server.download(self.name, Path(tempfile.mkdtemp(dir=self.folder))))
        self.assertEqual(sorted(row.fields["after"]["id"] for row in sink.rows), list(range(1, ROWS + 1)))

    def test_web_identity_from_a_token_in_run(self):
        self.shell("install -D -o tidemark -m 600 /etc/tidemark/token /run/secrets/..data/token; "
                   "ln -s ..data/token /run/secrets/token")
        self.feed_bucket("pod-by-web", **{**self.aws.web_identity(),
                                          "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/secrets/token"})
        self.check_files()

    def test_credential_process_as_the_source_of_a_role(self):
        self.write("/opt/helper", HELPER, owner="root", mode="755")
        self.write("/etc/tidemark/aws", f"[default]\nrole_arn = {ROLE}lake\nsource_profile = helper\n"
                   f"[profile helper]\ncredential_process = /opt/helper {self.aws.url}/container\n")
        self.feed_bucket("lake-by-process", AWS_CONFIG_FILE="/etc/tidemark/aws", **self.aws.sts())
        self.check_files()

    def test_program_that_compiles_code_needs_the_documented_drop_in(self):
        compiler = "import mmap; mmap.mmap(-1, 1, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)"
        self.write("/opt/helper", HELPER + compiler, owner="root", mode="755")
        self.write("/etc/tidemark/aws",
                   f"[default]\ncredential_process = /opt/helper {self.aws.url}/container\n")
        with self.assertRaisesRegex(AssertionError, r"credential_process .* status 1 \(PermissionError"):
            self.feed_bucket("process", AWS_CONFIG_FILE="/etc/tidemark/aws")
        self.write(DROP_IN, "[Service]\nMemoryDenyWriteExecute=no\n", owner="root", mode="644")
        self.addCleanup(self.shell, f"rm {DROP_IN}; systemctl daemon-reload")
        self.shell("systemctl daemon-reload; systemctl restart tidemark; tidemark feed resume shop")
        self.await_delivery()
        self.check_files()

    def test_container_role(self):
        self.feed_bucket("container", **{**self.aws.container(),
                                         "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "/etc/tidemark/token"})
        self.check_files()

    def test_instance_role_for_iceberg_tables(self):
        self.feed_bucket("instance", "--with format=iceberg --with snapshot_interval=200ms",
                         **self.aws.instance())
        rows = self.tidemark("cat", f"s3://lake/{self.name}?endpoint={self.server.endpoint}", "--current",
                             "--table=orders", env={**os.environ, **CREDENTIALS}).output
        self.assertEqual(len(rows.splitlines()), ROWS)

    def test_kafka_with_tls_and_scram(self):
        cluster = MockCluster(self, brokers=1)
        gate = Gate(self, cluster.brokers, "feed", "hush")
        gate.kafka = 3
        self.write("/etc/tidemark/ca.pem", gate.certificate.read_text())
        self.write("/etc/tidemark/kafka", "security.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-256\n"
                   "sasl.username=feed\nsasl.password=hush\nssl.ca.location=/etc/tidemark/ca.pem\n")
        self.run_feed(f"kafka://localhost:{gate.port}?settings_file=/etc/tidemark/kafka",
                      options="--with compression=zstd")
        self.await_delivery()
        self.assertEqual(len({message.key for message in cluster.read("", "orders") if message.key}), ROWS)

    def test_etcd_with_a_client_certificate_and_a_password_file(self):
        certificate, key = self.certificate()
        etcd = Etcd(self)
        member = etcd.members[0]
        etcd.start("--listen-client-urls", f"http://{member.address},https://127.0.0.1:{member.tls_port}",
                   "--cert-file", certificate, "--key-file", key, "--trusted-ca-file", certificate)
        etcd.write(put("scanned", "1"))
        etcd.add_reader("feed", "hush")
        etcd.require_users()
        files = {"cacert": certificate.read_text(), "cert": certificate.read_text(), "key": key.read_text(),
                 "password_file": "hush\n"}
        for name, text in files.items():
            self.write(f"/etc/tidemark-relay/{name}", text, owner="tidemark-relay")
        settings = "&".join(f"{name}=/etc/tidemark-relay/{name}" for name in files)
        self.shell("install -d -o tidemark -g tidemark /srv/lake")
        self.addCleanup(shutil.rmtree, sink := self.root / "srv/lake", ignore_errors=True)
        self.run_feed("/srv/lake", f"etcd://feed@localhost:{member.tls_port}?{settings}")
        for name in "first", "second":
            etcd.write(put(name, "2"))
            now = time.time_ns()
            wait_until(lambda: resolved_times(sink)[-1:] > [(now, 0)], "the feed has caught up")
        self.assertEqual(Sink(sink).tables()["eu", "kv"].keyed, etcd.contents())
