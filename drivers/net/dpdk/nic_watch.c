#include "drivers/net/dpdk/nic_watch.h"

#include <rte_ethdev.h>
#include <rte_timer.h>

#include "drivers/system/log.h"

static const enum rte_eth_event_type fatal_events[] = {RTE_ETH_EVENT_INTR_RESET, RTE_ETH_EVENT_INTR_RMV,
                                                       RTE_ETH_EVENT_RECOVERY_FAILED};

static int note_event(uint16_t device, enum rte_eth_event_type event, void *watch, void *details)
{
    (void)device;
    (void)details;
    const char *fate = event == RTE_ETH_EVENT_INTR_RMV ? "was removed" : "was reset";
    __atomic_store_n(&((struct nic_watch *)watch)->fate, fate, __ATOMIC_RELAXED);
    return 0;
}

void nic_watch_start(struct nic_watch *self, struct nic_queue *queues, bool runs_timers)
{
    *self = (struct nic_watch){.queues = queues, .runs_timers = runs_timers, .link_is_up = true};
    for (size_t index = 0; index < COUNT_OF(fatal_events); index++)
        rte_eth_dev_callback_register(queues->device, fatal_events[index], note_event, self);
}

void nic_watch_stop(struct nic_watch *self)
{
    for (size_t index = 0; self->queues != NULL && index < COUNT_OF(fatal_events); index++)
        while (rte_eth_dev_callback_unregister(self->queues->device, fatal_events[index], note_event, self) ==
               -EAGAIN)
            rte_pause();
}

static void watch_link(struct nic_watch *self)
{
    struct rte_eth_link link = {0};
    if (rte_eth_link_get_nowait(self->queues->device, &link) != 0 ||
        (link.link_status == RTE_ETH_LINK_UP) == self->link_is_up)
        return;
    self->link_is_up = !self->link_is_up;
    for (unsigned core = 0; core < self->queues->count; core++)
        __atomic_store_n(&self->queues[core].link_is_down, !self->link_is_up, __ATOMIC_RELAXED);
    __atomic_store_n(&self->queues[0].owes_announcement, self->link_is_up, __ATOMIC_RELAXED);
    if (self->link_is_up)
        log_info("the port's link is up");
    else
        log_warning("the port's link is down; no rows arrive until it is back");
}

/* Few devices say which queue was full, so core 0 counts for all. */
static void watch_drops(const struct nic_watch *self)
{
    struct rte_eth_stats stats;
    if (rte_eth_stats_get(self->queues->device, &stats) == 0)
        __atomic_store_n(&self->queues[0].device_drops, stats.imissed + stats.rx_nombuf, __ATOMIC_RELAXED);
}

static void watch_vlan(struct nic_watch *self)
{
    for (unsigned core = 0; !self->has_named_vlan && core < self->queues->count; core++) {
        int vlan = __atomic_load_n(&self->queues[core].other_vlan, __ATOMIC_RELAXED) - 1;
        self->has_named_vlan = vlan >= 0;
        if (vlan > 0)
            log_warning("frames for the port's address come on VLAN %d, and are dropped; if they are the "
                        "relays', set vlan = %d",
                        vlan, vlan);
        else if (vlan == 0)
            log_warning("frames for the port's address come with no VLAN tag, and are dropped; if they are "
                        "the relays', leave `vlan` out");
    }
}

bool nic_watch_poll(struct nic_watch *self, struct error *error)
{
    if (self->runs_timers)
        rte_timer_manage();
    const char *fate = __atomic_load_n(&self->fate, __ATOMIC_RELAXED);
    if (fate != NULL)
        return error_set(error, ERROR_FATAL,
                         "the NIC %s, and receives nothing until it is opened anew; start `serve` again, as "
                         "its service does by itself",
                         fate);
    watch_link(self);
    watch_drops(self);
    watch_vlan(self);
    return true;
}
