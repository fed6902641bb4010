frontier_sources += files('file_name.c', 'layout.c', 'row.c', 'type.c')
