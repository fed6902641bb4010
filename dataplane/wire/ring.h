/* A window of a byte stream in a circular buffer, addressed by stream offset. */
#pragma once

#include "frontier/base/bytes.h"

struct ring {
    uint8_t *data;
    size_t size; /* a power of two */
};

static inline struct ring ring_create(size_t size)
{
    struct ring ring = {(uint8_t *)memory_resize(NULL, size + BYTES_PADDING), size};
    return ring;
}

static inline uint8_t *ring_at(const struct ring *ring, uint64_t offset)
{
    return ring->data + (offset & (ring->size - 1));
}

/* How many bytes follow `offset` before the buffer wraps. */
static inline size_t ring_run(const struct ring *ring, uint64_t offset)
{
    return ring->size - (offset & (ring->size - 1));
}

static inline void ring_write(const struct ring *ring, uint64_t offset, struct slice bytes)
{
    size_t first = LESSER(bytes.length, ring_run(ring, offset));
    memcpy(ring_at(ring, offset), bytes.data, first);
    memcpy(ring->data, bytes.data + first, bytes.length - first);
}

static inline void ring_read(const struct ring *ring, uint64_t offset, uint8_t *out, size_t length)
{
    size_t first = LESSER(length, ring_run(ring, offset));
    memcpy(out, ring_at(ring, offset), first);
    memcpy(out + first, ring->data, length - first);
}
