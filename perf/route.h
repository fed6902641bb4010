/* A way for relays' bytes to reach a core's port. The benchmark plays the relays on the core's own thread,
 * and does not charge for that. A route lasts until the process ends, and aborts if anything fails. */
#pragma once

#include "drivers/net/port/port.h"
#include "perf/veth.h"

#define ROUTE_RELAYS_MAX 64
#define CORE_ENDPOINT ((struct endpoint){.address = 0xc0000201, .port = 7400}) /* 192.0.2.1 */
#define RELAYS_ADDRESS 0xc0000203

struct route {
    struct port_queue *queue;
    /* Sends a packet; on TLS, any bytes of the stream. Relay n has the session n + 1. */
    void (*send)(struct route *self, unsigned relay, struct slice bytes);
    /* Returns once all that was sent waits at the port, with the number of acks that came back meanwhile. */
    unsigned (*settle)(struct route *self);
};

struct route *virtio_route_open(unsigned mtu);
struct route *socket_route_open(struct veth *veth, unsigned mtu, unsigned relays);
/* Its streams must not be encrypted, since TLS does that. */
struct route *tls_route_open(struct veth *veth, unsigned relays);
