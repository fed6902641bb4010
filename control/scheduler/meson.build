control_sources += files('rebalancer.c')
