/* The aggregators, as the control core shares them among its feeds. */
#pragma once

#include "control/cores/admission.h"
#include "dataplane/aggregator/aggregator.h"
#include "frontier/placement/placement.h"

#define CORE_SILENCE_MAX_NS (5 * SECOND)

struct cores {
    uint32_t count;
    struct core_handle *handles[CORES_MAX];
    uint32_t sources_at_home[CORES_MAX];
    uint32_t window;    /* of each stream */
    uint32_t last_feed; /* numbers only rise, so that nothing stale is taken for new */
    uint32_t last_session;
    uint64_t drained;   /* the set that is to own nothing; never all of them */
    uint64_t near_port; /* the set on the port's NUMA node; empty if that is unknown */
    struct admission admission;
};

static inline uint64_t cores_enabled(const struct cores *cores)
{
    return core_set_first(cores->count) & ~cores->drained;
}

/* The largest window with which this many streams stay within their share of memory. */
uint32_t cores_window_for(size_t streams);
/* Sends a copy to each core. */
void cores_command(const struct cores *cores, struct command command);
uint64_t cores_total(const struct cores *cores, enum core_counter counter);
/* The set whose heartbeat has stood still for longer than CORE_SILENCE_MAX_NS; empty when all is well. */
uint64_t cores_stalled(const struct cores *cores, int64_t now_ns);
