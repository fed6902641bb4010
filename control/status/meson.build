control_sources += files('aside_report.c', 'counters.c', 'status.c', 'table_status.c')
