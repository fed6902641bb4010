/* DPDK's runtime: started once in a process, with one pinned lcore for each aggregator. */
#pragma once

#include <sched.h>

#include "frontier/base/error.h"

#define EAL_BASE_MEMORY (24 * MIB)

struct eal_settings {
    size_t memory_bytes;
    const char *device; /* a PCI address or a virtual device, with its arguments; NULL for none */
    bool hugepages;
    const cpu_set_t *cpus; /* one for each core; NULL to leave the choice */
};

/* It probes no device but the one named. Without that and hugepages it needs no root.
 * With more cores than CPUs, cores share. */
bool eal_start(unsigned cores, struct eal_settings settings, struct error *error);
bool eal_device_is_virtual(const char *device);
/* Where DPDK loads its drivers from. */
const char *eal_plugin_folder(void);
void eal_launch(unsigned core, int (*function)(void *), void *argument);
void eal_join(void);
void eal_stop(void);

/* The CPUs that no aggregator is pinned to; all of them if that leaves none. */
const cpu_set_t *eal_spare_cpus(void);
unsigned available_cpus(void);
