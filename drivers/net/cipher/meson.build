drivers_sources += files('ipsec_mb.c', 'openssl.c', 'seal.c')
