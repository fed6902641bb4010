"""PostgreSQL to files, in a container where Tidemark is installed, by the steps of docs/installing.md."""

import time

from tests.harness.program import wait_until
from tests.harness.sink import Sink, resolved_times

LOAD = "runuser -u postgres -- pgbench --no-vacuum --client=2 --transactions=200 {}"


class MainJob:
    """For a ContainerTest."""

    def make_database(self, name, reader):
        self.shell(f"""pg_conftool set wal_level logical
            systemctl restart 'postgresql@*'
            runuser -u postgres -- createuser --no-login {name}_owner
            runuser -u postgres -- createuser --replication --role {name}_owner {reader}
            runuser -u postgres -- createdb --owner {name}_owner {name}
            export PGOPTIONS='-c role={name}_owner'
            runuser -u postgres -- pgbench --initialize {name}
            runuser -u postgres -- psql {name} -c 'ALTER TABLE pgbench_history REPLICA IDENTITY FULL' \\
                -c 'DELETE FROM pgbench_accounts WHERE aid > 10000'""")

    def check(self, sink, database, source, transactions):
        """From outside, with the tests' own checker."""
        self.attempt("runuser -u postgres -- createuser --superuser root")
        url = f"postgres:///{database}?user=root&host=/proc/{self.init}/root/run/postgresql"
        checked = Sink(self.root / sink).compare({source: url})
        self.assertEqual(len(checked.of("pgbench_history")), transactions)

    def wait_for_feed(self, sink):
        now = time.time_ns()
        wait_until(lambda: resolved_times(self.root / sink)[-1:] > [(now, 0)], "the feed has caught up")

    def test_run_as_an_ordinary_user(self):
        self.make_database("books", "reader")
        run = "runuser -l reader -c 'tidemark run --source postgres:///books --sink lake --until now'"
        self.shell(f"useradd --create-home reader; {run}; {LOAD.format('books')}; {run}")
        self.check("home/reader/lake", "books", None, 400)

    def test_the_services(self):
        self.make_database("shop", "tidemark-relay")
        self.shell("""install -d -o tidemark -g tidemark /srv/lake
            umask 077
            tidemark key create shop-host --source eu > /etc/tidemark-relay/shop.key
            echo 'RELAY_FLAGS="--source eu=postgres:///shop"' > /etc/tidemark-relay/shop.conf
            systemctl enable --now tidemark-relay@shop
            tidemark feed create shop --source eu --sink /srv/lake --with resolved=100ms \\
                --with min_checkpoint_frequency=100ms""")
        self.wait_for_feed("srv/lake")
        self.shell(LOAD.format("shop"))
        self.disturb()
        self.shell(LOAD.format("shop"))
        self.wait_for_feed("srv/lake")
        self.check("srv/lake", "shop", "eu", 800)
        # The sandbox would show as a warning, were it to take io_uring or a DPDK driver away.
        log = self.shell(f"journalctl _SYSTEMD_INVOCATION_ID={self.property_of('tidemark', 'InvocationID')}")
        self.assertIn("serving:", log)
        self.assertNotRegex(log, "io_uring|DPDK")

    def disturb(self):
        self.shell("systemctl restart tidemark tidemark-relay@shop")
