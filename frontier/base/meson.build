frontier_sources += files(
    'bytes.c',
    'codec.c',
    'error.c',
    'memory.c',
    'option.c',
    'percent.c',
    'span.c',
    'state_file.c',
    'timestamp.c',
    'units.c',
)
