#include "frontier/base/span.h"

/* The index of the first span that ends at or after `key`. */
static size_t first_reaching(const struct span_set *set, uint64_t key)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle].end < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void span_set_add(struct span_set *set, struct span span)
{
    if (span.start >= span.end)
        return;
    size_t index = first_reaching(set, span.start);
    if (index >= set->count || set->items[index].start > span.end) {
        (void)VECTOR_PUSH(*set);
        memmove(&set->items[index + 1], &set->items[index], (set->count - index - 1) * sizeof span);
        set->items[index] = span;
        return;
    }
    struct span *merged = &set->items[index];
    *merged = span_of(LESSER(merged->start, span.start), GREATER(merged->end, span.end));
    while (index + 1 < set->count && merged[1].start <= merged->end) {
        merged->end = GREATER(merged->end, merged[1].end);
        VECTOR_REMOVE(*set, index + 1);
    }
}

void span_set_remove_below(struct span_set *set, uint64_t key)
{
    while (set->count > 0 && set->items[0].end <= key)
        VECTOR_REMOVE(*set, 0);
    if (set->count > 0)
        set->items[0].start = GREATER(set->items[0].start, key);
}

bool span_set_covers(const struct span_set *set, struct span span)
{
    size_t index = first_reaching(set, span.end);
    return index < set->count && set->items[index].start <= span.start;
}

struct span_set span_set_without(const struct span_set *set, const struct span_set *other)
{
    struct span_set rest = {0};
    VECTOR_EACH (span, *set) {
        uint64_t start = span->start;
        for (size_t index = first_reaching(other, start);
             index < other->count && other->items[index].start < span->end; index++) {
            span_set_add(&rest, span_of(start, other->items[index].start));
            start = other->items[index].end;
        }
        span_set_add(&rest, span_of(start, span->end));
    }
    return rest;
}

uint64_t span_set_size(const struct span_set *set)
{
    uint64_t size = 0;
    VECTOR_EACH (span, *set)
        size += span->end - span->start;
    return size;
}
