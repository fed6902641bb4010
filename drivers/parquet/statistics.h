/* Finds and merges the bounds of a leaf's values. */
#pragma once

#include "drivers/parquet/leaf.h"

/* A longer string or binary value is shortened to be a bound. */
#define PARQUET_BOUND_MAX 64

struct parquet_bound {
    bool is_known;
    bool is_exact; /* else it is only at or beyond every value */
    uint8_t length;
    uint8_t bytes[PARQUET_BOUND_MAX]; /* a value */
};

/* A leaf with only nulls has no bounds, nor has one with a NaN. */
struct parquet_statistics {
    uint64_t values; /* with the nulls */
    uint64_t nulls;
    uint64_t size; /* as stored */
    struct parquet_bound least;
    struct parquet_bound greatest;
};

static inline struct slice parquet_bound_value(const struct parquet_bound *bound)
{
    return slice_of(bound->is_known ? bound->bytes : NULL, bound->length);
}

/* Of `count` PLAIN values, at least one, which need BYTES_PADDING after them. */
struct parquet_statistics statistics_of(const struct leaf *leaf, const uint8_t *plain, size_t count);
void statistics_merge(const struct parquet_field *leaf, struct parquet_statistics *sum,
                      const struct parquet_statistics *part);
