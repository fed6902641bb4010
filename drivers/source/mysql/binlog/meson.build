drivers_sources += files('framer.c', 'gtid_events.c', 'inflate.c', 'parser.c', 'payload.c', 'reader.c', 'table_map.c')
