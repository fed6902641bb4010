control_sources += files('holders.c', 'key_store.c', 'listener.c', 'verbs.c')
