/* One core's side of a NIC port: it answers neighbours, and passes on what is another core's. */
#pragma once

#include <rte_ring.h>

#include "drivers/net/dpdk/mbuf_queue.h"

struct nic_queue {
    _Alignas(RTE_CACHE_LINE_SIZE) struct mbuf_queue mbufs;
    struct nic_queue *siblings; /* all the port's queues */
    uint16_t count;
    uint16_t index;
    uint16_t device;
    uint16_t vlan; /* 0 for none */
    bool receives; /* false if the device has no queue for it, and all that it gets is handed over */
    struct rte_ring *handed; /* by the other cores */
    bool link_is_down;       /* the control core writes it */
    bool owes_announcement;  /* the control core sets it, and this core clears it */
    uint16_t other_vlan;   /* 1 + the wrong VLAN on which a frame came for our address; this core writes it */
    uint64_t device_drops; /* the control core writes it */
    uint64_t counted_drops; /* how many of those are in `overflows` */
};

/* Call it once the other fields, and those of `mbufs` besides `pull` and `push`, are set. */
void nic_queue_init(struct nic_queue *self, size_t payload_max);
