"""A real S3 server on loopback, and an independent client for it."""

import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

import botocore.config
import botocore.exceptions
import botocore.session

from tests.harness.program import EXTRAS, Process
from tools.ports import free_ports

ACCESS_KEY = "AKIATIDEMARKTEST"
SECRET_KEY = "s3cr3t/Of+TheTest:0123456789"
READ_ONLY_KEY = "AKIAONLYREADS"
PARTS = ("s3", "master", "volume", "filer")


def isolate_environment(home):
    """Neither the product nor the client may find the user's settings or proxies."""
    for name in list(os.environ):
        if name.startswith("WEED_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["HOME"] = str(home)


class Seaweed:
    def __init__(self, has_catalog=False, host="127.0.0.1"):
        self.program = EXTRAS / "bin/weed"
        if not self.program.exists():
            raise unittest.SkipTest(f"no S3 server: micromamba install -p {EXTRAS} -c conda-forge seaweedfs")
        self.folder = Path(tempfile.mkdtemp(prefix="tidemark-s3-"))
        isolate_environment(self.folder)
        self.port = free_ports(9)
        self.catalog_port = self.port + 8 if has_catalog else 0
        self.host, self.endpoint = host, f"http://{host}:{self.port}"
        (self.folder / "identities.json").write_text(json.dumps({"identities": [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET_KEY}], "actions": actions}
            for key, actions in ((ACCESS_KEY, ["Admin"]), (READ_ONLY_KEY, ["Read", "List"]))]}))
        self.client = botocore.session.get_session().create_client(
            "s3", "us-east-1", endpoint_url=self.endpoint, aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=botocore.config.Config(s3={"addressing_style": "path"}, retries={"max_attempts": 0}))
        # A master takes 15 seconds to warm up, so it stays when the server that has the objects is killed.
        self.master = self.run("master", f"-port={self.port + 2}", f"-port.grpc={self.port + 3}",
                               "-peers=none", "-telemetry=false", "-mdir=.",
                               env={**os.environ, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"})
        self.process = None

    def run(self, command, *flags, **popen):
        return Process([self.program, command, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", *flags], self.folder,
                       cwd=self.folder, **popen)

    def start(self):
        ports = [f"-{part}.port{kind}={self.port + 2 * index + bool(kind)}"
                 for index, part in enumerate(PARTS) for kind in ("", ".grpc")]
        self.process = self.run(
            "server", "-master=false", "-master.telemetry=false", "-dir=.", *ports,
            f"-master.peers=127.0.0.1:{self.port + 2}.{self.port + 3}", "-s3",
            f"-s3.port.iceberg={self.catalog_port}", "-s3.config=identities.json", "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock", f"-s3.ip.bind={self.host}")
        self.process.wait_until(self.takes_objects, "the S3 server takes objects")

    def takes_objects(self):
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="lake")
            # The warm-up begins with the first.
            return [self.client.put_object(Bucket="lake", Key="probe", Body=b"x" * 4096) for _ in range(2)]
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return None

    def kill(self):
        self.process.kill()

    def remove(self):
        for process in filter(None, (self.process, self.master)):
            process.discard()
        shutil.rmtree(self.folder)
        for index, part in enumerate(PARTS):
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.port + 2 * index + 1}.sock").unlink(missing_ok=True)

    def keys(self, prefix):
        """All under the prefix, relative to it, in name order."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="lake", Prefix=f"{prefix}/")
        return sorted((entry["Key"][len(prefix) + 1:] for page in pages
                       for entry in page.get("Contents", ())), key=str.encode)

    def names(self, prefix):
        """Those that a reader takes."""
        return [key for key in self.keys(prefix) if not key.startswith(".")]

    def read(self, prefix, name):
        return self.client.get_object(Bucket="lake", Key=f"{prefix}/{name}")["Body"].read()

    def delete(self, prefix, name):
        self.client.delete_object(Bucket="lake", Key=f"{prefix}/{name}")

    def download(self, prefix, folder):
        for key in self.keys(prefix):
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(self.read(prefix, key))
        return folder

    def open_uploads(self, prefix):
        return [
            upload["Key"] for upload in self.client.list_multipart_uploads(Bucket="lake").get("Uploads", ())
            if upload["Key"].startswith(f"{prefix}/")
        ]
