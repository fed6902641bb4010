drivers_sources += files('properties.c', 'uri.c')
client_sources += files('transfer.c', 'xml.c')
