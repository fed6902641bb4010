frontier_sources += files('file_name.c', 'layout.c', 'row.c', 'row_filter.c', 'type.c')
