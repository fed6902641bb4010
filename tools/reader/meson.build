reader_sources = files('commands.c')
