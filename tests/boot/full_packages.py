"""The Debian packages, installed in a clean root and run there under systemd."""

import json
import re
import subprocess

from tests.boot import container, main_job
from tests.harness.program import ROOT, wait_until

INSTALL = 'chroot "$1" apt-get install --yes --no-install-recommends /opt/{}.deb'
UNITS = "tidemark.service", "tidemark-relay@any.service"
DROP_IN = "/etc/systemd/system/tidemark.service.d/test.conf"


def tree_status():
    return subprocess.check_output(["git", "status", "--porcelain"], cwd=ROOT)


class PackagesTest(main_job.MainJob, container.ContainerTest):
    @classmethod
    def hooks(cls):
        before = tree_status()
        subprocess.run([ROOT / "tools/dev", "package"], check=True)
        assert tree_status() == before, "building the packages changed the tree"
        uploads = [f"upload {path} /opt/{path.name.partition('_')[0]}.deb"
                   for path in (ROOT / "build/packages").glob("*.deb")]
        return [*uploads, INSTALL.format("tidemark-relay"),
                'chroot "$1" sh -ec "tidemark-relay --version; dpkg-query --show" > "$1/opt/with-relay"',
                INSTALL.format("tidemark")]

    def disturb(self):
        """An upgrade restarts both."""
        units = "tidemark", "tidemark-relay@shop"
        before = {self.property_of(unit, "MainPID") for unit in units}
        self.shell("dpkg --install /opt/tidemark.deb /opt/tidemark-relay.deb")
        self.assertFalse({self.property_of(unit, "MainPID") for unit in units} & {"0", *before})

    def amend_service(self, lines):
        self.addCleanup(self.shell, f"rm {DROP_IN}; systemctl daemon-reload; systemctl restart tidemark")
        (path := self.root / DROP_IN[1:]).parent.mkdir(exist_ok=True)
        path.write_text(f"[Service]\n{lines}\n")
        self.shell("systemctl daemon-reload")

    def test_the_relay_needs_no_dpdk(self):
        installed = (self.root / "opt/with-relay").read_text()
        self.assertIn("tidemark-relay\t", installed)
        self.assertNotRegex(installed, "librte|dpdk")

    def test_the_units_are_sound_and_confined(self):
        for unit in UNITS:
            self.assertEqual(self.shell(f"systemd-analyze verify --man=no {unit} 2>&1"), "")
            self.shell(f"systemd-analyze security --offline=true --threshold=20 {unit}")
        status = self.shell(f"cat /proc/{self.property_of('tidemark', 'MainPID')}/status")
        fields = dict(re.findall(r"(\w+):\s+(\S+)", status))
        self.assertEqual((fields["Uid"], int(fields["CapBnd"], 16), fields["NoNewPrivs"]),
                         (self.shell("id -u tidemark"), 0, "1"))

    def test_a_sink_that_would_not_last_is_refused(self):
        for folder in "/tmp", "/var/tmp", "/dev/shm":
            refused = self.attempt(f"tidemark feed create passing --source us --sink {folder}/lake")
            self.assertIn(f"cannot write to the sink {folder}/lake", refused.stderr)
            self.assertRegex(refused.stderr, "ReadWritePaths" if "tmp" in folder else "write access")

    def test_the_watchdog_replaces_a_frozen_appliance(self):
        self.amend_service("WatchdogSec=10")
        self.shell("systemctl restart tidemark; systemctl kill --signal=STOP tidemark")
        wait_until(lambda: self.property_of("tidemark", "NRestarts") == "1", "it is restarted")
        self.assertIn("Watchdog timeout", self.shell("journalctl --unit=tidemark"))

    def test_a_wrong_configuration_is_not_tried_again(self):
        self.amend_service("ExecStart=\nExecStart=/usr/bin/tidemark serve --config /etc/passwd")
        self.assertNotEqual(self.attempt("systemctl restart tidemark").returncode, 0)
        self.assertEqual(self.property_of("tidemark", "SubState"), "failed")

    def test_a_dpdk_device_with_the_documented_drop_in(self):
        (self.root / "opt/device.ini").write_text("[appliance]\ncores = 1\n[port]\naddress = 10.0.0.2\n"
                                                  "device = net_af_packet0,iface=rows,qpairs=1\n")
        self.amend_service("CapabilityBoundingSet=CAP_NET_RAW CAP_NET_ADMIN\n"
                           "AmbientCapabilities=CAP_NET_RAW CAP_NET_ADMIN\n"
                           "RestrictAddressFamilies=AF_PACKET\n"
                           "ExecStart=\nExecStart=/usr/bin/tidemark serve --config /opt/device.ini")
        self.shell("systemctl restart tidemark")
        self.assertEqual(len(json.loads(self.shell("tidemark status --json"))["cores"]), 1)
        self.assertIn("through net_af_packet0", self.shell("journalctl --unit=tidemark"))

    def test_health_is_served_from_the_sandbox(self):
        (self.root / "opt/http.ini").write_text("[appliance]\nhttp = 7480\n")
        self.amend_service("ExecStart=\nExecStart=/usr/bin/tidemark serve --config /opt/http.ini")
        self.shell("systemctl restart tidemark")
        ask = r'exec 3<>/dev/tcp/127.0.0.1/7480; printf "GET /healthz HTTP/1.0\r\n\r\n" >&3; cat <&3'
        self.assertRegex(self.shell(f"bash -ec '{ask}'"), r"^HTTP/1.\d 200 ")

    def test_purging_stops_the_services_and_keeps_the_state(self):
        self.shell("""tidemark key create kept --source kept > /etc/tidemark-relay/kept.key
            echo 'RELAY_FLAGS=--source kept=gen://?rows=1' > /etc/tidemark-relay/kept.conf
            systemctl start tidemark-relay@kept
            dpkg --purge tidemark tidemark-relay""")
        self.assertEqual(self.shell("systemctl list-units --state=active --no-legend 'tidemark*'"), "")
        self.shell("dpkg --install /opt/tidemark.deb /opt/tidemark-relay.deb")
        self.assertIn("kept", self.shell("tidemark key list"))
