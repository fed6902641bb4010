control_sources += files(
    'aside_report.c',
    'concern.c',
    'counters.c',
    'health.c',
    'refusals.c',
    'status.c',
    'table_list.c',
    'table_status.c',
    'verdict.c',
)
