control_sources += files('json_fields.c', 'requests.c', 'server.c', 'views.c')
