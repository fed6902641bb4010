fleet_model = declare_dependency(
    link_with: static_library('fleet_model', 'fleet_model.c', dependencies: frontier, build_by_default: false),
    dependencies: frontier,
)
cluster_model = declare_dependency(
    link_with: static_library('cluster_model', 'cluster_model.c', dependencies: control, build_by_default: false),
    dependencies: control,
)
rig_sources = files('checking_disk.c', 'core_rig.c', 'premade_stream.c', 'workload.c')
core_bench_sources = rig_sources + files('core_bench.c', 'premade_port.c')
port_bench_sources = rig_sources + files('port_bench.c', 'socket_route.c', 'tls_route.c', 'veth.c', 'virtio_route.c')
# Nothing calls into these drivers, so the linker must be told to keep them.
virtio = declare_dependency(link_args: '-Wl,--push-state,--no-as-needed,-lrte_net_vhost,-lrte_net_virtio,--pop-state')

alias_target(
    'bench-programs',
    executable('cluster_bench', 'cluster_bench.c', dependencies: cluster_model, build_by_default: false),
    executable('compress_bench', 'compress_bench.c', dependencies: drivers, build_by_default: false),
    executable('core_bench', core_bench_sources, dependencies: control, build_by_default: false),
    executable('port_bench', port_bench_sources, dependencies: [control, dpdk_drivers, dpdk, virtio], build_by_default: false),
    executable('parquet_bench', 'parquet_bench.c', dependencies: dataplane, build_by_default: false),
    executable('placement_bench', 'placement_bench.c', dependencies: fleet_model, build_by_default: false),
    executable('frontier_bench', 'frontier_bench.c', dependencies: drivers, build_by_default: false),
)
