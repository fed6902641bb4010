drivers_sources += files('generator.c', 'orders.c')
