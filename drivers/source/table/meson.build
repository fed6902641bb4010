drivers_sources += files('sources.c')
