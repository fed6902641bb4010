/* The aggregators, as the control core shares them among its feeds. */
#pragma once

#include "dataplane/aggregator/aggregator.h"
#include "frontier/placement.h"

struct cores {
    uint32_t count;
    struct core_handle *handles[CORES_MAX];
    uint32_t sources_at_home[CORES_MAX];
    uint32_t window;    /* of each stream */
    uint32_t last_feed; /* numbers only rise, so that nothing stale is taken for new */
    uint32_t last_session;
};

/* The largest window with which this many streams stay within their share of memory. */
uint32_t cores_window_for(size_t streams);
/* Sends a copy to each core. */
void cores_command(const struct cores *cores, struct command command);
uint64_t cores_total(const struct cores *cores, enum core_counter counter);
