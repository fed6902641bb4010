/* DPDK's runtime: started once in a process, with one pinned lcore for each aggregator. */
#pragma once

#include <sched.h>

#include "frontier/error.h"

/* Needs no root, hugepages or NIC, and probes no device. With more cores than CPUs, cores share. */
bool eal_start(unsigned cores, size_t memory_bytes, struct error *error);
void eal_launch(unsigned core, int (*function)(void *), void *argument);
void eal_join(void);
void eal_stop(void);

/* The CPUs that no aggregator is pinned to; all of them if that leaves none. */
const cpu_set_t *eal_spare_cpus(void);
unsigned available_cpus(void);
