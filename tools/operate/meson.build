tidemark_sources += files(
    'core_commands.c',
    'feed_commands.c',
    'iceberg_tables.c',
    'node_commands.c',
    'status_command.c',
    'tables_command.c',
    'tail.c',
    'tail_command.c',
)
