control_sources += files('options.c')
