project(
    'tidemark',
    'c',
    version: '0.2.0',
    meson_version: '>=1.0',
    default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'werror=true', 'optimization=2', 'debug=true'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    '-DTIDEMARK_VERSION="@0@"'.format(meson.project_version()),
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    language: 'c',
)
# So that the tests' own programs can be linked without it.
if get_option('b_lto')
    add_project_arguments('-ffat-lto-objects', language: 'c')
endif
root = include_directories('.')

# The sanitizers bring a heap of their own. Under LTO the linker sees no call to malloc, and would drop this one.
heap = get_option('b_sanitize') != 'none' ? [] : [
    declare_dependency(
        link_args: '-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state',
        dependencies: compiler.find_library('mimalloc'),
    ),
]
base_libraries = heap + [compiler.find_library('m'), dependency('threads'), dependency('libxxhash')]

subdir('frontier')
subdir('drivers')
subdir('dataplane')
subdir('control')
subdir('tools')

tidemark = executable('tidemark', tidemark_main, tidemark_sources, dependencies: [control, dpdk_drivers, dependency('inih')], install: true)
tidemark_relay = executable('tidemark-relay', tidemark_relay_sources, dependencies: [dataplane, dependency('inih')], install: true)

subdir('tools/install')
subdir('perf')
subdir('tests')
configure_file(
    input: 'tests/CTestTestfile.cmake.in',
    output: 'CTestTestfile.cmake',
    configuration: {'build': meson.project_build_root(), 'source': meson.project_source_root()},
)
