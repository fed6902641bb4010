"""Valid inputs for each fuzz target to start from. `python3 -m tests.fuzz.seeds FOLDER` writes them out."""

import gzip
import json
import sys
from pathlib import Path
from struct import pack

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/faults/fixtures"
BIND, MARK, CHUNK_BEGIN, CHUNK_ROW, CHUNK_TRUNCATE, CHUNK_END = range(6, 12)
# {"a": [1, 2]}, as MySQL stores it.
BINARY_JSON = pack("<B4HBHc", 0, 1, 22, 11, 1, 2, 12, b"a") + pack("<HHBHBH", 2, 10, 5, 1, 5, 2)


def text(value):
    return pack("<I", len(value)) + value


def row(*values):
    """None is a null, and ... an unchanged value."""
    return pack(">H", len(values)) + b"".join(
        b"n" if value is None else b"u" if value is ... else b"t" + pack(">I", len(value)) + value
        for value in values)


def layout(shape, keyed):
    columns = text(b"id") + text(b"n") + pack("<I", 23) + text(b"v") + text(shape) + pack("<I", 25)
    return text(b"orders") + pack("<I", 2) + columns + (pack("<II", 1, 0) if keyed else pack("<I", 0))


def record(kind, slot, body=b""):
    return pack("<II", 8 + len(body), slot << 8 | kind) + body


def changes(shape, keyed, value):
    old, new = row(b"1", value), row(b"2", ...)
    bodies = {1: old, 2: old + new, 3: old + new, 4: row(b"1", None), 5: b""}
    return (record(BIND, 16, layout(shape, keyed)) +
            b"".join(record(kind, 16, pack("<qQ", 9, kind) + body) for kind, body in bodies.items()) +
            record(MARK, 0, pack("<qQQqI", 10, 0, 5, 9, 1)))


def packet(offset, data):
    return pack("<HBBHIQQ", 24 + len(data), 1, 1, 0, 1, offset + 1, offset) + data


def frames(version, messages):
    return b"".join(pack("<IB", len(body), version) + body for body in messages)


def request(**fields):
    return json.dumps({"version": 1, "verb": "feed", **fields}).encode()


def field(number, body):
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(body)]) + body


def watch_response(*events, flags=b""):
    """Each event is a revision, a key and a value."""
    body = field(1, b"\x18\x09") + flags + b"".join(
        field(11, field(2, field(1, key) + bytes([0x18, revision]) + field(5, value)))
        for revision, key, value in events)
    return pack(">BI", 0, len(body)) + body


def state_bodies(pattern):
    return [path.read_bytes()[12:-8] for path in sorted(FIXTURES.glob(f"*/*/.tidemark/{pattern}"))]


def driver_part(catalog):
    """It comes last, after its length."""
    return next(catalog[place:] for place in range(4, len(catalog))
                if catalog[place - 4:place] == pack("<I", len(catalog) - place))


CHUNK = (record(CHUNK_BEGIN, 0, pack("<Qq", 1, 8) + layout(b"t", True)) + record(CHUNK_TRUNCATE, 0) +
         record(CHUNK_ROW, 0, b"1\ta\\nb\n") + record(CHUNK_END, 0))
STREAMS = [changes(b"t", True, b"caf\xc3\xa9"), changes(b"a,z", False, b'{"2021-03-04 05:06:07+00"}'), CHUNK]
ROUTES = pack("<IQQI", 1, 0, 256, 0)
MESSAGES = [pack("<BIB", 1, 1, 0) + ROUTES + pack("<q", 9), pack("<BIB", 8, 1, 0) + b"\1" + text(b"cause"),
            *(pack("<BIB", kind, 1, 1) + bytes(160) for kind in range(12))]
# Version 2: a witness, a field of some later release, and the end of the fields.
TAGS = b"\1" + text(pack("<QQ", 5, 6)) + b"\xf0" + text(b"later") + b"\0"
TAGGED_MESSAGES = [body + TAGS for body in (*MESSAGES[:2], pack("<BIBQ", 2, 1, 0, 5))]
OPTIONS = ["file_size=1.5MiB", "resolved=1h30m", "cursor=2030-01-31T12:00:00.5+01:00", "diff",
           "end_time=1900000000000000000.0000000001", "partition_format=flat", "scan_connections=3",
           "publication=p"]
