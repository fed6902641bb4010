control_sources += files('tail_sink.c')
