#include "frontier/placement/balancer.h"

#define LIGHT_LOAD 0.5
#define SATURATED_LOAD 0.9
/* A saturated core is holding someone up, so less of an excess is enough. */
#define EXCESS_WHEN_SATURATED 1.05
#define EXCESS_OTHERWISE 1.25
#define GOAL_OVER_MEAN 1.01
#define WORTHWHILE_GAIN 0.05
#define ROUNDS_BEFORE_MOVING 2

static double mean_load(const struct core_loads *cores)
{
    double total = 0;
    for (uint32_t core = 0; core < cores->count; core++)
        total += cores->busy[core];
    return total / GREATER(__builtin_popcountll(cores->enabled), 1);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct loaded_range *left = a;
    const struct loaded_range *right = b;
    if (left->load != right->load)
        return left->load < right->load ? 1 : -1;
    if (left->holder != right->holder)
        return left->holder > right->holder ? 1 : -1;
    return (left->key > right->key) - (left->key < right->key);
}

/* A core's measured time is shared out among its ranges, so that rows that cost more count for more. */
static void weigh(const struct core_loads *cores, struct loaded_ranges *ranges)
{
    double weights[CORES_MAX] = {0};
    VECTOR_EACH (range, *ranges)
        weights[range->core] += range->weight;
    VECTOR_EACH (range, *ranges) {
        range->load = range->weight > 0 ? cores->busy[range->core] * range->weight / weights[range->core] : 0;
        range->planned_core = range->core;
    }
    VECTOR_SORT(*ranges, heaviest_first);
}

static uint32_t coolest_for(const struct core_loads *cores, const struct loaded_range *range)
{
    uint32_t coolest = range->core;
    for (uint32_t core = 0; core < cores->count; core++)
        if (core_set_has(range->usable, core) && cores->busy[core] < cores->busy[coolest])
            coolest = core;
    return coolest;
}

/* First only what keeps the taker within the goal. Where ranges are too coarse or too confined for that,
 * then whatever leaves the taker clearly below where the giver was. */
static size_t give(struct core_loads *cores, struct loaded_ranges *ranges, uint64_t givers, bool within_goal)
{
    double goal = mean_load(cores) * GOAL_OVER_MEAN;
    size_t moved = 0;
    VECTOR_EACH (range, *ranges) {
        double *from = &cores->busy[range->core];
        if (!core_set_has(givers, range->core) || range->planned_core != range->core || range->load <= 0 ||
            *from <= goal)
            continue;
        uint32_t taker = coolest_for(cores, range);
        if (cores->busy[taker] + range->load > (within_goal ? goal : *from * (1 - WORTHWHILE_GAIN)))
            continue;
        *from -= range->load;
        cores->busy[taker] += range->load;
        range->planned_core = taker;
        moved++;
    }
    return moved;
}

static size_t plan(struct core_loads *cores, struct loaded_ranges *ranges, uint64_t givers)
{
    weigh(cores, ranges);
    size_t moved = give(cores, ranges, givers, true);
    return moved + give(cores, ranges, givers, false);
}

size_t balancer_force(struct core_loads *cores, struct loaded_ranges *ranges)
{
    return plan(cores, ranges, UINT64_MAX);
}

size_t balancer_round(struct balancer *self, struct core_loads *cores, struct loaded_ranges *ranges)
{
    double mean = mean_load(cores);
    uint64_t givers = 0;
    for (uint32_t core = 0; core < cores->count; core++) {
        double busy = cores->busy[core];
        bool is_hot = busy >= LIGHT_LOAD &&
                      busy > mean * (busy >= SATURATED_LOAD ? EXCESS_WHEN_SATURATED : EXCESS_OTHERWISE);
        self->rounds_hot[core] = is_hot ? LESSER(self->rounds_hot[core] + 1, ROUNDS_BEFORE_MOVING) : 0;
        givers |= (uint64_t)(self->rounds_hot[core] == ROUNDS_BEFORE_MOVING) << core;
    }
    size_t moved = givers != 0 ? plan(cores, ranges, givers) : 0;
    if (moved > 0)
        *self = (struct balancer){0};
    return moved;
}
