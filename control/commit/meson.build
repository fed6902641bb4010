commit_sources = files('commit.c', 'fence.c', 'manifest.c', 'recovery.c')
