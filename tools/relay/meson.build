tidemark_relay_sources += files('dialer.c', 'keeper.c', 'main.c', 'offer.c', 'routes.c')
