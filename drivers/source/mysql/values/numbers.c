#include "drivers/source/mysql/values/numbers.h"

#define GROUP_DIGITS 9

static const uint8_t group_sizes[GROUP_DIGITS + 1] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
static const uint32_t group_limits[GROUP_DIGITS + 1] = {1,      10,      100,      1000,      10000,
                                                        100000, 1000000, 10000000, 100000000, 1000000000};

/* Digits are stored in big-endian groups of nine, counted from the point. The first bit is set for a positive
 * number, and a negative one has all its bits flipped. */
struct groups {
    const uint8_t *at;
    uint8_t flip;
    uint8_t first_flip;
    bool failed;
};

static size_t part_size(unsigned digits)
{
    return digits / GROUP_DIGITS * 4 + group_sizes[digits % GROUP_DIGITS];
}

size_t stored_decimal_size(unsigned digits, unsigned scale)
{
    return part_size(digits - scale) + part_size(scale);
}

static inline uint32_t take_group(struct groups *self, unsigned digits)
{
    uint32_t value = 0;
    for (size_t left = group_sizes[digits]; left > 0; left--, self->first_flip = 0)
        value = value << 8 | (uint8_t)(*self->at++ ^ self->flip ^ self->first_flip);
    self->failed |= value >= group_limits[digits];
    return self->failed ? 0 : value;
}

static inline uint8_t *put_group(uint8_t *out, uint32_t value, unsigned digits)
{
    if (digits < GROUP_DIGITS)
        return decimal_put_fixed(out, value, digits);
    *out = (uint8_t)('0' + value / 100000000);
    return decimal_put_fixed(out + 1, value % 100000000, 8);
}

uint8_t *put_stored_decimal(uint8_t *out, const uint8_t *stored, unsigned digits, unsigned scale)
{
    bool is_negative = stored[0] < 0x80;
    struct groups groups = {stored, is_negative ? 0xff : 0, 0x80, false};
    *out = '-';
    out += is_negative;
    uint8_t *start = out;
    for (unsigned left = digits - scale, taken; left > 0; left -= taken) {
        taken = (left - 1) % GROUP_DIGITS + 1;
        uint32_t value = take_group(&groups, taken);
        if (out > start)
            out = put_group(out, value, taken);
        else if (value > 0)
            out = decimal_put(out, value);
    }
    if (out == start)
        *out++ = '0';
    if (scale > 0)
        *out++ = '.';
    for (unsigned left = scale, taken; left > 0; left -= taken) {
        taken = LESSER(left, GROUP_DIGITS);
        out = put_group(out, take_group(&groups, taken), taken);
    }
    return groups.failed ? NULL : out;
}
