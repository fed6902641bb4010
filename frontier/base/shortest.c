/* Raffaello Giulietti's method, Schubfach. It scales the interval of numbers that round to the value by a
 * power of ten, chosen so that the interval holds at least one integer and at most one multiple of ten. */
#include "frontier/base/shortest.h"

#include <math.h>
#include <pthread.h>

#include "frontier/base/decimal.h"

#define POWER_LEAST (-292)
#define POWER_MOST 324
#define LIMBS 20 /* of 64 bits: room for 10^324, and for 128 bits of 10^-292 */
/* Text has an exponent if its point would lie further than these from the first digit, and outside the
 * digits. */
#define POINT_LEAST (-14)
#define POINT_MOST 15

typedef unsigned __int128 uint128;

/* The first 128 bits of each power of ten, rounded up. */
static uint128 powers[POWER_MOST - POWER_LEAST + 1];
static pthread_once_t powers_once = PTHREAD_ONCE_INIT;

/* The number has two limbs of zeros at its low end, unless it is inexact. */
static uint128 leading_bits(const uint64_t *limbs, bool is_inexact)
{
    size_t top = LIMBS - 1;
    while (limbs[top] == 0)
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 third = (uint128)limbs[top - 2] << shift;
    is_inexact |= (uint64_t)third != 0;
    for (size_t index = 0; index < top - 2; index++)
        is_inexact |= limbs[index] != 0;
    return (((uint128)limbs[top] << 64 | limbs[top - 1]) << shift | third >> 64) + is_inexact;
}

static void compute_powers(void)
{
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int power = 0; power <= POWER_MOST; power++) {
        powers[power - POWER_LEAST] = leading_bits(rising, false);
        uint128 carry = 0;
        for (size_t index = 0; index < LIMBS; index++, carry >>= 64)
            rising[index] = (uint64_t)(carry += (uint128)rising[index] * 10);
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = -1; power >= POWER_LEAST; power--) {
        uint128 rest = 0;
        for (size_t index = LIMBS; index-- > 0; rest %= 10)
            falling[index] = (uint64_t)((rest = rest << 64 | falling[index]) / 10);
        powers[power - POWER_LEAST] = leading_bits(falling, true);
    }
}

/* The top 64 bits of the product, made odd if more than the power's own error follows. */
static inline uint64_t scaled(uint128 power, uint64_t factor)
{
    uint128 product = (power >> 64) * factor + ((uint128)(uint64_t)power * factor >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

static inline struct scientific without_zeros(uint64_t digits, int exponent)
{
    for (; digits % 10000 == 0; exponent += 4)
        digits /= 10000;
    for (; digits % 10 == 0; exponent++)
        digits /= 10;
    return (struct scientific){digits, exponent};
}

/* Of an IEEE 754 number. `least_exponent` is that of the last bit of a subnormal one. */
static struct scientific shortest(uint64_t bits, int fraction_bits, int least_exponent)
{
    pthread_once(&powers_once, compute_powers);
    uint64_t fraction = bits & ((UINT64_C(1) << fraction_bits) - 1);
    int biased = (int)(bits >> fraction_bits);
    uint64_t significand = fraction | (uint64_t)(biased > 0) << fraction_bits;
    int binary_exponent = least_exponent + GREATER(biased - 1, 0);
    /* Below a power of two, numbers are twice as dense. */
    bool is_lopsided = fraction == 0 && biased > 1;
    /* The constants are log10(2), log10(4/3) and log2(10), in fixed point. */
    int exponent = (binary_exponent * 1262611 - (is_lopsided ? 524031 : 0)) >> 22;
    int shift = binary_exponent + (-exponent * 1741647 >> 19) + 1;
    uint128 power = powers[-exponent - POWER_LEAST];

    /* In quarters. An even significand also has the ends of its interval. */
    uint64_t least = scaled(power, (4 * significand - 2 + is_lopsided) << shift) + significand % 2;
    uint64_t value = scaled(power, 4 * significand << shift);
    uint64_t most = scaled(power, (4 * significand + 2) << shift) - significand % 2;

    uint64_t tens = value / 40;
    if (tens > 0 && (least <= 40 * tens) != (40 * tens + 40 <= most))
        return without_zeros(tens + (40 * tens + 40 <= most), exponent + 1);
    uint64_t below = value / 4;
    bool goes_up = 4 * below + 4 <= most;
    if ((least <= 4 * below) == goes_up)
        goes_up = value + below % 2 > 4 * below + 2;
    return without_zeros(below + goes_up, exponent);
}

struct scientific shortest_of_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits, 52, -1074);
}

struct scientific shortest_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits, 23, -149);
}

static uint8_t *put_zeros(uint8_t *out, int count)
{
    return (uint8_t *)memset(out, '0', (size_t)count) + count;
}

static uint8_t *put_scientific(uint8_t *out, struct scientific number)
{
    uint8_t digits[32];
    int length = (int)(decimal_put(digits, number.digits) - digits);
    int point = length + number.exponent;
    bool has_exponent = point < POINT_LEAST || (point > POINT_MOST && point >= length);
    int whole = has_exponent ? 1 : CLAMPED(point, 0, length);
    out = mempcpy(out, digits, (size_t)whole);
    if (!has_exponent)
        out = put_zeros(out, point <= 0 ? 1 : point - whole);
    if (whole < length) {
        *out++ = '.';
        out = mempcpy(put_zeros(out, whole == 0 ? -point : 0), digits + whole, (size_t)(length - whole));
    }
    *out = 'e';
    return has_exponent ? decimal_put_signed(out + 1, point - 1) : out;
}

static uint8_t *put_real(uint8_t *out, double value, bool is_single)
{
    if (isnan(value))
        return mempcpy(out, "NaN", 3);
    *out = '-';
    out += signbit(value) != 0;
    if (isinf(value))
        return mempcpy(out, "Infinity", 8);
    if (value == 0)
        return put_zeros(out, 1);
    return put_scientific(out, is_single ? shortest_of_float((float)fabs(value))
                                         : shortest_of_double(fabs(value)));
}

uint8_t *shortest_put_float(uint8_t *out, float value)
{
    return put_real(out, value, true);
}

uint8_t *shortest_put_double(uint8_t *out, double value)
{
    return put_real(out, value, false);
}
