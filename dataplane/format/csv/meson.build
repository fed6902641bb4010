dataplane_sources += files('csv_format.c', 'csv_record.c', 'row_csv.c')
