drivers_sources += files('server.c')
