frontier_sources += files('checkpoint.c', 'frontier.c', 'table_holes.c', 'time_tree.c')
