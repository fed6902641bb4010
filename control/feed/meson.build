control_sources += files(
    'cadence.c',
    'feed.c',
    'peers.c',
    'progress.c',
    'retries.c',
    'routing.c',
    'silence.c',
    'table_rescan.c',
    'task.c',
    'traffic.c',
)
