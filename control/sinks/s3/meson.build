control_sources += files('bucket.c', 'uploads.c')
