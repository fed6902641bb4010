cli_sources += files('completion.c', 'manual.c', 'page.c')
