# The product's own objects, with a copy of the table that has one more line. That copy takes the place of the
# library's.
trial_sink_table = custom_target(
    input: sink_table,
    output: 'sink_table.c',
    command: [find_program('sed'), '/SINK(kafka_sink)/{p;s/kafka_sink/journal_sink/}', '@INPUT@'],
    capture: true,
)
test_programs += executable(
    'tidemark',
    'journal.c',
    trial_sink_table,
    objects: tidemark.extract_all_objects(recursive: false),
    dependencies: [control, dpdk_drivers, dependency('inih'), without_lto],
    build_by_default: false,
)
