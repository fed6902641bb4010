control_sources += files('counters.c', 'status.c')