STAMP = "202603011200000000000000000000001"
UPDATED = b'"updated":"1772366401000000000.0000000002"'


def avro(*values):
    """Numbers from 0 to 63, and short strings."""
    return b"".join(bytes([2 * value]) if isinstance(value, int) else avro(len(value)) + value
                    for value in values)


def snapshot(number):
    return {"snapshot-id": number, "sequence-number": number, "timestamp-ms": number, "schema-id": 0,
            "manifest-list": f"/t/metadata/snap-{number}-{number}-00000000-0000-0001-0000-{number:012}.avro"}


TABLE_METADATA = {
    "format-version": 2, "table-uuid": "u", "location": "/t", "last-sequence-number": 2,
    "current-snapshot-id": 2, "snapshots": [snapshot(1), snapshot(2)], "snapshot-log": [{"snapshot-id": 1}],
    "properties": {"tidemark.owner": "1", "tidemark.file-tag": "1", "tidemark.snapshot-id": "2"},
    "partition-specs": [{"spec-id": 0, "fields": [{"name": "p", "transform": "identity"}]}],
    "refs": {"main": {"snapshot-id": 2}}, "current-schema-id": 0,
    "schemas": [{"schema-id": 0, "fields": [
        {"id": 1, "name": "a", "type": {"type": "list", "element-id": 3, "element": "decimal(9, 2)"}},
        {"id": 2, "name": "b", "type": {"type": "map", "key-id": 4, "key": "int", "value-id": 5,
                                        "value": "uuid"}}]}]}
PATH_BOUND = (1, 1, 9, b"/t/a", 0)

