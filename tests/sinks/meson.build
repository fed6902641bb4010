test_programs += executable(
    'sinks_tests',
    'aws_keys_test.cc',
    'lone_board.c',
    'names_test.cc',
    'patience_test.cc',
    dependencies: [googletest, control],
    override_options: test_options,
    build_by_default: false,
)
