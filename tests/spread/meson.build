test_programs += executable(
    'spread_tests',
    'resolver_test.cc',
    dependencies: [googletest, control],
    override_options: test_options,
    build_by_default: false,
)
