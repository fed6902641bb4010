client_sources += files('chain.c', 'credentials.c', 'keys.c', 'metadata.c', 'process.c', 'profile.c', 'signature.c', 'sts.c')
