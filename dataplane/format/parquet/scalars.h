/* Values of a fixed width, and intervals, from and to the text that sources give. */
#pragma once

#include "drivers/parquet/value.h"

#define FIXED_WIDTH_MAX 16

/* From best to worst. After the last two, the text must be kept beside the value. */
enum fit {
    FIT_EXACT,
    FIT_STAND_IN,
    FIT_NONE, /* null stands in */
};

struct interval {
    int64_t months;
    int64_t days;
    int64_t microseconds;
};

/* Needs FIXED_WIDTH_MAX bytes at `out`, and BYTES_PADDING after the text. */
enum fit scalar_parse(const struct parquet_field *field, struct slice text, uint8_t *out);
bool interval_parse(struct slice text, struct interval *interval);

void scalar_print(const struct parquet_field *field, struct slice value, struct buffer *text);
void interval_print(struct interval interval, struct buffer *text);

/* The value of a hexadecimal digit, or more than 15. */
static inline unsigned hex_digit(uint8_t byte)
{
    unsigned letter = (byte | 0x20U) - 'a';
    return byte >= '0' && byte <= '9' ? byte - (unsigned)'0' : letter < 6 ? letter + 10 : 16;
}
