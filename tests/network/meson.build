test_programs += executable(
    'network_tests',
    files('pacing_test.cc', 'protection_test.cc', 'transport_test.cc', 'udp_queue_test.cc'),
    dependencies: [googletest, dataplane],
    override_options: test_options,
    build_by_default: false,
)
