dataplane_sources += files(
    'batch.c',
    'change_file.c',
    'change_lines.c',
    'change_schema.c',
    'parquet_format.c',
    'scalar_parse.c',
    'scalar_print.c',
    'typed_json.c',
    'typed_value.c',
)
