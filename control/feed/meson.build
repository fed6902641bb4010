control_sources += files('feed.c', 'progress.c', 'routing.c', 'task.c')
