tidemark_sources += files(
    'drop_command.c',
    'drop_holds.c',
    'embedded.c',
    'progress_line.c',
    'reviewers.c',
    'run_command.c',
    'state_flag.c',
)
