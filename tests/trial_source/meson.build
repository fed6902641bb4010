# The product's own objects, with a copy of the table that has one more line. That copy takes the place of the
# library's.
trial_sources_table = custom_target(
    input: meson.project_source_root() / 'drivers/source/table/sources.c',
    output: 'sources.c',
    command: [find_program('sed'), '/^    &generator_driver,$/a&lines_driver,', '@INPUT@'],
    capture: true,
)
test_programs += executable(
    'tidemark',
    'lines.c',
    trial_sources_table,
    c_args: ['-include', meson.current_source_dir() / 'lines.h'],
    objects: tidemark.extract_all_objects(recursive: false),
    dependencies: [control, dpdk_drivers, dependency('inih'), without_lto],
    build_by_default: false,
)
