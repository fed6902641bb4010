/* Which core owns which ranges. Pure functions; one key is one range. */
#pragma once

#include "frontier/base/span.h"
#include "frontier/base/timestamp.h"

#define CORES_MAX 64
/* A set of cores is a bit for each. */
static inline bool core_set_has(uint64_t set, uint32_t core)
{
    return (set >> core & 1) != 0;
}

static inline uint64_t core_set_first(uint32_t count)
{
    return count == CORES_MAX ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

enum distribution_strategy {
    DISTRIBUTION_DEFAULT,
    DISTRIBUTION_BALANCED_SIMPLE,
};

struct placed_span {
    struct span span;
    uint32_t core;
};

/* Disjoint spans. The functions here leave them sorted, with touching spans of one core merged. */
struct placement {
    struct placed_span *items;
    size_t count;
};

void placement_normalise(struct placement *placement);

/* The `default` strategy keeps a source's ranges together: on the usable core that is home to the fewest
 * sources, and among those near the port if any of them is usable. */
uint32_t placement_home_core(const uint32_t *sources_on_core, uint64_t usable, uint64_t near_port);

/* The `balanced_simple` strategy. The fullest core gives ranges, from its first, to the emptiest, until
 * none has more than ceil((1 + sensitivity) x ranges / cores). The spans must be on usable cores. */
void placement_balance_simple(struct placement *placement, uint64_t usable, double sensitivity);

/* Stretches the spans to cover all of `whole`, so that keys of no table have an owner too. */
void placement_cover(struct placement *placement, struct span whole, uint32_t core_if_empty);

/* Gives the spans of `moves`, which are sorted, to their cores, in a placement that covers them. */
void placement_overlay(struct placement *placement, const struct placement *moves);

/* The span that holds `key`, in a placement that covers it. */
const struct placed_span *placement_find(const struct placement *placement, uint64_t key);
