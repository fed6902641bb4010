/* The changes that ready this host for the appliance. They need root, and last until it restarts. */
#pragma once

#include <sched.h>

#include "drivers/host/pci_device.h"
#include "frontier/base/error.h"

/* Fails if the kernel grants fewer. */
bool host_reserve_hugepages(int node, int64_t count, struct error *error);
/* On failure the device goes back to the kernel's driver. */
bool host_bind_to_vfio(const struct pci_device *device, struct error *error);
/* DPDK reaches a Mellanox NIC through the kernel's RDMA verbs, which the service's sandbox must allow. */
bool host_load_verbs(const struct pci_device *device, struct error *error);
bool host_allow_verbs(struct error *error);
bool host_has_user(const char *user);
bool host_give_group_to(const struct pci_device *device, const char *user, struct error *error);
/* Moves processes, interrupts and the kernel's work queues from `isolated` to `rest`. What is bound to
 * isolated CPUs alone stays, such as a running appliance's cores and the kernel's threads for each CPU. */
bool host_isolate_cpus(const cpu_set_t *isolated, const cpu_set_t *rest, struct error *error);
