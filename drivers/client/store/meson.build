client_sources += files('bucket.c', 'etcd.c', 'folder.c', 'store.c')
