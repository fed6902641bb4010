control_sources += files('audit.c', 'backlog.c', 'loss.c', 'manifests.c', 'record.c')
