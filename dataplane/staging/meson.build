dataplane_sources += files('blocks.c', 'flusher.c', 'packer.c', 'staging.c')
