frontier_sources = files(
    'balancer.c',
    'bytes.c',
    'checkpoint.c',
    'codec.c',
    'envelope.c',
    'error.c',
    'frontier.c',
    'memory.c',
    'placement.c',
    'span.c',
    'time_tree.c',
    'timestamp.c',
)
frontier = declare_dependency(
    link_with: static_library('frontier', frontier_sources, include_directories: root, dependencies: base_libraries),
    include_directories: root,
    dependencies: base_libraries,
)
