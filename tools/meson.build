subdir('reader')
subdir('relay')
subdir('serve')

tidemark_sources = reader_sources + serve_sources + files(
    'command.c',
    'drop_command.c',
    'embedded.c',
    'progress.c',
    'run_command.c',
    'source_flags.c',
    'tidemark.c',
)
