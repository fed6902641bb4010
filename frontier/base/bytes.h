/* Borrowed bytes, growable bytes, and integers at any alignment. */
#pragma once

#include <endian.h>

#include "frontier/base/memory.h"

/* Vector code may read and write this far past the end of what it was given. */
#define BYTES_PADDING 64

struct slice {
    const uint8_t *data;
    size_t length;
};

/* All zeros is an empty buffer. BYTES_PADDING bytes follow its capacity. */
struct buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
};

/* Makes room for `extra` more bytes and returns where they go. The length does not change. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_assign(struct buffer *buffer, struct slice bytes);
void buffer_drop_front(struct buffer *buffer, size_t length);
/* The contents as a C string, valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

uint64_t bytes_hash(const void *data, size_t length, uint64_t seed);
/* The same hash of bytes that come in pieces. */
struct hasher *hasher_start(uint64_t seed);
void hasher_add(struct hasher *hasher, struct slice bytes);
/* Frees it. */
uint64_t hasher_finish(struct hasher *hasher);

static inline struct slice slice_of(const void *data, size_t length)
{
    struct slice slice = {(const uint8_t *)data, length};
    return slice;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer->data, buffer->length);
}

static inline struct slice slice_after(struct slice slice, size_t skipped)
{
    return slice_of(slice.data + skipped, slice.length - skipped);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Defines load_le32, store_be16 and their like. */
#define DEFINE_INTEGER_ACCESS(order, bits)                                 \
    static inline uint##bits##_t load_##order##bits(const void *at)        \
    {                                                                      \
        uint##bits##_t value;                                              \
        memcpy(&value, at, sizeof value);                                  \
        return order##bits##toh(value);                                    \
    }                                                                      \
    static inline void store_##order##bits(void *at, uint##bits##_t value) \
    {                                                                      \
        value = hto##order##bits(value);                                   \
        memcpy(at, &value, sizeof value);                                  \
    }
DEFINE_INTEGER_ACCESS(le, 16)
DEFINE_INTEGER_ACCESS(le, 32)
DEFINE_INTEGER_ACCESS(le, 64)
DEFINE_INTEGER_ACCESS(be, 16)
DEFINE_INTEGER_ACCESS(be, 32)
DEFINE_INTEGER_ACCESS(be, 64)
