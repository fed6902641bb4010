dataplane_sources += files('keys.c', 'load_meter.c', 'outbox.c', 'relay.c', 'review.c', 'router.c')
