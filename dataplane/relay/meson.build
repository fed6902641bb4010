dataplane_sources += files('keys.c', 'load_meter.c', 'outbox.c', 'relay.c', 'router.c')
