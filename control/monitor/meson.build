page_source = custom_target(
    input: files(
        'page/chart.js',
        'page/cores.js',
        'page/elements.js',
        'page/feeds.js',
        'page/frontier.js',
        'page/icon.svg',
        'page/index.html',
        'page/main.js',
        'page/page.css',
        'page/units.js',
    ),
    output: 'page_files.c',
    command: [find_program('embed.sh'), '@INPUT@'],
    capture: true,
)
control_sources += files('history.c', 'metric_table.c', 'metrics.c', 'overview.c', 'web.c')
