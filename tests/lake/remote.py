"""Tests of tables on one SeaweedFS, with its REST catalog."""

import json
import subprocess

from tests.harness import lake
from tests.harness.program import PATIENCE_S
from tests.lake.catalog_proxy import CatalogProxy
from tests.lake.tables import ICEBERG
from tests.sinks.bucket import BucketMixin, prefix_numbers
from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY, Seaweed

WAREHOUSE = "warehouse"


def start_server(add_cleanup):
    lake.start()
    server = Seaweed(has_catalog=True)
    add_cleanup(server.remove)
    server.start()
    subprocess.run([server.program, "shell", f"-master=127.0.0.1:{server.port + 2}.{server.port + 3}",
                    f"-filer=127.0.0.1:{server.port + 6}.{server.port + 7}"],
                   input=f"s3tables.bucket -create -name {WAREHOUSE} -account admin\n".encode(), check=True,
                   capture_output=True, cwd=server.folder, timeout=PATIENCE_S)
    return server


class RemoteMixin(BucketMixin):
    """`namespace` is one that no other test has."""

    def setUp(self):
        super().setUp()
        self.catalog = CatalogProxy(self, self.server.catalog_port)
        self.direct = CatalogProxy(self, self.server.catalog_port)
        self.namespace = f"s{next(prefix_numbers)}"
        self.s3 = lake.s3_properties(self.server.endpoint, ACCESS_KEY, SECRET_KEY)
        self.warehouse = f"s3://{WAREHOUSE}?endpoint={self.endpoint}"

    def environment(self):
        return {name: value for name, value in super().environment().items()
                if name in self.variables or not name.startswith("TIDEMARK_CATALOG_")}

    def in_bucket(self, path):
        return lake.InBucket(f"s3://lake/{self.prefix}/{path}", self.s3)

    def in_catalog(self, table="t", namespace=None):
        return lake.InCatalog(self.direct.url, (namespace or self.namespace, table), self.s3)


class InBucketMixin(RemoteMixin):
    def start_feed(self, *flags, url=None):
        return self.feed(url or self.database.url, *ICEBERG, *flags)

    def table(self, name="t"):
        return self.in_bucket(f"public/{name}")

    def cut(self):
        return json.loads(self.server.read(self.prefix, "cut.json"))
