/* A port queue over DPDK packet buffers: it builds and parses frames, and leaves moving them to its maker. */
#pragma once

#include <rte_mbuf.h>

#include "drivers/net/port/port.h"

struct mbuf_queue {
    struct port_queue queue;
    struct endpoint local;
    struct rte_mempool *pool; /* for sending */
    uint64_t checksum_flags;  /* the RTE_MBUF_F_TX_ checksums that the device fills in */
    unsigned (*pull)(struct mbuf_queue *self, struct rte_mbuf **frames, unsigned most);
    /* Takes over the first so many frames, and returns that count. */
    unsigned (*push)(struct mbuf_queue *self, struct rte_mbuf **frames, unsigned count);

    struct rte_mbuf *received[PORT_BURST];
    unsigned received_count;
    struct rte_mbuf *outgoing[PORT_BURST];
    unsigned outgoing_count;
    struct rte_mbuf *prepared;
};

/* The data room that a pool needs for payloads of this size. */
uint16_t mbuf_room_for(size_t payload_max);
/* Call it once `local`, `pool`, `pull` and `push` are set. */
void mbuf_queue_init(struct mbuf_queue *self, size_t payload_max);
