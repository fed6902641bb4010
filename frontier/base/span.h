/* Half-open intervals of 64-bit keys, and sets of them.
 * A range's key is its source, its table and the top byte of its rows' hash, in that order. */
#pragma once

#include "frontier/base/memory.h"

#define TABLE_RANGES 256

struct span {
    uint64_t start;
    uint64_t end;
};

static inline struct span span_of(uint64_t start, uint64_t end)
{
    struct span span = {start, end};
    return span;
}

static inline uint64_t range_key(uint32_t source, uint32_t table, unsigned range)
{
    return (uint64_t)source << 40 | (uint64_t)table << 8 | range;
}

static inline struct span source_span(uint32_t source)
{
    return span_of(range_key(source, 0, 0), range_key(source + 1, 0, 0));
}

/* A table without a key is one range. */
static inline struct span table_span(uint32_t source, uint32_t table, bool keyed)
{
    return span_of(range_key(source, table, 0), range_key(source, table, 0) + (keyed ? TABLE_RANGES : 1));
}

/* Sorted, and no two spans touch. All zeros is the empty set. */
struct span_set {
    struct span *items;
    size_t count;
};

void span_set_add(struct span_set *set, struct span span);
void span_set_remove_below(struct span_set *set, uint64_t key);
bool span_set_covers(const struct span_set *set, struct span span);
struct span_set span_set_without(const struct span_set *set, const struct span_set *other);
uint64_t span_set_size(const struct span_set *set);
