client_sources += files('login.c', 'rest.c')
