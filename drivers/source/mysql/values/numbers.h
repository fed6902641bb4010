/* Numbers as MySQL writes them. Each function returns the end of its text, and may write 16 bytes past it. */
#pragma once

#include "frontier/base/decimal.h"

#define NUMBER_TEXT_MAX 72

static inline uint8_t *put_signed(uint8_t *out, int64_t value)
{
    *out = '-';
    return decimal_put(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The bytes that a DECIMAL is stored in. It has from 1 to 65 digits, and `scale` is not above them. */
size_t stored_decimal_size(unsigned digits, unsigned scale);
/* NULL if the bytes are not a decimal. */
uint8_t *put_stored_decimal(uint8_t *out, const uint8_t *stored, unsigned digits, unsigned scale);

/* With the fewest digits that read back as the same value. The server itself rounds a FLOAT to six. */
uint8_t *put_float(uint8_t *out, float value);
uint8_t *put_double(uint8_t *out, double value);
