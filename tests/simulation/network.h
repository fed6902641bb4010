/* Datagrams between relays and cores. It loses, doubles, delays and damages them, and checks each one that
 * is sent for a reused nonce and for bytes beyond the credit that its sender was given. */
#pragma once

#include "drivers/net/port/port.h"
#include "tests/simulation/scenario.h"

/* What every IPv4 path carries. */
#define PAYLOAD_LEAST (576 - IP_UDP_HEADERS_SIZE)

struct flight {
    int64_t due_ns;
    struct endpoint from;
    uint8_t *data;
    size_t length;
};

struct stream_watch {
    uint32_t session;
    uint16_t core;
    uint64_t last_number;
    uint64_t credit_limit;
};

struct fake_port {
    struct port_queue queue;
    struct network *network;
    VECTOR(struct flight) arriving; /* the next is last */
    struct flight handed[PORT_BURST];
    unsigned handed_count;
    uint8_t *prepared;
    VECTOR(struct stream_watch) streams; /* since its process started */
    int64_t full_until_ns;
    int64_t deaf_until_ns;
    int64_t mute_until_ns;
    size_t longest_carried; /* from it, for the rest of the run */
};

struct network {
    const struct scenario *scenario;
    uint32_t window;
    struct fake_port ports[SIMULATED_CORES_MAX + RELAYS_MAX]; /* the cores', then the relays' */
};

void network_init(struct network *self, const struct scenario *scenario);
void network_free(struct network *self);
/* Drops all that is in flight. */
void network_clear(struct network *self);

/* For a process that starts. What was sent to its predecessor still arrives. */
struct port_queue *fake_port_open(struct fake_port *self);
struct endpoint fake_port_endpoint(const struct fake_port *self);

static inline int64_t fake_port_due(const struct fake_port *self)
{
    return self->arriving.count > 0 ? self->arriving.items[self->arriving.count - 1].due_ns : NEVER;
}
