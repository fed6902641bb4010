tidemark_sources += files(
    'cluster_config.c',
    'commands.c',
    'config.c',
    'config_values.c',
    'core_threads.c',
    'image_settings.c',
    'ini_file.c',
    'key_commands.c',
    'serve_command.c',
)
