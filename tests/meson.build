add_languages('cpp', native: false)
# Optimising the whole product once more for each would take most of the build's time.
without_lto = declare_dependency(compile_args: '-fno-lto', link_args: '-fno-lto')
# The product's headers are C, whose initialisers name only the fields that they need.
googletest = declare_dependency(
    compile_args: ['-Wno-missing-field-initializers'],
    dependencies: [dependency('gtest', main: true), without_lto],
)
# Optimising the tests themselves would only slow the build.
test_options = ['optimization=0']

# Each folder adds its programs, which are not built by default.
test_programs = []
subdir('unit')
subdir('reader')
subdir('cluster')
subdir('formats')
subdir('lake')
subdir('network')
subdir('placement')
subdir('sinks')
subdir('spread')
subdir('trial_sink')
subdir('simulation')
subdir('faults')
subdir('fuzz')
subdir('tooling')
subdir('trial_source')
alias_target('test-programs', tidemark, test_programs)
