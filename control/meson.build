subdir('commit')
subdir('delivery')
subdir('monitor')
subdir('relays')
subdir('service')

control_libraries = [dataplane, remote_drivers, dependency('jansson')]
control_sources = commit_sources + delivery_sources + monitor_sources + relays_sources + service_sources + files(
    'cores.c',
    'feed.c',
    'ledger.c',
    'names.c',
    'options.c',
    'rebalancer.c',
    'script.c',
    'shard.c',
    'shard_progress.c',
    'shard_routes.c',
    'shard_turns.c',
    'sink_claim.c',
    'store.c',
    'units.c',
    'watchdog.c',
)
control = declare_dependency(
    link_with: static_library('control', control_sources, page_source, include_directories: root, dependencies: control_libraries),
    include_directories: root,
    dependencies: control_libraries,
)
