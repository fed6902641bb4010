control_sources += files('folder_sink.c', 'nesting.c')
