control_sources += files('ledger.c', 'names.c')
