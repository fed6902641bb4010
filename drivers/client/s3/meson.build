client_sources += files('aws_profile.c', 's3.c', 's3_request.c', 's3_settings.c', 'xml.c')
