drivers_sources += files(
    'binary_json.c',
    'charset.c',
    'charsets.c',
    'column.c',
    'column_origins.c',
    'column_printer.c',
    'json_diff.c',
    'numbers.c',
    'row_decoder.c',
    'scanned_row.c',
    'times.c',
)
