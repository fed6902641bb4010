serve_sources = files('commands.c')
