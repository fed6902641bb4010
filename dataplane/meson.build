dataplane_sources = []
subdir('aggregator')
subdir('format')
subdir('relay')
subdir('staging')
subdir('wire')

dataplane = declare_dependency(
    link_with: static_library('dataplane', dataplane_sources, include_directories: root, dependencies: drivers),
    include_directories: root,
    dependencies: drivers,
)
