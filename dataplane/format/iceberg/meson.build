dataplane_sources += files('iceberg_format.c')
