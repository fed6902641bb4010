test_programs += executable(
    'samples',
    'samples.cc',
    dependencies: googletest,
    override_options: test_options,
    build_by_default: false,
)
