drivers_sources += files('properties.c', 'uri.c')
