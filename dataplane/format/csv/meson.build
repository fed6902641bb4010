dataplane_sources += files('csv_format.c', 'row_csv.c')
