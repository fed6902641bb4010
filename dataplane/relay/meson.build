dataplane_sources += files('concealer.c', 'keys.c', 'load_meter.c', 'outbox.c', 'relay.c', 'review.c', 'router.c')
