subdir('etcd')
subdir('postgres')
driver_libraries = [frontier, dependency('liburing'), dependency('libpq'), dependency('openssl', version: '>=3')]
driver_libraries += [dependency('libisal'), dependency('libzstd', version: '>=1.4')]
# Faster than OpenSSL at AES-GCM, but made only for amd64.
ipsec_mb = compiler.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h', required: false)
driver_libraries += ipsec_mb
driver_libraries += dependency('libmicrohttpd')
driver_libraries += etcd_libraries
driver_libraries += dependency('libsystemd')
driver_flags = ipsec_mb.found() ? ['-DHAVE_IPSEC_MB'] : []
drivers_sources = etcd_sources + postgres_sources + files(
    'cipher/ipsec_mb.c',
    'cipher/openssl.c',
    'compression/compressor.c',
    'compression/expander.c',
    'disk/folder_lock.c',
    'disk/posix.c',
    'disk/uring.c',
    'generator/generator.c',
    'generator/orders.c',
    'host/changes.c',
    'host/pci_device.c',
    'host/resources.c',
    'host/system_files.c',
    'http/server.c',
    'port/frame.c',
    'port/neighbour.c',
    'port/port.c',
    'port/tcp.c',
    'port/udp_queue.c',
    'remote/uri.c',
    'source/drivers.c',
    'source/layout.c',
    'source/row.c',
    'source/source.c',
    'system/channel.c',
    'system/clock.c',
    'system/doorbell.c',
    'system/log.c',
    'system/mailbox.c',
    'system/signals.c',
    'system/spool_folder.c',
    'system/supervisor.c',
    'system/terminal.c',
    'system/unix_socket.c',
    'tls/credential.c',
    'tls/secret_file.c',
    'tls/tls.c',
)
drivers = declare_dependency(
    link_with: static_library('drivers', drivers_sources, etcd_messages[0], c_args: driver_flags, include_directories: root, dependencies: driver_libraries),
    include_directories: root,
    dependencies: driver_libraries,
)

subdir('remote')

# DPDK is a library of its own, so that a relay can do without it, and its compiler flags stay here.
dpdk = dependency('libdpdk', include_type: 'system')
dpdk_links = [drivers, dpdk.partial_dependency(link_args: true, links: true), compiler.find_library('rte_net_ring')]
dpdk_drivers_sources = files(
    'dpdk/eal.c',
    'dpdk/mbuf_queue.c',
    'dpdk/nic_port.c',
    'dpdk/nic_queue.c',
    'dpdk/ring_port.c',
)
dpdk_drivers = declare_dependency(
    link_with: static_library('dpdk_drivers', dpdk_drivers_sources, include_directories: root, dependencies: [drivers, dpdk]),
    include_directories: root,
    dependencies: dpdk_links,
)
