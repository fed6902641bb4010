/* Live rebalancing: measures the cores and the ranges of all running feeds, and has their tasks move ranges.
 */
#pragma once

#include "control/feed/feed.h"
#include "frontier/placement/balancer.h"

/* What a row costs besides its bytes, as bytes. */
#define ROW_WEIGHT 100

struct feed_list {
    struct feed **items;
    size_t count;
};

/* All zeros to begin with. */
struct rebalancer {
    struct balancer balancer;
    struct core_loads loads; /* in the last round */
    uint64_t busy_ns[CORES_MAX];
    int64_t measured_ns;
};

struct rebalance_plan {
    struct core_loads expected;
    struct loaded_ranges ranges; /* those that move; a holder is an index into `tasks` */
    VECTOR(struct source_task *) tasks;
};

/* Runs a round if one is due. Feeds with rebalance=off are left as they are. Returns when the next is due. */
int64_t rebalancer_poll(struct rebalancer *self, const struct cores *cores, struct feed_list feeds,
                        int64_t now_ns);

/* The plan that evens the last round's load, however light it was, and whatever the feeds' options. */
void rebalancer_force_plan(const struct rebalancer *self, const struct cores *cores, struct feed_list feeds,
                           struct rebalance_plan *plan);
void rebalance_plan_apply(const struct rebalance_plan *plan, int64_t now_ns);
void rebalance_plan_free(struct rebalance_plan *plan);
