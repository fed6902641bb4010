control_sources += files(
    'json_fields.c',
    'relay_views.c',
    'requests.c',
    'server.c',
    'switchboard.c',
    'table_views.c',
    'views.c',
)
