dpdk_drivers_sources += files('eal.c', 'mbuf_queue.c', 'nic_port.c', 'nic_queue.c', 'ring_port.c')
