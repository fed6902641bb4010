"""The Iceberg library on S3 and in a REST catalog."""

import os
import unittest

from tests.harness import lake
from tests.lake import catalog_proxy
from tests.lake.catalog_proxy import CLIENT_ID, CLIENT_SECRET, Exchange
from tests.lake.library import LibraryTest, Tool, fields, long
from tests.lake.remote import RemoteMixin, start_server
from tests.sinks.aws import Aws
from tests.sinks.s3_proxy import refusal, with_kms


def setUpModule():
    RemoteMixin.server = start_server(unittest.addModuleCleanup)


def once(condition, fault):
    """A proxy's rule. Its `struck` has the exchange that got the fault."""
    def rule(exchange):
        if rule.struck or not condition(exchange):
            return exchange.forward()
        rule.struck.append(exchange)
        return fault(exchange)
    rule.struck = []
    return rule


def lose_answer(exchange):
    exchange.forward()


def lose_request(exchange):
    pass


class BucketTest(RemoteMixin, LibraryTest):
    def setUp(self):
        super().setUp()
        self.tool = Tool(self, self.uri(), env=self.environment())
        self.table = self.in_bucket("s/t")

    def keys(self):
        return self.server.keys(f"{self.prefix}/s/t")

    def test_commits_expiry_and_orphans(self):
        for name, vectors in (("t", False), ("t 2/é#%", True)):
            self.tool.create(name, vectors=vectors)
            first, second = self.tool.append([1, 2]), self.tool.append([3, 4])
            self.tool.write([9])
            self.tool.open(name).commit(delete={second: [0]}, remove=[first])
            self.assertEqual(self.tool.expire(), 2)
            self.assertEqual(self.tool.do("orphans")["removed"], 1)
            self.assertEqual(self.tool.open(name).files()[second]["deleted"], [0])
            self.check_ids(lake.InBucket(self.tool.state["uri"], self.s3), [4])
        self.check_no_garbage(self.table, self.keys())
        self.assertEqual(self.tool.do("tables")["tables"], [["s", "t"], ["s", "t 2/é#%"]])

    def test_a_large_file_goes_in_parts_and_a_crashs_parts_are_dropped(self):
        self.tool.create(fields=fields(id="long", body="binary"), partition=None)
        rows = [[long(number), os.urandom(1 << 20)] for number in range(9)]
        path = self.tool.write_values(rows)
        self.tool.commit()
        self.assertEqual(self.proxy.count("part"), 2)
        self.assertTrue([row["body"] for row in lake.table_rows(self.table)] == [body for _, body in rows])
        uploads = [f"{self.prefix}/s/t/{name}" for name in (path[:-20] + "0" * 12 + ".parquet",
                                                            "data/theirs")]
        for key in uploads:
            self.server.client.create_multipart_upload(Bucket="lake", Key=key)
        self.tool.do("orphans")
        self.assertEqual(self.server.open_uploads(self.prefix), uploads[1:])

    def test_every_file_of_a_table_is_encrypted(self):
        self.proxy.rule = with_kms
        tool = Tool(self, self.uri("&sse=aws:kms&sse_kms_key_id=alias/lake"), env=self.environment())
        tool.create(fields=fields(id="long", body="binary"), partition=None)
        tool.write_values([[long(number), os.urandom(1 << 20)] for number in range(9)])
        tool.commit()
        asked = {"": "aws:kms", "-aws-kms-key-id": "alias/lake"}
        self.assertEqual({seen.name for seen in self.proxy.requests if seen.encryption == asked},
                         {key.rpartition("/")[2] for key in self.keys()})
        self.assertEqual({seen.kind for seen in self.proxy.requests if seen.encryption}, {"put", "begin"})

    def test_a_commit_takes_effect_once_whatever_is_lost(self):
        self.tool.create()
        faults = [(suffix, fault) for suffix in (".metadata.json", ".text")
                  for fault in (lose_answer, lose_request, lambda _: refusal(503, "SlowDown"))]
        for number, (suffix, fault) in enumerate(faults):
            self.proxy.rule = once(lambda exchange: exchange.kind == "put" and exchange.name.endswith(suffix),
                                   fault)
            self.tool.append([number])
            self.assertTrue(self.proxy.rule.struck)
            self.check_ids(self.table, range(number + 1), ["pyiceberg"])
        self.assertEqual(len(self.tool.state["snapshots"]), len(faults))

    def test_a_commit_that_comes_late_is_not_overwritten(self):
        self.tool.create().append([1])
        held = []
        self.proxy.rule = lambda exchange: (held.append(exchange) if exchange.kind == "put" and
                                            exchange.name.endswith(".json") else exchange.forward())
        self.check_refused("without an answer", self.tool.append, [2], is_transient=True)
        self.proxy.rule = once(lambda exchange: exchange.kind == "put" and exchange.name.endswith(".json"),
                               lambda exchange: held[0].forward() and exchange.forward())
        self.tool.open().do("orphans")
        self.check_refused("another commit", self.tool.append, [2], is_transient=True)
        self.check_ids(self.table, [1, 2])

    def test_the_lack_of_a_permission_is_named(self):
        self.tool.create().append([1])
        self.tool.append([2])
        self.proxy.rule = once(lambda exchange: exchange.command == "DELETE",
                               lambda _: refusal(403, "AccessDenied"))
        self.check_refused("s3:DeleteObject", self.tool.expire)


