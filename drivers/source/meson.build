drivers_sources += files('source.c')
