control_sources += files('adoption.c', 'catalog.c', 'completeness.c', 'kept_files.c', 'layouts_file.c', 'ledger.c', 'names.c')
