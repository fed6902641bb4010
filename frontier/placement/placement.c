#include "frontier/placement/placement.h"

#include <math.h>

static int by_start(const void *a, const void *b)
{
    uint64_t left = ((const struct placed_span *)a)->span.start;
    uint64_t right = ((const struct placed_span *)b)->span.start;
    return (left > right) - (left < right);
}

void placement_normalise(struct placement *placement)
{
    VECTOR_SORT(*placement, by_start);
    size_t kept = 0;
    VECTOR_EACH (next, *placement) {
        struct placed_span *last = kept > 0 ? &placement->items[kept - 1] : NULL;
        if (last != NULL && last->core == next->core && last->span.end == next->span.start)
            last->span.end = next->span.end;
        else
            placement->items[kept++] = *next;
    }
    placement->count = kept;
}

uint32_t placement_home_core(const uint32_t *sources_on_core, uint64_t usable, uint64_t near_port)
{
    uint64_t choices = (usable & near_port) != 0 ? usable & near_port : usable;
    uint32_t home = (uint32_t)__builtin_ctzll(choices);
    for (uint32_t core = home; core < CORES_MAX; core++)
        if (core_set_has(choices, core) && sources_on_core[core] < sources_on_core[home])
            home = core;
    return home;
}

static void give_ranges(struct placement *placement, uint32_t giver, uint32_t taker, uint64_t ranges)
{
    for (size_t index = 0; ranges > 0; index++) {
        struct placed_span whole = placement->items[index];
        if (whole.core != giver)
            continue;
        uint64_t cut = LESSER(whole.span.end, whole.span.start + ranges);
        placement->items[index] = (struct placed_span){{whole.span.start, cut}, taker};
        ranges -= cut - whole.span.start;
        if (cut < whole.span.end)
            *VECTOR_PUSH(*placement) = (struct placed_span){{cut, whole.span.end}, giver};
    }
    placement_normalise(placement);
}

void placement_balance_simple(struct placement *placement, uint64_t usable, double sensitivity)
{
    INVARIANT(usable != 0 && sensitivity >= 0);
    placement_normalise(placement);
    uint64_t ranges[CORES_MAX] = {0};
    uint64_t total = 0;
    VECTOR_EACH (placed, *placement) {
        ranges[placed->core] += placed->span.end - placed->span.start;
        total += placed->span.end - placed->span.start;
    }
    uint64_t target = (uint64_t)ceil((1 + sensitivity) * (double)total / __builtin_popcountll(usable));
    for (;;) {
        uint32_t fullest = (uint32_t)__builtin_ctzll(usable);
        uint32_t emptiest = fullest;
        for (uint32_t core = fullest; core < CORES_MAX; core++) {
            if (!core_set_has(usable, core))
                continue;
            fullest = ranges[core] > ranges[fullest] ? core : fullest;
            emptiest = ranges[core] <= ranges[emptiest] ? core : emptiest;
        }
        if (ranges[fullest] <= target)
            return;
        uint64_t moved = LESSER(ranges[fullest] - target, target - ranges[emptiest]);
        give_ranges(placement, fullest, emptiest, moved);
        ranges[fullest] -= moved;
        ranges[emptiest] += moved;
    }
}

void placement_cover(struct placement *placement, struct span whole, uint32_t core_if_empty)
{
    if (placement->count == 0)
        *VECTOR_PUSH(*placement) = (struct placed_span){whole, core_if_empty};
    placement_normalise(placement);
    placement->items[0].span.start = whole.start;
    for (size_t index = 0; index < placement->count; index++)
        placement->items[index].span.end =
            index + 1 < placement->count ? placement->items[index + 1].span.start : whole.end;
    placement_normalise(placement);
}

void placement_overlay(struct placement *placement, const struct placement *moves)
{
    struct placement result = {0};
    size_t next = 0;
    VECTOR_EACH (old, *placement)
        for (uint64_t key = old->span.start; key < old->span.end;) {
            while (next < moves->count && moves->items[next].span.end <= key)
                next++;
            struct placed_span move =
                next < moves->count ? moves->items[next] : (struct placed_span){{UINT64_MAX, UINT64_MAX}, 0};
            bool is_moved = move.span.start <= key;
            uint64_t end = LESSER(old->span.end, is_moved ? move.span.end : move.span.start);
            *VECTOR_PUSH(result) = (struct placed_span){{key, end}, is_moved ? move.core : old->core};
            key = end;
        }
    VECTOR_FREE(*placement);
    *placement = result;
    placement_normalise(placement);
}

const struct placed_span *placement_find(const struct placement *placement, uint64_t key)
{
    size_t low = 0;
    size_t high = placement->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (placement->items[middle].span.start <= key)
            low = middle;
        else
            high = middle;
    }
    return &placement->items[low];
}
