"""The last commit, cloned and built in a clean root, installed there, and run once the clone is gone."""

import shlex

from tests.boot import container, main_job
from tests.harness.program import ROOT

BUILD_AND_INSTALL = """cd /opt/clone
    tools/dev build
    meson install -C build
    rm -r /opt/clone
    systemd-sysusers
    install -D -m 644 /usr/local/share/doc/tidemark/docs/tidemark.ini /etc/tidemark/tidemark.ini
    mkdir /etc/tidemark-relay
    systemctl enable tidemark"""


class CloneTest(main_job.MainJob, container.ContainerTest):
    @classmethod
    def hooks(cls):
        return [f'git clone --quiet --no-local {shlex.quote(str(ROOT))} "$1/opt/clone"',
                f'chroot "$1" env -i PATH=/usr/sbin:/usr/bin sh -ec {shlex.quote(BUILD_AND_INSTALL)}']
