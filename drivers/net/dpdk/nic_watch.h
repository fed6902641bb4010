/* The control core's eye on a running NIC: its link, its own drops, and whether it still works. */
#pragma once

#include "drivers/net/dpdk/nic_queue.h"
#include "frontier/base/error.h"

struct nic_watch {
    struct nic_queue *queues;
    bool runs_timers;
    bool link_is_up;
    bool has_named_vlan;
    const char *fate; /* what has become of the device, or NULL; DPDK's interrupt thread writes it */
};

/* Before the device starts. It must not move until it is stopped. */
void nic_watch_start(struct nic_watch *self, struct nic_queue *queues, bool runs_timers);
void nic_watch_stop(struct nic_watch *self);
/* On the thread that started the device. Fails once the device has to be opened anew. */
bool nic_watch_poll(struct nic_watch *self, struct error *error);
