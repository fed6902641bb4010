/* How a schema's leaves are stored. */
#pragma once

#include "drivers/parquet/schema.h"

/* Parquet's numbers. */
enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_FLOAT = 4,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTES,
    PHYSICAL_FIXED,
};

struct leaf {
    const struct parquet_field *field;
    enum physical_type physical;
    uint8_t width;      /* 0 if it varies */
    uint8_t definition; /* the level of a value that is not null */
    bool is_repeated;
    const char *path[2 * PARQUET_DEPTH_MAX];
    uint8_t path_length;
};

struct leaves {
    struct leaf *items;
    size_t count;
};

enum physical_type physical_type_of(const struct parquet_field *leaf);
/* The name of the repeated group between a list or a map and its children; else NULL. */
const char *repeated_group_of(const struct parquet_field *field);
/* Appends those of a top-level field, which must outlive them. */
void leaves_add(struct leaves *leaves, const struct parquet_field *field);
/* To be freed with VECTOR_FREE. */
struct leaves leaves_of(const struct parquet_field *schema);

static inline bool leaf_is_integer(const struct leaf *leaf)
{
    return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
}

/* Takes a value off well-formed PLAIN bytes. A boolean has a byte here, not a bit. */
static inline struct slice plain_take(const uint8_t **at, size_t width)
{
    struct slice value = width > 0 ? slice_of(*at, width) : slice_of(*at + 4, load_le32(*at));
    *at = value.data + value.length;
    return value;
}

/* Needs room for the value and 4 bytes. */
static inline uint8_t *plain_put(uint8_t *out, struct slice value, size_t width)
{
    if (width > 0)
        return (uint8_t *)memcpy(out, value.data, width) + width;
    store_le32(out, (uint32_t)value.length);
    return (uint8_t *)memcpy(out + 4, value.data, value.length) + value.length;
}
