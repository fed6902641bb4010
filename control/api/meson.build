control_sources += files('json_fields.c', 'requests.c', 'server.c', 'table_views.c', 'views.c')
