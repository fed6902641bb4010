tidemark_sources += files('feed_panel.c', 'relay_panel.c', 'screen.c', 'summary_panel.c', 'top_command.c')
