control_sources += files('appliance.c', 'core_verbs.c', 'feed_verbs.c', 'registry.c')
