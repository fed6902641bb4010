sink_table = files('sink_table.c')
control_sources += [sink_table, files('delivery.c', 'delivery_ahead.c', 'delivery_board.c', 'delivery_rounds.c', 'delivery_thread.c', 'sinks.c')]
subdir('folder')
subdir('kafka')
subdir('s3')
subdir('tables')
subdir('tail')
