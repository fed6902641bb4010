# libFuzzer and the sanitizers' run time come with clang, whichever compiler builds the rest.
clang = find_program('clang', required: false)
fuzz_sources = files(
    'etcd_targets.c',
    'iceberg_targets.c',
    'main.c',
    'mysql_targets.c',
    'network_targets.c',
    'parquet_targets.c',
    'reader_targets.c',
    'request_targets.c',
    'scratch.c',
    'setting_targets.c',
    'state_targets.c',
    'value_targets.c',
)

# The usual compiler sees these too, for its warnings and for clang-tidy's sake.
test_programs += static_library('fuzz_targets', fuzz_sources, dependencies: control, build_by_default: false)

# These bring their own sanitizers, so a sanitized build would only repeat them.
if clang.found() and get_option('b_sanitize') == 'none'
    clang_flags = [
        '-std=c11', '-O1', '-gline-tables-only', '-D_GNU_SOURCE', '-DTIDEMARK_VERSION="fuzz"', '-I' + meson.project_source_root(),
        '-I' + meson.project_build_root(), '-I' + dependency('libpq').get_variable('includedir'), '-isystem' + dependency('libmariadb').get_variable('includedir'),
        '-fno-sanitize-recover=all',
    ]
    etcd_messages_object = custom_target(
        output: 'etcd_messages.o',
        input: etcd_messages[0],
        command: [clang, clang_flags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    instrumented = generator(
        clang,
        output: '@BASENAME@.o',
        depfile: '@BASENAME@.d',
        depends: etcd_messages_object, # for the header that is generated with it
        arguments: clang_flags + ['-fsanitize=fuzzer-no-link,address,undefined', '-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION', '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    # The configuration's parser asks the DPDK drivers about devices.
    dpdk_objects = instrumented.process(
        dpdk_drivers_sources,
        extra_args: run_command('pkg-config', '--cflags', 'libdpdk', check: true).stdout().split(),
        preserve_path_from: meson.project_source_root(),
    )
    dpdk_flags = run_command('pkg-config', '--libs', 'libdpdk', check: true).stdout().split()
    # From an archive the linker takes only what the targets reach.
    fuzzed = custom_target(
        output: 'libfuzzed.a',
        input: [etcd_messages_object, dpdk_objects, instrumented.process(
            frontier_sources + drivers_sources + client_sources + dataplane_sources + control_sources +
            tidemark_sources + fuzz_sources,
            preserve_path_from: meson.project_source_root(),
        )],
        command: ['sh', '-c', 'rm -f "$0" && ar qcs "$0" "$@"', '@OUTPUT@', '@INPUT@'],
    )
    test_programs += custom_target(
        output: 'fuzzer',
        input: fuzzed,
        command: [clang, '-fsanitize=fuzzer,address,undefined', '@INPUT@', '-o', '@OUTPUT@', '-lcrypto', '-ljansson', '-lpq', '-lmariadb', '-lssl', '-luring', '-lxxhash', '-lisal', '-lzstd', '-lnghttp2', '-lprotobuf-c', '-lcurl', '-lexpat', '-lrdkafka', '-linih', '-lroaring', dpdk_flags],
    )
    test_programs += custom_target(
        output: 'mailbox_race',
        input: files('mailbox_race.c', '../../drivers/system/doorbell.c', '../../drivers/system/mailbox.c', '../../frontier/base/error.c', '../../frontier/base/memory.c'),
        command: [clang, clang_flags, '-fsanitize=thread', '@INPUT@', '-o', '@OUTPUT@'],
    )
endif
test_programs += static_library('mailbox_race', 'mailbox_race.c', dependencies: drivers, build_by_default: false)
