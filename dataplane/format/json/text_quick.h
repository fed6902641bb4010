/* The commonest values need only be copied: short numbers without a sign, and short texts of plain ASCII.
 * These copy one and say whether it was such, with no call and no loop. They use SSE2, which every x86-64
 * has, so they can be inlined anywhere. Whatever they turn down goes to the text routines. */
#pragma once

#include "frontier/base/bytes.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)
#include <emmintrin.h>

#define QUICK_WIDTH ((size_t)16)

ALWAYS_INLINE __m128i quick_copy(uint8_t *out, const uint8_t *text, size_t offset)
{
    __m128i block = _mm_loadu_si128((const __m128i *)(text + offset));
    _mm_storeu_si128((__m128i *)(out + offset), block);
    return block;
}

/* `others` has a bit for each of the first QUICK_WIDTH bytes that is no digit. */
ALWAYS_INLINE bool is_quick_number(struct slice value, unsigned others)
{
    size_t leading_digits = (size_t)__builtin_ctz(others | 1U << QUICK_WIDTH);
    if (LIKELY(value.length - 1 < leading_digits))
        return value.data[0] != '0' || value.length == 1;
    size_t end_of_fraction = (size_t)__builtin_ctz((others & (others - 1)) | 1U << QUICK_WIDTH);
    return leading_digits > 0 && leading_digits + 1 < value.length && value.length <= end_of_fraction &&
           value.data[leading_digits] == '.' && (value.data[0] != '0' || leading_digits == 1);
}

ALWAYS_INLINE bool quick_copy_number(uint8_t *out, struct slice value)
{
    __m128i block = quick_copy(out, value.data, 0);
    return is_quick_number(
        value, (unsigned)_mm_movemask_epi8(_mm_or_si128(_mm_cmplt_epi8(block, _mm_set1_epi8('0')),
                                                        _mm_cmpgt_epi8(block, _mm_set1_epi8('9')))));
}

/* A bit for each byte that is a control, a quote, a backslash, or not ASCII. */
ALWAYS_INLINE uint64_t quick_copy_block(uint8_t *out, const uint8_t *text, size_t offset)
{
    __m128i block = quick_copy(out, text, offset);
    /* Flipping bit 1 swaps the quote with the space, and keeps the controls below both. */
    __m128i low = _mm_cmpgt_epi8(_mm_set1_epi8(' ' + 1), _mm_xor_si128(block, _mm_set1_epi8(2)));
    return (uint64_t)_mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(block, _mm_set1_epi8('\\'))))
           << offset;
}

ALWAYS_INLINE bool quick_copy_plain(uint8_t *out, struct slice value)
{
    uint64_t special = quick_copy_block(out, value.data, 0) | quick_copy_block(out, value.data, QUICK_WIDTH) |
                       quick_copy_block(out, value.data, 2 * QUICK_WIDTH);
    return value.length <= (size_t)__builtin_ctzll(special | UINT64_C(1) << 3 * QUICK_WIDTH);
}
#else
ALWAYS_INLINE bool quick_copy_number(uint8_t *out, struct slice value)
{
    (void)out, (void)value;
    return false;
}

ALWAYS_INLINE bool quick_copy_plain(uint8_t *out, struct slice value)
{
    (void)out, (void)value;
    return false;
}
#endif
