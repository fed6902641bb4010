client_sources += files('kafka.c', 'kafka_settings.c')
