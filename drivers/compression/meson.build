drivers_sources += files('compressor.c', 'expander.c')
