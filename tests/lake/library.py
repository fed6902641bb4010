"""The Iceberg library without a feed, through table_tool.c."""

import json
import struct
import subprocess
from pathlib import Path

from tests.harness import lake
from tests.harness.program import BUILD, ProgramTest

FOREVER_MS = 2**62


def fields(**types):
    return {"type": "struct", "fields": [{"id": number, "name": name, "type": kind, "required": False}
                                         for number, (name, kind) in enumerate(types.items(), 1)]}


FIELDS = fields(id="long", __source__="string")


def long(value):
    return struct.pack("<q", value)


class Refusal(Exception):
    def __init__(self, text, is_transient):
        super().__init__(text)
        self.is_transient = is_transient


class Tool:
    """`state` is what the open table last said of itself."""

    def __init__(self, test, sink, *options, env=None):
        self.process = test.spawn(BUILD / "tests/lake/table_tool", sink, *options, stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, env=env)
        self.state = None
        test.addCleanup(self.close)

    def close(self):
        self.process.child.communicate()
        self.process.wait()

    def do(self, command, **arguments):
        child = self.process.child
        child.stdin.write(json.dumps({"do": command, **arguments}).encode() + b"\n")
        child.stdin.flush()
        line = child.stdout.readline()
        assert line, self.process.log
        answer = json.loads(line)
        if "error" in answer:
            raise Refusal(answer["error"], answer["transient"])
        self.state = answer.get("state")
        return answer

    def open(self, table="t", schema="s", owner=1, **mark):
        self.do("open", schema=schema, table=table, owner=owner, mark=mark)
        return self

    def create(self, table="t", schema="s", **arguments):
        self.open(table, schema).do("create", **{"fields": FIELDS, "partition": "__source__", **arguments})
        return self

    def write_values(self, rows, **arguments):
        rows = [[None if value is None else value.hex() for value in row] for row in rows]
        return self.do("write", rows=rows, **arguments)["path"]

    def write(self, ids, source="eu"):
        return self.write_values([[long(number), source and source.encode()] for number in ids],
                                 partition=source)

    def commit(self, **change):
        """Returns the snapshot's id."""
        return self.do("commit", **change)["state"]["snapshots"][-1]

    def append(self, ids):
        path = self.write(ids)
        self.commit()
        return path

    def expire(self, before_ms=FOREVER_MS, keep=0):
        return self.do("expire", before_ms=before_ms, keep=keep)["expired"]

    def files(self):
        return self.do("files")["files"]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def reachable(table):
    """In the readers' process: the files that some snapshot needs, relative to the table."""
    opened = open_table(table)  # noqa: F821
    uris = set()
    for snapshot in opened.snapshots():
        uris.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(opened.io):
            uris.add(manifest.manifest_path)
            uris.update(entry.data_file.file_path for entry in manifest.fetch_manifest_entry(opened.io))
    return {uri.removeprefix(opened.location() + "/") for uri in uris}


class LibraryTest(ProgramTest):
    def setUp(self):
        super().setUp()
        lake.start()

    def check_ids(self, table, ids, readers=lake.TABLE_READERS, **arguments):
        for reader in readers:
            found = sorted(row["id"] for row in lake.table_rows(table, reader, **arguments))
            self.assertEqual(found, sorted(ids), reader)

    def check_no_garbage(self, table, present):
        self.assertEqual({path for path in present if not path.endswith((".metadata.json", ".text"))},
                         lake.call(reachable, table))

    def check_refused(self, pattern, function, *arguments, is_transient=False, **keywords):
        with self.assertRaisesRegex(Refusal, pattern) as caught:
            function(*arguments, **keywords)
        self.assertEqual(caught.exception.is_transient, is_transient, caught.exception)
        return str(caught.exception)
