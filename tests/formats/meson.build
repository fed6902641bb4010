# tidemark with one more line in its table of formats. The linker takes this table before the library's.
trial_format_table = custom_target(
    input: format_table_source,
    output: 'table.c',
    command: ['sed', '-f', files('add-line.sed'), '@INPUT@'],
    capture: true,
)
test_programs += executable(
    'tidemark-trial-format',
    trial_format_table,
    'trial/trial_format.c',
    objects: tidemark.extract_all_objects(recursive: false),
    dependencies: [control, dpdk_drivers, dependency('inih'), without_lto],
    build_by_default: false,
)
