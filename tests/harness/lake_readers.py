"""The process behind lake.py. It runs in the Python that has pyarrow, pyiceberg and polars."""

import json
import os
import pickle
import sys
import traceback
import uuid

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable
from pyiceberg.types import ListType, MapType, StructType, UUIDType


def parquet_rows(*paths):
    return [row for path in paths for row in pq.ParquetFile(path).read().to_pylist(maps_as_pydicts="strict")]


def parquet_metadata(path):
    file = pq.ParquetFile(path)
    return {**file.metadata.to_dict(), "types": {field.name: str(field.type) for field in file.schema_arrow},
            "properties": file.metadata.metadata or {}}


def open_catalog(table):
    return RestCatalog("lake", uri=table["url"], **table["properties"])


def open_table(table):
    if isinstance(table, str):
        return StaticTable.from_metadata(table)
    if "uri" in table:
        return StaticTable.from_metadata(table["uri"], table["properties"])
    return open_catalog(table).load_table(table["name"])


def in_common_form(value, kind):
    """polars has neither maps nor UUIDs."""
    if value is None:
        return None
    if isinstance(kind, StructType):
        return {field.name: in_common_form(value[field.name], field.field_type) for field in kind.fields}
    if isinstance(kind, ListType):
        return [in_common_form(element, kind.element_type) for element in value]
    if isinstance(kind, MapType):
        return dict((pair["key"], pair["value"]) if isinstance(pair, dict) else pair for pair in value)
    return uuid.UUID(bytes=value) if isinstance(kind, UUIDType) and isinstance(value, bytes) else value


def rows_of(arrow, scan):
    kind = scan.projection().as_struct()
    return [in_common_form(row, kind) for row in pa.table(arrow).to_pylist()]


def pyiceberg_rows(table, snapshot=None, where=None):
    scan = open_table(table).scan(snapshot_id=snapshot, row_filter=where or "true")
    return rows_of(scan.to_arrow(), scan)


def storage_options(table):
    """Without these polars would ask Amazon, whatever the table's own properties say."""
    if isinstance(table, str):
        return None
    given = table["properties"]
    return {"aws_endpoint_url": given["s3.endpoint"], "aws_region": given["s3.region"],
            "aws_allow_http": "true",
            "aws_access_key_id": given["s3.access-key-id"],
            "aws_secret_access_key": given["s3.secret-access-key"]}


def polars_rows(table, snapshot=None, where=None):
    assert where is None, "only pyiceberg takes a filter"
    opened = open_table(table)
    # Left to itself, polars falls back on pyiceberg's reader.
    frame = pl.scan_iceberg(opened, snapshot_id=snapshot, reader_override="native",
                            storage_options=storage_options(table)).collect()
    return rows_of(frame.to_arrow(), opened.scan(snapshot_id=snapshot))


def table_metadata(table):
    return json.loads(json.dumps(open_table(table).metadata.model_dump(mode="json"), default=str))


def table_files(table, snapshot=None):
    opened = open_table(table)
    found = opened.current_snapshot() if snapshot is None else opened.snapshot_by_id(snapshot)
    return [{"content": int(file.content), "file_path": file.file_path, "file_format": file.file_format.value,
             "record_count": file.record_count, "file_size_in_bytes": file.file_size_in_bytes,
             "partition": [file.partition[index] for index in range(len(file.partition))],
             "lower_bounds": dict(file.lower_bounds or {}), "upper_bounds": dict(file.upper_bounds or {}),
             "null_value_counts": dict(file.null_value_counts or {}), "manifest": manifest.manifest_path,
             "sequence_number": entry.sequence_number}
            for manifest in (found.manifests(opened.io) if found else ())
            for entry in manifest.fetch_manifest_entry(opened.io) for file in [entry.data_file]]


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        source, name, arguments = pickle.load(sys.stdin.buffer)
        try:
            names = dict(globals())
            exec(source or "", names)
            answer = pickle.dumps((None, names[name](*arguments)), 4)
        except (Exception, pl.exceptions.PanicException):
            answer = pickle.dumps((traceback.format_exc(), None), 4)
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    serve()
