control_sources += files(
    'cadence.c',
    'feed.c',
    'progress.c',
    'retries.c',
    'routing.c',
    'silence.c',
    'table_rescan.c',
    'task.c',
    'traffic.c',
)
