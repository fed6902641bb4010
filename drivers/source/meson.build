drivers_sources += files('column_rules.c', 'gauges.c', 'hash_key.c', 'inspector.c', 'set_aside.c', 'source.c')
