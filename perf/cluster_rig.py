"""A cluster on loopback: etcd, an S3 server, and nodes that each reach it through a gate of their own."""

import asyncio
import itertools
import json
import os
import re
import secrets
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from perf.measure import BUILD, wait_until
from tools import no_cloud
from tools.control_client import Control
from tools.ports import free_ports

WEED = Path(os.environ.get("TIDEMARK_EXTRAS", BUILD / "extras"), "bin/weed")
PUBLISHED = re.compile(rb"PUT /lake/[^/]+/\d[^ ]*\.ndjson")
CHUNK = 65536
BURST_S = 0.02  # makes up for sleeps that last too long


@contextmanager
def started(*command: object, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def fetch(url: str, method: str = "GET", body: bytes | None = None) -> str | None:
    request = urllib.request.Request(url, body, method=method)
    with suppress(OSError), urllib.request.urlopen(request) as answer:
        return str(answer.read().decode())
    return None


class Gate:
    """Limits what goes to the store, and notes when a file of rows has been published through it."""

    def __init__(self, store_port: int, bytes_per_s: float) -> None:
        self.store_port, self.bytes_per_s = store_port, bytes_per_s
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.free_at = self.published_at = 0.0
        threading.Thread(target=asyncio.run, args=[self.serve()], daemon=True).start()

    async def serve(self) -> None:
        await (await asyncio.start_server(self.join, sock=self.listener)).serve_forever()

    async def join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", self.store_port)
        is_publishing = False

        async def send() -> None:
            nonlocal is_publishing
            while data := await reader.read(CHUNK):
                is_publishing |= PUBLISHED.match(data) is not None
                self.free_at = max(self.free_at, time.monotonic() - BURST_S) + len(data) / self.bytes_per_s
                await asyncio.sleep(self.free_at - time.monotonic())
                requests.write(data)
            requests.close()

        async def answer() -> None:
            nonlocal is_publishing
            while data := await answers.read(CHUNK):
                if is_publishing and data.startswith(b"HTTP/1.1 200"):
                    self.published_at, is_publishing = time.monotonic(), False
                writer.write(data)
            writer.close()
        await asyncio.gather(send(), answer(), return_exceptions=True)


class Node:
    """It has default settings, but for one core."""

    def __init__(self, rig: "Rig", name: str, bytes_per_s: float) -> None:
        self.rig, self.name = rig, name
        self.gate = Gate(rig.store_port, bytes_per_s)
        self.config, self.control = rig.folder / f"{name}.ini", rig.sockets / name
        self.config.write_text(f"""[appliance]
            cores = 1
            state = {name}
            control = {self.control}
            [port]
            udp_port = {next(rig.ports)}
            [relays]
            listen = 127.0.0.1:{next(rig.ports)}
            [cluster]
            etcd = {rig.etcd_url}
            node = {name}
            secret_file = secret""")
        self.start()

    def start(self) -> None:
        variables = {**no_cloud.GUARDS, "AWS_ACCESS_KEY_ID": "any", "AWS_SECRET_ACCESS_KEY": "any",
                     "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.gate.port}"}
        self.process = self.rig.stack.enter_context(
            started(BUILD / "tidemark", "serve", "--config", self.config, env=variables))
        wait_until(self.is_up, 0.05)

    def is_up(self) -> bool:
        with suppress(OSError):
            return any(node["name"] == self.name and node["up"] for node in self.ask("node.list")["nodes"])
        return False

    def ask(self, verb: str, **fields: object) -> Any:
        with closing(Control(self.control)) as control:
            return control.ask(verb, **fields)


class Rig:
    def __init__(self, stack: ExitStack, folder: Path, sockets: Path) -> None:
        if not WEED.exists():
            raise SystemExit(f"this benchmark needs {WEED}; `tools/dev setup` installs it")
        self.stack, self.folder, self.sockets = stack, folder, sockets
        self.ports = itertools.count(free_ports(16))
        (folder / "identities.json").write_text(json.dumps({"identities": [
            {"name": "anonymous", "actions": ["Admin"]},
            {"name": "any", "actions": ["Admin"], "credentials": [{"accessKey": "any", "secretKey": "any"}]},
        ]}))
        (folder / "secret").write_text(secrets.token_hex(32))
        self.etcd_url, peer_url = (f"http://127.0.0.1:{next(self.ports)}" for _ in range(2))
        stack.enter_context(started("etcd", "--data-dir", folder / "etcd", "--listen-peer-urls", peer_url,
                                    "--listen-client-urls", self.etcd_url,
                                    "--advertise-client-urls", self.etcd_url))
        self.store_port = next(self.ports)
        ports = [f"-{part}.port{kind}={next(self.ports)}" for part in ("master", "volume", "filer")
                 for kind in ("", ".grpc")]
        stack.enter_context(started(
            WEED, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=.", "-s3",
            f"-s3.port={self.store_port}", f"-s3.port.grpc={next(self.ports)}", "-s3.port.iceberg=0",
            "-s3.config=identities.json", "-master.peers=none", "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock", *ports,
            cwd=folder, env={"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}))
        bucket = f"http://127.0.0.1:{self.store_port}/lake"
        wait_until(lambda: fetch(bucket, "PUT") is not None, 0.2)
        wait_until(lambda: fetch(f"{bucket}/probe", "PUT", bytes(4096)) is not None, 0.2)

    def start_nodes(self, bytes_per_s: float, urls: Mapping[str, str]) -> dict[str, Node]:
        """Three, and a relay of these sources."""
        nodes = {name: Node(self, name, bytes_per_s) for name in "abc"}
        key = self.folder / "relay.key"
        key.write_text(nodes["c"].ask("key.create", name="all", sources=list(urls))["credential"])
        self.stack.enter_context(started(BUILD / "tidemark-relay", "--key-file", key,
                                         *(f"--source={name}={url}" for name, url in urls.items())))
        return nodes

    def etcd_counts(self) -> tuple[float, float]:
        """The requests that it has had, and the writes among them."""
        text = fetch(f"{self.etcd_url}/metrics") or ""
        return (sum(map(float, re.findall(r"^grpc_server_started_total\S* (\S+)", text, re.M))),
                sum(map(float, re.findall(r"^etcd_mvcc_put_total (\S+)", text, re.M))))
