frontier_sources += files('checkpoint.c', 'frontier.c', 'time_tree.c')
