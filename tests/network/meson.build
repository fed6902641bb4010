test_programs += executable(
    'network_tests',
    files('pacing_test.cc', 'protection_test.cc', 'transport_test.cc', 'udp_queue_test.cc'),
    dependencies: [googletest, dataplane],
    override_options: test_options,
    build_by_default: false,
)
test_programs += shared_module(
    'pretend_nic',
    'pretend_nic.c',
    dependencies: dpdk.partial_dependency(compile_args: true, includes: true),
    override_options: ['b_sanitize=none'],
    build_by_default: false,
)
