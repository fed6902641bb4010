/* Decimal digits without printf, for paths that run once a row. */
#pragma once

#include "frontier/base/bytes.h"

/* Eight digits of a value below 10^8, leading zeros included, in the order of a little-endian store.
 * Each step halves every lane at once: 8 digits to 4 + 4, to pairs, to single digits. */
static inline uint64_t decimal_eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return (tens | (pairs - tens * 10) << 8) + UINT64_C(0x3030303030303030);
}

/* Exactly `width` digits, from 1 to 8. Like decimal_put, it may write up to 8 bytes past what it returns. */
static inline uint8_t *decimal_put_fixed(uint8_t *out, uint32_t value, unsigned width)
{
    store_le64(out, decimal_eight_digits(value) >> (64 - 8 * width));
    return out + width;
}

static inline uint8_t *decimal_put_small(uint8_t *out, uint32_t value)
{
    uint64_t digits = decimal_eight_digits(value);
    unsigned zeros =
        (unsigned)__builtin_ctzll((digits & UINT64_C(0x0f0f0f0f0f0f0f0f)) | UINT64_C(1) << 56) / 8;
    store_le64(out, digits >> 8 * zeros);
    return out + 8 - zeros;
}

static inline uint8_t *decimal_put(uint8_t *out, uint64_t value)
{
    const uint64_t eight = 100000000;
    if (LIKELY(value < eight))
        return decimal_put_small(out, (uint32_t)value);
    if (value < eight * eight) {
        out = decimal_put_small(out, (uint32_t)(value / eight));
    } else {
        out = decimal_put_small(out, (uint32_t)(value / eight / eight));
        out = decimal_put_fixed(out, (uint32_t)(value / eight % eight), 8);
    }
    return decimal_put_fixed(out, (uint32_t)(value % eight), 8);
}

static inline uint8_t *decimal_put_signed(uint8_t *out, int64_t value)
{
    *out = '-';
    return decimal_put(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}
