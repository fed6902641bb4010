cli_sources += files('command.c', 'source_flags.c')
