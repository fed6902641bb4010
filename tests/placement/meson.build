test_programs += executable(
    'placement_tests',
    'placement_tests.cc',
    dependencies: [googletest, dataplane, fleet_model],
    override_options: test_options,
    build_by_default: false,
)
