test_programs += executable(
    'sinks_tests',
    'names_test.cc',
    dependencies: [googletest, control],
    override_options: test_options,
    build_by_default: false,
)
