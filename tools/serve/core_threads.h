/* The aggregators, each on a pinned DPDK lcore: what `run` and `serve` both start. */
#pragma once

#include "control/cores/cores.h"
#include "drivers/net/dpdk/eal.h"

struct core_threads {
    struct cores *cores;
    struct doorbell *bells[CORES_MAX];
    struct aggregator_parts parts[CORES_MAX];
    bool eal_started;
};

/* Makes the bells and starts DPDK, after which the caller can make a port. Close it either way. */
bool core_threads_open(struct core_threads *self, struct cores *cores, struct eal_settings settings,
                       struct error *error);
/* Starts one core, and fills in its handle. `sources` is how many will need descriptors beside it. */
void core_threads_launch(struct core_threads *self, uint32_t core, struct port_queue *queue,
                         struct endpoint endpoint, struct mailbox *reports, size_t sources);
/* Before the port is destroyed. */
void core_threads_join(struct core_threads *self);
/* After the port is destroyed. */
void core_threads_close(struct core_threads *self);
