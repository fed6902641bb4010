control_sources += files(
    'alterations.c',
    'appliance.c',
    'core_verbs.c',
    'feed_verbs.c',
    'inquiry.c',
    'registry.c',
)
