/* Reads the log's integers and strings. A read past the end sets `failed` and gives zeros and empty slices,
 * so a caller checks once, at the end. */
#pragma once

#include "frontier/base/bytes.h"

struct cursor {
    struct slice rest;
    bool failed;
};

static inline struct cursor cursor_at(struct slice bytes)
{
    struct cursor cursor = {bytes, false};
    return cursor;
}

/* Of up to 8 bytes. */
static inline uint64_t little_endian(struct slice bytes)
{
    uint64_t value = 0;
    for (size_t index = bytes.length; index-- > 0;)
        value = value << 8 | bytes.data[index];
    return value;
}

static inline uint64_t big_endian(struct slice bytes)
{
    uint64_t value = 0;
    for (size_t index = 0; index < bytes.length; index++)
        value = value << 8 | bytes.data[index];
    return value;
}

static inline struct slice cursor_take(struct cursor *self, uint64_t length)
{
    if (UNLIKELY(length > self->rest.length)) {
        self->failed = true;
        self->rest.length = 0;
        return self->rest;
    }
    struct slice taken = slice_of(self->rest.data, length);
    self->rest = slice_after(self->rest, length);
    return taken;
}

static inline uint64_t cursor_integer(struct cursor *self, size_t size)
{
    return little_endian(cursor_take(self, size));
}

static inline uint8_t cursor_byte(struct cursor *self)
{
    return (uint8_t)cursor_integer(self, 1);
}

/* The protocol's length-encoded integer. */
static inline uint64_t cursor_packed(struct cursor *self)
{
    uint8_t first = cursor_byte(self);
    self->failed |= first == 251 || first == 255;
    return first < 252 ? first : cursor_integer(self, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static inline struct slice cursor_packed_text(struct cursor *self)
{
    return cursor_take(self, cursor_packed(self));
}

static inline bool cursor_has_more(const struct cursor *self)
{
    return self->rest.length > 0 && !self->failed;
}

static inline bool bit_is_set(const uint8_t *bits, size_t index)
{
    return (bits[index / 8] >> index % 8 & 1) != 0;
}
