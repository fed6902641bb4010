control_sources += files(
    'core_verbs.c',
    'feed_verbs.c',
    'json_fields.c',
    'requests.c',
    'server.c',
    'views.c',
)
