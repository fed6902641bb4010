#include "drivers/parquet/statistics.h"

#include <math.h>

#include "drivers/parquet/value.h"

struct extremes {
    struct slice least;
    struct slice greatest;
};

static struct parquet_bound bound_of(struct slice value)
{
    struct parquet_bound bound = {.is_known = true,
                                  .is_exact = value.length <= PARQUET_BOUND_MAX,
                                  .length = (uint8_t)LESSER(value.length, PARQUET_BOUND_MAX)};
    memcpy(bound.bytes, value.data, bound.length);
    return bound;
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static struct parquet_bound lower_bound_of(struct slice value, bool is_text)
{
    struct parquet_bound bound = bound_of(value);
    while (is_text && !bound.is_exact && bound.length > 0 && continues_character(value.data[bound.length]))
        bound.length--;
    return bound;
}

/* A prefix whose last byte is raised, where that leaves it UTF-8. */
static struct parquet_bound upper_bound_of(struct slice value, bool is_text)
{
    struct parquet_bound bound = bound_of(value);
    if (bound.is_exact)
        return bound;
    for (; bound.length > 0; bound.length--) {
        uint8_t *last = &bound.bytes[bound.length - 1];
        if (is_text ? !continues_character(value.data[bound.length]) && *last != 0x7f && *last < 0xbf
                    : *last != 0xff) {
            ++*last;
            return bound;
        }
    }
    return (struct parquet_bound){0};
}

static inline __attribute__((always_inline)) void
bound_integers(const uint8_t *plain, size_t count, size_t width, struct parquet_statistics *statistics)
{
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (const uint8_t *end = plain + count * width; plain < end; plain += width) {
        int64_t value = width == 4 ? (int32_t)load_le32(plain) : (int64_t)load_le64(plain);
        least = LESSER(least, value);
        greatest = GREATER(greatest, value);
    }
    statistics->least = statistics->greatest = (struct parquet_bound){true, true, (uint8_t)width, {0}};
    store_le64(statistics->least.bytes, (uint64_t)least);
    store_le64(statistics->greatest.bytes, (uint64_t)greatest);
}

/* Readers differ on where NaN sorts, and would skip a group that has one. Either zero stands for both. */
static void bound_reals(const uint8_t *plain, size_t count, size_t width,
                        struct parquet_statistics *statistics)
{
    double least = INFINITY;
    double greatest = -INFINITY;
    for (size_t index = 0; index < count; index++) {
        double value = parquet_real_load(plain_take(&plain, width));
        if (isnan(value))
            return;
        least = LESSER(least, value);
        greatest = GREATER(greatest, value);
    }
    statistics->least = statistics->greatest = (struct parquet_bound){true, true, (uint8_t)width, {0}};
    parquet_real_store(least == 0 ? -0.0 : least, width, statistics->least.bytes);
    parquet_real_store(greatest == 0 ? 0.0 : greatest, width, statistics->greatest.bytes);
}

/* A number that settles most comparisons. `sign` is the bit that a signed value's order turns over. */
static inline uint64_t prefix_of(struct slice value, uint64_t sign)
{
    uint64_t bytes = load_be64(value.data) ^ sign;
    return value.length >= 8 ? bytes : bytes & ~(UINT64_MAX >> 8 * value.length);
}

static struct extremes find_extremes(const struct leaf *leaf, const uint8_t *plain, size_t count)
{
    uint64_t sign = (uint64_t)(leaf->field->type == PARQUET_DECIMAL) << 63;
    struct slice first = plain_take(&plain, leaf->width);
    struct extremes found = {first, first};
    uint64_t least = prefix_of(first, sign);
    uint64_t greatest = least;
    for (size_t index = 1; index < count; index++) {
        struct slice value = plain_take(&plain, leaf->width);
        uint64_t prefix = prefix_of(value, sign);
        if (prefix <= least &&
            (prefix < least || parquet_value_compare(leaf->field, value, found.least) < 0)) {
            found.least = value;
            least = prefix;
        }
        if (prefix >= greatest &&
            (prefix > greatest || parquet_value_compare(leaf->field, value, found.greatest) > 0)) {
            found.greatest = value;
            greatest = prefix;
        }
    }
    return found;
}

struct parquet_statistics statistics_of(const struct leaf *leaf, const uint8_t *plain, size_t count)
{
    struct parquet_statistics statistics = {.values = count};
    if (leaf->physical == PHYSICAL_INT32) {
        bound_integers(plain, count, 4, &statistics);
    } else if (leaf->physical == PHYSICAL_INT64) {
        bound_integers(plain, count, 8, &statistics);
    } else if (leaf->physical == PHYSICAL_FLOAT || leaf->physical == PHYSICAL_DOUBLE) {
        bound_reals(plain, count, leaf->width, &statistics);
    } else {
        struct extremes found = find_extremes(leaf, plain, count);
        statistics.least = lower_bound_of(found.least, leaf->field->type == PARQUET_STRING);
        statistics.greatest = upper_bound_of(found.greatest, leaf->field->type == PARQUET_STRING);
    }
    return statistics;
}

/* `direction` is -1 for a least bound, and 1 for a greatest. */
static void widen(const struct parquet_field *leaf, struct parquet_bound *bound,
                  const struct parquet_bound *other, int direction)
{
    if (!bound->is_known)
        return;
    int order = other->is_known
                    ? parquet_value_compare(leaf, parquet_bound_value(other), parquet_bound_value(bound))
                    : direction;
    if (direction < 0 ? order < 0 : order > 0)
        *bound = *other;
}

void statistics_merge(const struct parquet_field *leaf, struct parquet_statistics *sum,
                      const struct parquet_statistics *part)
{
    if (sum->values == sum->nulls) {
        sum->least = part->least;
        sum->greatest = part->greatest;
    } else if (part->values > part->nulls) {
        widen(leaf, &sum->least, &part->least, -1);
        widen(leaf, &sum->greatest, &part->greatest, 1);
    }
    sum->values += part->values;
    sum->nulls += part->nulls;
    sum->size += part->size;
}
