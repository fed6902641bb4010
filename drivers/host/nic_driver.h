/* DPDK's drivers for NICs: which one a device needs, and where each differs from the rest. */
#pragma once

#include "frontier/base/memory.h"

struct nic_driver {
    const char *prefix;   /* of DPDK's name for it */
    const char *firmware; /* a file under /lib/firmware that it loads, or NULL */
    unsigned mtu_max;     /* if below what it claims; else 0 */
    bool shares_with_kernel;
    bool needs_mtu_set;         /* it does not pass the configured MTU on to the device */
    bool has_fixed_mtu;         /* the network sets the limit, and the kernel's interface starts with it */
    bool needs_timers;          /* its watchdog runs only if the application calls DPDK's timers */
    bool needs_power_of_two;    /* of receive queues */
    bool has_unusual_checksums; /* some of its devices want no pseudo-header's sum */
};

/* For an ordinary driver, all is false. */
const struct nic_driver *nic_driver_named(const char *name);
/* The name of the driver among DPDK's plugins that takes this PCI device, or NULL. The caller frees it. */
char *nic_driver_find(const char *plugin_folder, unsigned vendor, unsigned model);
bool nic_driver_has_firmware(const struct nic_driver *self, const char *root);
