frontier_sources += files('layout.c', 'row.c')
