subdir('host')
subdir('manual')
subdir('reader')
subdir('relay')
subdir('serve')
subdir('top')

tidemark_sources = host_sources + manual_sources + reader_sources + serve_sources + top_sources + files(
    'client.c',
    'command.c',
    'drop_command.c',
    'drop_holds.c',
    'embedded.c',
    'operate/columns.c',
    'operate/core_commands.c',
    'operate/feed_commands.c',
    'operate/tail.c',
    'operate/tail_command.c',
    'operate/tail_line.c',
    'progress.c',
    'run_command.c',
    'source_flags.c',
    'state_flag.c',
    'tidemark.c',
)
