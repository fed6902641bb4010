control_sources += files('bucket.c', 'nesting.c', 'uploads.c')
