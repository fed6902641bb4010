test_programs += executable(
    'network_tests',
    files('protection_test.cpp', 'transport_test.cpp', 'udp_queue_test.cpp'),
    dependencies: [googletest, dataplane],
    override_options: test_options,
    build_by_default: false,
)
