control_sources += files('filter_json.c')
