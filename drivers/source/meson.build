drivers_sources += files('gauges.c', 'inspector.c', 'set_aside.c', 'source.c')
