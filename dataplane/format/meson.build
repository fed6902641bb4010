format_table_source = files('table.c')
dataplane_sources += format_table_source + files('choice.c', 'encoder.c', 'format.c')
subdir('csv')
subdir('json')
