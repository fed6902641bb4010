/* Which core owns which ranges. Pure functions; one key is one range. */
#pragma once

#include "frontier/span.h"

#define CORES_MAX 64
#define BALANCE_SENSITIVITY 0.05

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

/* The `default` strategy keeps a source's ranges together, on the core that is home to the fewest sources. */
uint32_t placement_home_core(const uint32_t *sources_on_core, uint32_t cores);

/* The `balanced_simple` strategy. The fullest core gives ranges, from its first, to the emptiest, until
 * none has more than ceil((1 + sensitivity) x ranges / cores). */
void placement_balance_simple(struct placement *placement, uint32_t cores, double sensitivity);

/* Stretches the spans to cover all of `whole`, so that keys of no table have an owner too. */
void placement_cover(struct placement *placement, struct span whole, uint32_t core_if_empty);

/* The span that holds `key`, in a placement that covers it. */
const struct placed_span *placement_find(const struct placement *placement, uint64_t key);
