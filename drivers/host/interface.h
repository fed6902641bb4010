/* What the kernel uses a network interface for. `root` is as in system_files.h. */
#pragma once

#include "frontier/base/error.h"

/* Also through a bond, a bridge or a VLAN on top of it. */
bool interface_has_default_route(const char *root, const char *interface);
/* 0 if unknown. */
unsigned interface_mtu(const char *root, const char *interface);
/* Whether an IPv4 address, in host order, is one of the kernel's own. */
bool kernel_has_address(const char *root, uint32_t address);

/* For a NIC that DPDK drives beside the kernel. A port with one of the kernel's addresses takes only its own
 * UDP ports, and leaves the interface as it is. Any other takes every frame, so the kernel must need none. */
bool interface_check_sharing(const char *root, const char *interface, uint32_t address, unsigned mtu,
                             struct error *error);
