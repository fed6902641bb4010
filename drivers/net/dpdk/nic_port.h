/* A NIC or a virtual device, with one queue for each core. A core's packets go to its own UDP port.
 * Flow rules steer them where the device has any; a packet that comes to another core is handed over. */
#pragma once

#include "drivers/net/port/port.h"
#include "frontier/base/error.h"

struct nic_settings {
    const char *device;    /* the one that eal_start was given */
    struct endpoint local; /* core 0's; the others' UDP ports follow */
    unsigned cores;
    unsigned mtu;
};

/* What eal_start must be given for such a port. */
size_t nic_port_memory(unsigned cores, unsigned mtu);

struct nic_port *nic_port_create(struct nic_settings settings, struct error *error);
/* After the cores have stopped. */
void nic_port_destroy(struct nic_port *port);

struct port_queue *nic_port_queue(struct nic_port *port, unsigned core);
/* The set of cores on the device's NUMA node; empty if that is unknown. */
uint64_t nic_port_near_cores(const struct nic_port *port);
/* For the control core, about once a second. Logs a change, and announces the address when the link is back.
 */
void nic_port_watch_link(struct nic_port *port);
