dpdk_drivers_sources += files('eal.c', 'mbuf_queue.c', 'nic_flow.c', 'nic_port.c', 'nic_queue.c', 'nic_watch.c', 'quick_start.c', 'ring_port.c')
