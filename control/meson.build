control_sources = []
subdir('api')
subdir('appliance')
subdir('cluster')
subdir('commit')
subdir('commit/folder')
subdir('cores')
subdir('feed')
subdir('filters')
subdir('handover')
subdir('iceberg')
subdir('jobs')
subdir('monitor')
subdir('options')
subdir('relays')
subdir('scheduler')
subdir('sinks')
subdir('spool')
subdir('spread')
subdir('status')

control_libraries = [dataplane, client_drivers, dependency('jansson'), compiler.find_library('roaring')]
control = declare_dependency(
    link_with: static_library('control', control_sources, page_source, include_directories: root, dependencies: control_libraries),
    include_directories: root,
    dependencies: control_libraries,
)
