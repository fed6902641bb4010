control_sources += files(
    'cache.c',
    'head.c',
    'keeper.c',
    'likeness.c',
    'objects.c',
    'probe.c',
    'restore.c',
    'succession.c',
    'takeover.c',
    'tenure.c',
    'trail.c',
)
