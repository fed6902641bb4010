frontier_sources += files('file_name.c', 'layout.c', 'name_pattern.c', 'row.c', 'row_filter.c', 'type.c')
