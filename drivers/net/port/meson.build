drivers_sources += files('frame.c', 'neighbour.c', 'port.c', 'tcp.c', 'udp_queue.c')
