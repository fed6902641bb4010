tidemark_sources += files('client.c', 'columns.c', 'order.c')
