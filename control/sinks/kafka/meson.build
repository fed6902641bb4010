control_sources += files('topic_names.c', 'topics.c')
