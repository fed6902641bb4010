drivers_sources += files(
    'catalog.c',
    'client.c',
    'contents.c',
    'etcd.c',
    'history.c',
    'pages.c',
    'recent_keys.c',
    'revisions.c',
    'rows.c',
    'scan.c',
    'session.c',
    'watch.c',
)
