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
    uint16_t vlan; /* 0 for none */
};

/* What eal_start must be given for such a port. */
size_t nic_port_memory(unsigned cores, unsigned mtu);

struct nic_port *nic_port_create(struct nic_settings settings, struct error *error);
/* After the cores have stopped. */
void nic_port_destroy(struct nic_port *port);

struct port_queue *nic_port_queue(struct nic_port *port, unsigned core);
/* The set of cores on the device's NUMA node; empty if that is unknown. */
uint64_t nic_port_near_cores(const struct nic_port *port);
/* For the thread that made it, about once a second. Logs a change of the link, announces the address when
 * that is back, and fetches the device's drops. Fails if the device was reset or removed, and so is of no
 * more use. */
bool nic_port_watch(struct nic_port *port, struct error *error);
