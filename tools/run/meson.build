tidemark_sources += files(
    'drop_command.c',
    'drop_holds.c',
    'drop_parts.c',
    'drop_takeover.c',
    'embedded.c',
    'kept_rules.c',
    'progress_line.c',
    'reader_check.c',
    'reviewers.c',
    'run_command.c',
    'state_flag.c',
)
