/* Varints and packed bits, as Thrift and Parquet's encodings have them. */
#pragma once

#include "frontier/base/bytes.h"

#define VARINT_SIZE_MAX 10

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline bool varint_take(struct slice *rest, uint64_t *value)
{
    *value = 0;
    for (size_t index = 0; index < LESSER(rest->length, VARINT_SIZE_MAX); index++) {
        *value |= (uint64_t)(rest->data[index] & 0x7f) << 7 * index;
        if (rest->data[index] < 0x80) {
            *rest = slice_after(*rest, index + 1);
            return true;
        }
    }
    return false;
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* How many bits the value needs. */
static inline unsigned bit_width(uint64_t value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

/* It writes up to 8 bytes past `out`. */
struct bit_packer {
    uint8_t *out;
    uint64_t pending;
    unsigned bits;
};

/* The value fits the width, which is at most 56. */
static inline void bits_put(struct bit_packer *self, uint64_t value, unsigned width)
{
    self->pending |= value << self->bits;
    self->bits += width;
    store_le64(self->out, self->pending);
    self->out += self->bits / 8;
    self->pending >>= self->bits & 56;
    self->bits &= 7;
}

/* The width is at most 56. It reads 8 bytes from the first bit's on. */
static inline uint64_t bits_get(const uint8_t *packed, size_t first_bit, unsigned width)
{
    return load_le64(packed + first_bit / 8) >> first_bit % 8 & ((UINT64_C(1) << width) - 1);
}
