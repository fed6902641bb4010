drivers_sources += files('gauges.c', 'inspector.c', 'source.c')