SEEDS = {
    "frame": [bytes(12) + pack(">HBBHHHBBHIIHHHH", 0x800, 0x45, 0, 32, 0, 0, 64, 17, 0, 1, 2, 3, 4, 12, 0) +
              b"data"],
    "packets": [*(packet(40, data[40:]) + packet(0, data[:50]) + packet(0, data) for data in STREAMS),
                pack("<HBBHIQQQQQ", 48, 1, 2, 0, 1, 1, 5, 4096, 0, 100)],
    "records": [piece + data for data in STREAMS for piece in (b"\0", b"\7")],
    "sealed": [packet(0, b"rows") + packet(4, b"more") + packet(0, b"rows")],
    "neighbour": [bytes(12) + pack(">HHHBBH6xI6xI", 0x806, 1, 0x800, 6, 4, 1, 1, 2),
                  bytes(12) + pack(">HBBHHHBBHIIBBHI", 0x800, 0x45, 0, 28, 0, 0, 64, 1, 0x7adf, 1, 2, 8, 0,
                                   0xf7ff, 0)],
    "greeting": [pack("<BQq128s", 1, 7, 9, b"eu"), pack("<BBIHH", 2, 0, 1, 7401, 1472)],
    "link": [*MESSAGES, *TAGGED_MESSAGES, frames(1, MESSAGES[:2]), frames(2, TAGGED_MESSAGES)],
    "pgoutput": [b"B" + pack(">QqI", 1, 2, 3), b"C" + pack(">BQQq", 0, 1, 2, 3), b"T" + pack(">IBI", 1, 0, 7),
                 b"I\0\0\0\7N" + row(b"1", None), b"U\0\0\0\7O" + row(b"1", b"x") + b"N" + row(b"2", ...),
                 b"D\0\0\0\7K" + row(b"1"), b"R\0\0\0\7public\0t\0d\0\1\1id\0" + pack(">Ii", 23, -1), b"M\1"],
    "line": [b"1\t\\N\ta\\tb\\\\\t\n"],
    "literal": [b"z\0" b"0044-03-15 12:00:00+00 BC", b"n\0-1.5e+7", b"vn\0" b"1 2", b'h\0"k"=>"v", "l"=>NULL',
                b'a,t\0[0:1]={{"a\\"b",NULL},{\xe2\x82\xac,c}}', b'ec1:xb)c1:xs1:ya;j)\0(infinity,"{1;2}")'],
    "checkpoint": [bytes(66), *state_bodies("checkpoint")],
    "catalog": [bytes(100), *state_bodies("catalog-*"), *map(driver_part, state_bodies("catalog-*"))],
    "etcd_url": [b"u:p%40@a:1,[::1]:2,b/app/?cacert=c&tls=on", b"a?prefix=%ff&user=u&password_file=f",
                 b"etcd\1\0\0\0" + bytes(8) + text(b"/app/") + bytes(17)],
    "etcd_watch": [watch_response(flags=b"\x18\1") +
                   watch_response((1, b"a", b""), (2, b"\xff", b"\\N"), flags=b"\x38\1") +
                   watch_response((2, b"b\t", b"\xc3\xa9"), (3, b"a", b"\xc3")) + watch_response()],
    "options": ["\n".join(OPTIONS).encode(), *map(str.encode, OPTIONS)],
    "request": [request(name="orders", sink="/lake", sources=["eu", "us"], tables=["a", "b"], excluded=["c"],
                        options=OPTIONS[:2], alter=alter)
                for alter in ({}, {"add_tables": ["c"], "drop_tables": ["a"], "options": ["resolved=1s"]},
                              {"add_sources": ["ap"], "drop_sources": ["eu"]})] +
               [request(name="orders", sink=sink, sources=["eu"], alter={"sink": f"{sink}&a.b=%2F"})
                for sink in ("s3://lake/a/?region=r", "kafka://a:1,b:2?sasl.password=x%26y")],
    "delivery": state_bodies("delivery"),
    "head": [text(b"s3://lake/a") + pack("<5Q", 1, 2, 3, 4, 5) + text(b"host:/state") +
             pack("<qBQQ", 10**9, 0, 6, 7) + text(b"") * 2 + text(b"small") + pack("<I", 1) +
             text(b".tidemark/catalog-0-2") + pack("<QQ", 5, 8) + text(b"") + pack("<QB", 0, 0),
             text(b"s3://lake/a") + pack("<4QBB", 1, 2, 3, 4, 0, 0)],
    "binlog": [path.read_bytes() for path in sorted(ROOT.glob("tests/mysql/logs/*.binlog"))],
    "json_diffs": [pack("<H", len(BINARY_JSON)) + BINARY_JSON + diffs for diffs in (
        b"\0\x09$.a[last]\2\4\1\2\6$.a[0]", b'\1\x08$."b\\nc"\3\x0c\1x\1\6$.a[1]\3\5\7\0\2\3$.a')],
    "job": [path.read_bytes() for path in sorted(FIXTURES.glob("*/serve/state/feeds/*"))],
    "keys": [path.read_bytes() for path in sorted(FIXTURES.glob("*/serve/state/keys.json"))],
    "ini": [*((ROOT / "docs" / name).read_bytes() for name in ("tidemark.ini", "appliance.ini")),
            b"[Appliance]\r\ncores = '3' ; so\rcpus=0-1,3\nhttp=7480\n[port]\naddress = 192.0.2.2\n"],
    "properties": [b"[default]\naws_access_key_id = a\naws_secret_access_key=b\n"
                   b"s3 =\n  endpoint_url = u\n",
                   b"\xef\xbb\xbf# kcat\r\nsasl.password=a=b\n[profile p]\nregion=r",
                   b"[default]\nrole_arn=a\nsource_profile=b\n[b]\nrole_arn=c\nsource_profile=d\n"
                   b"[d]\ncredential_process=e\nweb_identity_token_file=f\ncredential_source=Environment\n"],
    "aws_keys": [b'{"Version":1,"Code":"Success","AccessKeyId":"a","SecretAccessKey":"b","Token":"c",'
                 b'"SessionToken":"d","Expiration":"2030-01-31T12:00:00.5+01:00"}',
                 b"<R><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>c"
                 b"</SessionToken><Expiration>2030-01-31T12:00:00Z</Expiration></R>"],
    "sink_uri": [b"s3://lake/a%20b/?region=r&endpoint=http://127.0.0.1:1&timeout_seconds=5",
                 b"s3://lake?sse=aws:kms&sse_kms_key_id=alias/a&sse_bucket_key=true",
                 b"kafka://a:1,b:2?sasl.password=x%26y&topic_prefix=p"],
    "generator_url": [b"?rows=10&tables=2&rate=5&seed=1&skew=1.5"],
    "relay_key": [b"tidemark1:" + b"0a" * 8 + b":" + b"f1" * 32 + b"@localhost:7400\n"],
    "xml": [b' <?xml version="1.0"?><List><Key>a&amp;b</Key><Key><![CDATA[c]]></Key><Size>1</Size></List>'],
    "file_name": [f"{STAMP}.RESOLVED".encode(), *(
        f"{folder}{STAMP}-{7:016x}-1-1-{0:08x}-{topic}-5c1f0e2ab94d7763{suffix}".encode()
        for folder, topic, suffix in [("2026-03-01/", "orders", ".ndjson"), ("", "s.%2Dé", ".csv.gz"),
                                      ("2026-03-01/12/", f"cut~{9:016x}", ".ndjson.zst")])],
    "row": [b'{"after":{"id":7,"v":[1.5e3,"\\u00e9",{"a":null}]},"key":[7],%s}' % UPDATED,
            b'{"after":null,"before":{"id":7},"key":[7],"source":"eu",%s}' % UPDATED,
            b'{"after":{"id":8},"key":[8],"moved_from":[7],"unchanged":["v"],%s}' % UPDATED,
            b'{"after":null,"key":[],"truncate":true,%s}' % UPDATED,
            b'{"id":7,"__crdb__":{"key":[7],%s}}' % UPDATED],
    "csv": [b'1,"a ""b""\r\nc",\r\n2,,x\r\n'],
    "compressed": [b"\0" + 2 * gzip.compress(b"row\n" * 9, mtime=0),
                   b"\1\x28\xb5\x2f\xfd\x20\4\x21\0\0row\n"],
    "table_metadata": [json.dumps(TABLE_METADATA).encode()],
    "manifest": [b"\x12" + avro(1, 1, 7, 0, 0, 0, b"/t/a", b"PARQUET", 1, b"eu", 3, 9, *(1, 1, 1, 3, 0) * 2,
                                *(1, 1, 1, b"\xff\x7f", 0) * 2, 1, 1, 4, 0, 0),
                 b"\x15" + avro(0, 1, 7, 1, 2, 1, 2, 1, b"/t/b", b"PUFFIN", 3, 9, 0, 0, *PATH_BOUND * 2, 0, 1,
                                b"/t/a", 0, 1, 4, 1, 40),
                 b"\x1b" + avro(b"/t/m", *[1] * 12, 1, 1, 0, 1, 0, 1, b"eu", 1, b"us", 0, 1, 5),
                 b"Obj\1" + avro(2, b"avro.schema", b"", b"avro.codec", b"null", 0) + bytes(16) +
                 avro(1, b"x") + bytes(16)],
    "deletion_vector": [pack("<BIIHHIHH", 2, 12346, 1, 0, 1, 16, 5, 9),
                        pack("<BHHBHHHHH", 8, 12347, 0, 1, 0, 7, 1, 3, 7)],
    "table_folder": [b"a~2Fb", " é/..".encode() * 20, b"snap-1-1-00000000-0000-0001-0000-000000000001.avro"],
    "parquet": [(ROOT / "tests/fuzz/seed.parquet").read_bytes()],
    "column_rule": [b"person.card", b'sales."Or*der"*.*_at', b"*.secret"],
    "table_name": [b"orders", b' Sales . "Or""der"', b'*."a*"_*', "é".encode() * 40],
}


def write_seeds(folder):
    for target, seeds in SEEDS.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
