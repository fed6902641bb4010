control_sources += files(
    'alterations.c',
    'appliance.c',
    'core_verbs.c',
    'delegation.c',
    'feed_verbs.c',
    'inquiry.c',
    'part_verbs.c',
    'registry.c',
    'reviews.c',
)
