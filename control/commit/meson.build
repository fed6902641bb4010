control_sources += files('adoption.c', 'catalog.c', 'ledger.c', 'names.c')
