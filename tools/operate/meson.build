tidemark_sources += files('core_commands.c', 'feed_commands.c', 'tail.c', 'tail_command.c')
