unit_sources = files(
    'checkpoint_test.cc',
    'compression_test.cc',
    'csv_test.cc',
    'encode_test.cc',
    'frame_test.cc',
    'frontier_test.cc',
    'geometry_test.cc',
    'options_test.cc',
    'parquet_test.cc',
    'reshape_test.cc',
    'row_quick_test.cc',
    'schema_test.cc',
    'staging_test.cc',
    'source_wire_test.cc',
    'text_test.cc',
)
test_programs += executable(
    'unit_tests',
    unit_sources,
    dependencies: [googletest, control],
    override_options: test_options,
    build_by_default: false,
)
