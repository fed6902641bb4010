/* The in-process network: DPDK's ring device, with relays of this process at its far end.
 * Cores poll it as they would a NIC. The rings are the wire, and frames are switched by UDP port. */
#pragma once

#include "drivers/net/port/port.h"
#include "drivers/system/doorbell.h"

/* What eal_start must be given for such a port. */
size_t ring_port_memory(unsigned cores, unsigned relays);

/* Each bell is rung when frames arrive for its core or relay. */
struct ring_port *ring_port_create(unsigned cores, struct doorbell **core_bells, unsigned relays,
                                   struct doorbell **relay_bells, struct error *error);
void ring_port_destroy(struct ring_port *port);

struct port_queue *ring_port_core_queue(struct ring_port *port, unsigned core);
struct port_queue *ring_port_relay_queue(struct ring_port *port, unsigned relay);
struct endpoint ring_port_core_endpoint(const struct ring_port *port, unsigned core);
