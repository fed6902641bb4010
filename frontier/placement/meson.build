frontier_sources += files('balancer.c', 'placement.c')
