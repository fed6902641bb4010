control_sources += files('adoption.c', 'catalog.c', 'completeness.c', 'layouts_file.c', 'ledger.c', 'names.c')