def append_foreign(table):
    open_table(table).append(pa.table({"id": [7], "__source__": ["eu"]}))  # noqa: F821


def drop(table):
    open_catalog(table).drop_table(table["name"])  # noqa: F821


class RestTest(RemoteMixin, LibraryTest):
    def connect(self, *options):
        return Tool(self, self.warehouse, f"catalog={self.catalog.url}/", *options, env=self.environment())

    def create(self, *options, **arguments):
        return self.connect(*options).create(schema=self.namespace, **arguments)

    def test_commits_columns_and_expiry(self):
        tool = self.create("catalog_warehouse=a b&c")
        first, second = tool.append([1, 2]), tool.append([3, 4])
        tool.commit(delete={second: [0]}, remove=[first],
                    fields=fields(id="long", __source__="string", more="int"))
        self.assertEqual((tool.expire(), tool.do("orphans")["removed"]), (2, 0))
        tool.open(schema=self.namespace).commit(delete={second: [1]})
        for reader in lake.TABLE_READERS:
            self.assertEqual(lake.table_rows(self.in_catalog(), reader),
                             [{"id": 3, "__source__": "eu", "more": None}])
        self.assertEqual(self.catalog.warehouse, "a b&c")

    def test_where_there_can_be_no_deletion_vectors(self):
        tool = self.create(table="refused", vectors=True)
        self.check_refused("takes no deletion vectors", tool.commit, delete={tool.write([1, 2]): [0]})

        def ignore_version(exchange):
            exchange.body = exchange.body.replace(b'"format-version":"3",', b"")
            return exchange.forward()
        self.catalog.rule = ignore_version
        tool = self.create(vectors=True)
        tool.commit(delete={tool.write([1, 2]): [0]})
        self.assertIn("no vectors", tool.process.log)
        self.check_ids(self.in_catalog(), [2])

    def test_names_that_the_catalog_does_not_take(self):
        names = [[self.namespace, name] for name in ("Order", "order", "a b", "a/b", "..", "é", "_x",
                                                     "x" * 300)]
        names.append([f"My {self.namespace}", "t"])
        tool = self.connect()
        for number, (schema, table) in enumerate(names):
            tool.create(table, schema).append([number])
        for schema, table in names:
            self.assertEqual(len(tool.open(table, schema).files()), 1)
        listed = tool.do("tables")["tables"]
        self.assertCountEqual([name for name in listed if name[0].endswith(self.namespace)], names)
        self.check_ids(self.in_catalog("order"), [1])

    def test_a_catalog_that_chooses_the_place(self):
        self.catalog.rule = lambda exchange: (catalog_proxy.refusal(400) if b'"location"' in exchange.body
                                              else exchange.forward())
        tool = Tool(self, self.uri(), f"catalog={self.catalog.url}", env=self.environment())
        tool.create(schema=self.namespace).append([1])
        self.assertEqual(self.names(), [])
        self.check_ids(self.in_catalog(), [1])

    def test_a_commit_takes_effect_once_whatever_is_lost(self):
        tool = self.create()
        faults = [lose_answer, lose_request,
                  lambda exchange: exchange.forward() and catalog_proxy.refusal(504),
                  lambda _: catalog_proxy.refusal(429), lambda exchange: exchange.forward() and (200, {})]
        for number, fault in enumerate(faults):
            self.catalog.rule = once(lambda exchange: exchange.is_commit, fault)
            tool.append([number])
            self.assertTrue(self.catalog.rule.struck)
        self.assertEqual(len(tool.state["snapshots"]), len(faults))
        self.check_ids(self.in_catalog(), range(len(faults)))

    def test_a_second_process_cannot_commit_on_the_same_parent(self):
        tool = self.create()
        self.connect().open(schema=self.namespace).append([1])
        self.check_refused("another commit", tool.append, [2], is_transient=True)
        self.check_ids(self.in_catalog(), [1])

    def test_a_foreign_writer_stops_the_table(self):
        tool = self.create()
        tool.append([1])
        lake.call(append_foreign, self.in_catalog())
        self.check_refused(f"table {self.namespace}.t has the snapshot .* of another writer", tool.append,
                           [2])
        self.check_ids(self.in_catalog(), [1, 7])

    def test_a_dropped_table_is_not_made_again(self):
        tool = self.create()
        tool.append([1])
        mark = tool.state["mark"]
        lake.call(drop, self.in_catalog())
        self.check_refused("dropped", tool.do, "refresh")
        self.check_refused("dropped", tool.open, schema=self.namespace, **mark)

    def test_a_bearer_token_is_read_again_and_never_quoted(self):
        self.catalog.admits, self.catalog.tokens = Exchange.has_token, {"first-token"}
        file = self.folder / "token"
        file.write_text("first-token\n")
        tool = self.create(f"catalog_token_file={file}")
        self.catalog.tokens = {"second-token"}
        self.assertNotIn("first-token", self.check_refused("401", tool.append, [1], is_transient=True))
        file.write_text("second-token")
        tool.open(schema=self.namespace).append([2])
        self.check_ids(self.in_catalog(), [2])
        self.variables["TIDEMARK_CATALOG_TOKEN"] = "second-token"
        self.connect().open(schema=self.namespace)
        self.variables["TIDEMARK_CATALOG_TOKEN"] = "wrong-token"
        self.assertNotIn("wrong-token", self.check_refused("401; check or renew", self.connect().open))

    def test_oauth_tokens_are_renewed(self):
        self.catalog.admits, self.catalog.scope = Exchange.has_token, "PRINCIPAL_ROLE:ALL"
        file = self.folder / "credential"
        file.write_text(f"{CLIENT_ID}:{CLIENT_SECRET}\n")
        tool = self.create(f"catalog_credential_file={file}", "catalog_oauth_scope=PRINCIPAL_ROLE:ALL")
        tool.append([1])
        self.assertEqual(self.catalog.grants, 1)
        self.catalog.tokens, self.catalog.lifetime_s = set(), 1e-9
        tool.append([2])
        tool.append([3])
        self.assertEqual((self.catalog.grants, self.catalog.refusals), (3, 1))
        self.check_ids(self.in_catalog(), [1, 2, 3])
        self.variables["TIDEMARK_CATALOG_CREDENTIAL"] = f"{CLIENT_ID}:{CLIENT_SECRET}"
        self.assertNotIn("s3cr3t", self.check_refused(r"401 \(invalid_client\).*scope", self.connect().open))

    def test_sigv4(self):
        self.catalog.admits = Exchange.has_signature
        self.variables["AWS_SESSION_TOKEN"] = "session"
        self.create("catalog_sigv4=glue", "catalog_region=eu-west-1",
                    "catalog_warehouse=arn:aws:x/y").append([1])
        self.assertEqual(self.catalog.refusals, 0)
        self.check_ids(self.in_catalog(), [1])
        self.check_refused("401", self.connect("catalog_sigv4=s3tables", "catalog_region=eu-west-1").open)

    def test_sigv4_and_the_files_take_a_role_and_renew_it(self):
        aws = Aws(self)
        self.variables = aws.container()
        self.catalog.admits = lambda exchange: (exchange.has_signature() and
                                                exchange.headers["x-amz-security-token"] not in expired)
        expired = set()
        tool = self.create("catalog_sigv4=glue", "catalog_region=eu-west-1")
        tool.append([1])
        self.assertEqual((len(aws.issued), self.catalog.refusals), (2, 0))
        expired.update(aws.issued)
        self.proxy.rule = lambda request: (refusal(400, "ExpiredToken") if request.headers[
            "x-amz-security-token"] in expired else request.forward())
        tool.append([2])
        self.assertEqual((len(aws.issued), self.catalog.refusals), (4, 1))
        self.check_ids(self.in_catalog(), [1, 2])

    def test_bad_options(self):
        url = f"catalog={self.catalog.url}"
        for pattern, *options in [("no user", url.replace("//", "//me:hunter2@")),
                                  ("no user", f"{url}?token=hunter2"),
                                  ("must be http", "catalog=glue"),
                                  ("add catalog=URL", "catalog_warehouse=w"),
                                  ("give one", url, "catalog_token_file=a", "catalog_sigv4=glue"),
                                  ("lower case", url, "catalog_sigv4=a:b"),
                                  ("cannot read the catalog_token_file", url, "catalog_token_file=hunter2"),
                                  ("404.*is an Iceberg REST catalog", f"{url}/v1")]:
            tool = Tool(self, self.warehouse, *options, env=self.environment())
            self.assertNotIn("hunter2", self.check_refused(pattern, tool.open))
