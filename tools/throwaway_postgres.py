"""A PostgreSQL cluster in a temporary folder, on loopback, for the demo, the benchmarks and the tests."""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from tools.ports import free_ports

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "wal_level": "logical",
    "max_replication_slots": "32",
    "max_wal_senders": "32",
    "shared_buffers": "64MB",
}
START_PATIENCE_S = 120


def debian_programs() -> Path:
    """The folder of the newest server that Debian has installed."""
    return max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3])).parent


def server_identity() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Cluster:
    """Made and started at once. Its superuser is postgres, and needs no password."""

    def __init__(self, programs: Path | None = None, **settings: str) -> None:
        self.programs = programs or debian_programs()
        self.folder = Path(tempfile.mkdtemp(prefix="tidemark-postgres-"))
        self.data = self.folder / "data"
        self.log = self.folder / "log"
        self.port = free_ports(1)
        self.settings = {**SETTINGS, "unix_socket_directories": str(self.folder), **settings}
        self.server: subprocess.Popen[bytes] | None = None
        try:
            if identity := server_identity():
                os.chown(self.folder, identity["user"], identity["group"])
            self.run_as_server("initdb", "-D", str(self.data), "-U", "postgres", "-A", "trust", "-E", "UTF8",
                               "--locale=C", "--no-sync")
            self.start()
        except BaseException:
            self.remove()
            raise

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def command_as_server(self, program: str, *arguments: str) -> list[str]:
        """The server dies with its parent. It keeps the right to reach programs in a private folder."""
        switch = []
        if identity := server_identity():
            switch = [f"--reuid={identity['user']}", f"--regid={identity['group']}", "--clear-groups"]
            if not all(folder.stat().st_mode & 1 for folder in self.programs.parents):
                switch += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
        return ["setpriv", *switch, "--pdeathsig=QUIT", str(self.programs / program), *arguments]

    def run_as_server(self, program: str, *arguments: str) -> None:
        subprocess.run(self.command_as_server(program, *arguments), cwd=self.folder,
                       stdout=subprocess.DEVNULL, check=True)

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgres://{user}@127.0.0.1:{self.port}/{database}"

    def socket_url(self) -> str:
        return f"postgres://postgres@:{self.port}/postgres?host={self.folder}"

    def start(self) -> None:
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        command = self.command_as_server("postgres", "-D", str(self.data), "-p", str(self.port), *flags)
        with self.log.open("ab") as log:
            self.server = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log,
                                           stderr=log, start_new_session=True)
        deadline = time.monotonic() + START_PATIENCE_S
        while subprocess.run([self.programs / "pg_isready", "-q", "-d", self.url()]).returncode != 0:
            if self.server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text(errors='replace')}")
            time.sleep(0.05)

    def stop(self, crash: bool = False) -> None:
        if self.server is not None:
            self.server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.server.wait(START_PATIENCE_S)
            self.server = None

    def copy_disk(self, name: str, running: bool = False) -> None:
        """With its slots, as a volume snapshot has them. A server that is left `running` must be idle."""
        if not running:
            self.stop()
        subprocess.run(["cp", "-a", self.data, self.folder / name], check=True)
        if not running:
            self.start()

    def restore_disk(self, name: str, promoted: bool = False) -> None:
        """Uses the copy up. With `promoted` it comes back as a standby would, on a new timeline."""
        self.stop()
        shutil.rmtree(self.data)
        (self.folder / name).rename(self.data)
        if promoted:
            (self.data / "standby.signal").touch()
        self.start()
        if promoted:
            self.psql(self.url(), "SELECT pg_promote()")

    def remove(self) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def pgbench(self, url: str, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([self.programs / "pgbench", *arguments, url], stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL)

    def psql(self, url: str, sql: str) -> str:
        command = [str(self.programs / "psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url]
        return subprocess.run(command, input=sql, text=True, stdout=subprocess.PIPE, check=True).stdout

    def load_pgbench(self, url: str, scale: int = 1) -> None:
        """pgbench_history has no key, so its log has to carry whole rows."""
        if self.pgbench(url, "--initialize", f"--scale={scale}").wait() != 0:
            raise RuntimeError("pgbench could not load its tables")
        self.psql(url, "ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
