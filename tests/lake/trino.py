"""A Trino on loopback, which reads tables with Iceberg's Java library."""

import itertools
import json
import shutil
import tempfile
import unittest
import urllib.request
from pathlib import Path

from tests.harness.program import EXTRAS, PATIENCE_S, Process
from tools.ports import free_ports

HOME = EXTRAS / "trino"


class TrinoError(AssertionError):
    pass


class Trino:
    def __init__(self, add_cleanup):
        if not HOME.exists():
            raise unittest.SkipTest(f"no Trino: micromamba create -p {HOME} -c conda-forge trino-server=434")
        folder = Path(tempfile.mkdtemp(prefix="tidemark-trino-"))
        add_cleanup(shutil.rmtree, folder)
        port = free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.numbers = itertools.count()
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "plugin").mkdir()
        (folder / "plugin/iceberg").symlink_to(HOME / "opt/trino-server/plugin/iceberg")
        (folder / "etc/config.properties").write_text(
            "coordinator=true\nnode.environment=test\nnode.bind-ip=127.0.0.1\n"
            "node.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri={self.url}\nplugin.dir={folder}/plugin\n")
        (folder / "etc/catalog/lake.properties").write_text(
            "connector.name=iceberg\niceberg.catalog.type=TESTING_FILE_METASTORE\n"
            f"hive.metastore.catalog.dir=file://{folder}/store\n"
            "iceberg.register-table-procedure.enabled=true\n")
        process = Process([HOME / "bin/java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC",
                           "-Djdk.attach.allowAttachSelf=true", "-cp", f"{HOME}/opt/trino-server/lib/*",
                           "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"],
                          folder, cwd=folder)
        add_cleanup(process.discard)
        process.wait_until(lambda: "SERVER STARTED" in process.log + process.output, "Trino has started")
        self.query("CREATE SCHEMA lake.s")
        process.wait_until(self.serves_the_catalog, "a node of Trino serves the catalog")

    def serves_the_catalog(self):
        """A node is listed some seconds before its catalogs are, and only a read of rows needs those."""
        try:
            self.query("CREATE TABLE IF NOT EXISTS lake.s.probe AS SELECT 1 AS id")
            return self.query("SELECT id FROM lake.s.probe")
        except TrinoError as error:
            if "No nodes available" not in str(error):
                raise
            return False

    def query(self, sql):
        headers = {"X-Trino-User": "test", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
        url, body, rows = f"{self.url}/v1/statement", sql.encode(), []
        while url:
            with self.opener.open(urllib.request.Request(url, body, headers), timeout=PATIENCE_S) as answer:
                page = json.load(answer)
            if "error" in page:
                raise TrinoError(f"{sql}: {page['error']['message']}")
            url, body = page.get("nextUri"), None
            rows += page.get("data", ())
        return rows

    def register(self, uri):
        """Returns a name for the table as it is now."""
        name = f"t{next(self.numbers)}"
        self.query(f"CALL lake.system.register_table('s', '{name}', '{uri}')")
        return f"lake.s.{name}"
