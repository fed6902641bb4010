/* A value of any field is a slice, so it can be copied, hashed and compared for equality as bytes.
 *
 * Null has no data; an empty value has. schema.h gives the form of each leaf. A nested value is a row of
 * items: a list's elements, a struct's children, or a map's keys and values by turns. Each item is a 32-bit
 * length, or all ones for null, and then its value. */
#pragma once

#include "drivers/parquet/schema.h"

#define PARQUET_NULL slice_of(NULL, 0)
#define PARQUET_NULL_LENGTH UINT32_MAX

static inline bool parquet_is_null(struct slice value)
{
    return value.data == NULL;
}

/* Of what a buffer holds. It is not null, even if the buffer has never been used. */
static inline struct slice parquet_value_in(const struct buffer *buffer)
{
    return buffer->length > 0 ? buffer_slice(buffer) : slice_of("", 0);
}

/* Takes the first item off a well-formed nested value. False at its end, or if it is null. */
static inline bool parquet_item_take(struct slice *items, struct slice *item)
{
    if (items->length == 0)
        return false;
    uint32_t length = load_le32(items->data);
    *item = length == PARQUET_NULL_LENGTH ? PARQUET_NULL : slice_of(items->data + 4, length);
    *items = slice_after(*items, 4 + item->length);
    return true;
}

/* Items also serve to keep a whole row in one piece, or to digest several values. */
void parquet_item_append(struct buffer *items, struct slice item);
/* For an item that is built in place: `close` takes what `open` gave. */
size_t parquet_item_open(struct buffer *items);
void parquet_item_close(struct buffer *items, size_t opened);
/* Null if the map is null or lacks the key. */
struct slice parquet_map_find(struct slice map, struct slice key);

/* Parquet's order of two values of a leaf, neither of them null or NaN. */
int parquet_value_compare(const struct parquet_field *leaf, struct slice a, struct slice b);

/* These take a value of 4 bytes or of 8. */
int64_t parquet_integer_load(struct slice value);
double parquet_real_load(struct slice value);
void parquet_real_store(double real, size_t width, uint8_t *out);

__int128 parquet_decimal_load(const struct parquet_field *leaf, struct slice value);
/* Writes parquet_field_width bytes. */
void parquet_decimal_store(const struct parquet_field *leaf, __int128 unscaled, uint8_t *out);

/* Whether the types are the same but for int to long, float to double, or more decimal precision. */
bool parquet_field_widens(const struct parquet_field *from, const struct parquet_field *to);
/* The value as one of such a wider type. It may point into `scratch`, which is emptied first. */
struct slice parquet_value_widen(const struct parquet_field *from, const struct parquet_field *to,
                                 struct slice value, struct buffer *scratch);
