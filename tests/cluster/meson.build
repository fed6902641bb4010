test_programs += executable(
    'cluster_tests',
    'custody_test.cc',
    'lone_node.c',
    'placer_test.cc',
    dependencies: [googletest, cluster_model],
    override_options: test_options,
    build_by_default: false,
)
