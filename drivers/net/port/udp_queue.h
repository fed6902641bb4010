/* A port queue on a kernel UDP socket. Runs of equal packets cross the kernel as one, by GSO and GRO. */
#pragma once

#include "drivers/net/port/port.h"
#include "frontier/base/error.h"

struct udp_settings {
    struct endpoint local; /* zeros for any */
    size_t payload_max;
    bool receives_bulk; /* data, and not only acks */
    uint32_t stand_in;  /* the address to send to when an endpoint has none */
};

struct port_queue *udp_queue_open(struct udp_settings settings, struct error *error);
void udp_queue_close(struct port_queue *queue);

/* The largest payload that the kernel's route to this endpoint takes, or `most` if that is less or unknown.
 */
size_t udp_route_payload_max(const struct endpoint *peer, size_t most);
