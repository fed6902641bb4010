frontier_sources = []
subdir('base')
subdir('placement')
subdir('progress')
subdir('schema')

frontier = declare_dependency(
    link_with: static_library('frontier', frontier_sources, include_directories: root, dependencies: base_libraries),
    include_directories: root,
    dependencies: base_libraries,
)
