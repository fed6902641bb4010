control_sources += files('sharing.c', 'topic_names.c', 'topics.c')
