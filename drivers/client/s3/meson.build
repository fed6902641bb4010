client_sources += files('s3.c', 's3_refusal.c', 's3_request.c', 's3_settings.c')
