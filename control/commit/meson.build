control_sources += files('adoption.c', 'catalog.c', 'layouts_file.c', 'ledger.c', 'names.c')
