drivers_sources = []
client_sources = []
dpdk_drivers_sources = []
subdir('client')
subdir('client/aws')
subdir('client/kafka')
subdir('client/rest')
subdir('client/s3')
subdir('client/store')
subdir('compression')
subdir('disk')
subdir('etcd')
subdir('host')
subdir('net/cipher')
subdir('net/dpdk')
subdir('net/http')
subdir('net/port')
subdir('net/tls')
subdir('parquet')
subdir('source')
subdir('source/etcd')
subdir('source/generator')
subdir('source/mysql')
subdir('source/postgres')
subdir('source/scan')
subdir('source/table')
subdir('system')

driver_libraries = [frontier, dependency('liburing'), dependency('libpq'), dependency('openssl', version: '>=3')]
driver_libraries += [dependency('libisal'), dependency('libzstd', version: '>=1.4')]
# Faster than OpenSSL at AES-GCM, but made only for amd64.
ipsec_mb = compiler.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h', required: false)
driver_libraries += ipsec_mb
driver_libraries += dependency('libmicrohttpd')
driver_libraries += etcd_libraries
driver_libraries += dependency('libmariadb', include_type: 'system')
driver_libraries += dependency('libsystemd')
driver_flags = ipsec_mb.found() ? ['-DHAVE_IPSEC_MB'] : []
drivers = declare_dependency(
    link_with: static_library('drivers', drivers_sources, etcd_messages[0], c_args: driver_flags, include_directories: root, dependencies: driver_libraries),
    include_directories: root,
    dependencies: driver_libraries,
)

# A library of its own, so that a relay can do without what these need.
rdkafka = dependency('rdkafka', version: '>=2')
if rdkafka.version().version_compare('<2.6.1')
    message('librdkafka', rdkafka.version(), 'cannot log in to Kafka 4 with SCRAM; see docs/sinks.md')
endif
client_libraries = [drivers, dependency('libcurl', version: '>=7.88'), dependency('expat'), rdkafka]
client_libraries += dependency('jansson')
client_drivers = declare_dependency(
    link_with: static_library('client_drivers', client_sources, include_directories: root, dependencies: client_libraries),
    include_directories: root,
    dependencies: client_libraries,
)

# DPDK is a library of its own, so that a relay can do without it, and its compiler flags stay here.
dpdk = dependency('libdpdk', include_type: 'system')
# The ring port's drivers are linked, not loaded. Those of pools are reached only by name.
ring_drivers = declare_dependency(
    link_args: '-Wl,--push-state,--no-as-needed,-lrte_mempool_ring,-lrte_mempool_stack,--pop-state',
    dependencies: compiler.find_library('rte_net_ring'),
)
dpdk_links = [drivers, dpdk.partial_dependency(link_args: true, links: true), ring_drivers]
dpdk_drivers = declare_dependency(
    link_with: static_library('dpdk_drivers', dpdk_drivers_sources, include_directories: root, dependencies: [drivers, dpdk]),
    include_directories: root,
    dependencies: dpdk_links,
)
