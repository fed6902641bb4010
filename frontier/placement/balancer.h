/* Decides which ranges to move so that cores are evenly loaded. It takes measurements as arguments. */
#pragma once

#include "frontier/placement/placement.h"

/* How often the balancer is meant to be asked. */
#define BALANCE_ROUND_NS (250 * MILLISECOND)

struct loaded_range {
    uint64_t key;
    uint32_t holder;       /* the caller's, to tell sources apart */
    uint32_t core;         /* that owns it */
    uint64_t usable;       /* a bit for each core that it may go to */
    double weight;         /* in any unit that is the same for all of one core's ranges */
    double load;           /* set by the plan: its share of a core's time */
    uint32_t planned_core; /* set by the plan */
};

struct loaded_ranges {
    struct loaded_range *items;
    size_t count;
};

struct core_loads {
    uint32_t count;
    uint64_t enabled;       /* a bit for each core that counts towards the mean */
    double busy[CORES_MAX]; /* from 0 to 1 */
};

/* All zeros to begin with. */
struct balancer {
    uint8_t rounds_hot[CORES_MAX];
};

/* One round. A core gives ranges only if it is busy, well above the mean, and was so in the last round too,
 * so that a light load is left alone and noise moves nothing. Returns the number of ranges to move. */
size_t balancer_round(struct balancer *self, struct core_loads *cores, struct loaded_ranges *ranges);

/* The plan in which every core above the mean gives. Both move the heaviest ranges that fit, which are the
 * fewest, reorder `ranges`, and leave in `cores` the loads that are expected afterwards. */
size_t balancer_force(struct core_loads *cores, struct loaded_ranges *ranges);
