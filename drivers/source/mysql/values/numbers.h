/* Numbers as text. DECIMAL has a form of its own; the other types are stored as the processor has them. */
#pragma once

#include "frontier/base/decimal.h"
#include "frontier/base/shortest.h"

#define NUMBER_TEXT_MAX 72 /* not counting a buffer's padding */

/* The bytes that a DECIMAL is stored in. It has from 1 to 65 digits, and `scale` is not above them. */
size_t stored_decimal_size(unsigned digits, unsigned scale);
/* NULL if the bytes are not a decimal. */
uint8_t *put_stored_decimal(uint8_t *out, const uint8_t *stored, unsigned digits, unsigned scale);
