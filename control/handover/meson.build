control_sources += files(
    'cache.c',
    'head.c',
    'keeper.c',
    'objects.c',
    'probe.c',
    'restore.c',
    'takeover.c',
    'tenure.c',
    'trail.c',
)
