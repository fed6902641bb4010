drivers_sources += files('credential.c', 'secret_file.c', 'tls.c')
