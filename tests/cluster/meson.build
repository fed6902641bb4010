test_programs += executable(
    'cluster_tests',
    'placer_test.cc',
    dependencies: [googletest, cluster_model],
    override_options: test_options,
    build_by_default: false,
)
