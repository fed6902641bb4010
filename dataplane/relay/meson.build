relay_sources = files(
    'keys.c',
    'outbox.c',
    'relay.c',
    'router.c',
)
