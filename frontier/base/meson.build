frontier_sources += files(
    'bytes.c',
    'codec.c',
    'error.c',
    'json_syntax.c',
    'memory.c',
    'option.c',
    'percent.c',
    'shortest.c',
    'span.c',
    'state_file.c',
    'timestamp.c',
    'units.c',
)
