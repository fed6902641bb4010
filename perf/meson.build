fleet_model = declare_dependency(
    link_with: static_library('fleet_model', 'fleet_model.c', dependencies: frontier, build_by_default: false),
    dependencies: frontier,
)
core_bench_sources = files('checking_disk.c', 'core_bench.c', 'premade_port.c', 'workload.c')

alias_target(
    'bench-programs',
    executable('compress_bench', 'compress_bench.c', dependencies: drivers, build_by_default: false),
    executable('core_bench', core_bench_sources, dependencies: control, build_by_default: false),
    executable('placement_bench', 'placement_bench.c', dependencies: fleet_model, build_by_default: false),
    executable('frontier_bench', 'frontier_bench.c', dependencies: drivers, build_by_default: false),
)
