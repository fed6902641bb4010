drivers_sources += files('overtaken.c', 'sliced_scan.c')
