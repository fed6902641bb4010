control_sources += files('brokers.c', 'sharing.c', 'topic_names.c', 'topics.c')
