# A library of its own, so that a relay can do without what these need.
remote_libraries = [drivers, dependency('libcurl', version: '>=7.88'), dependency('expat'), dependency('rdkafka', version: '>=2')]
remote_drivers_sources = files(
    'aws_profile.c',
    'kafka.c',
    'kafka_settings.c',
    'properties.c',
    's3.c',
    's3_request.c',
    's3_settings.c',
    'xml.c',
)
remote_drivers = declare_dependency(
    link_with: static_library('remote_drivers', remote_drivers_sources, include_directories: root, dependencies: remote_libraries),
    include_directories: root,
    dependencies: remote_libraries,
)
