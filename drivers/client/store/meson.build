client_sources += files('bucket.c', 'folder.c', 'store.c')
