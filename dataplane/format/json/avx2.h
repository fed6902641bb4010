/* For routines that are compiled for AVX2, and called only once text_avx2 has found it. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2_INLINE static inline __attribute__((always_inline)) AVX2
#define WIDTH ((ptrdiff_t)32)

/* Each byte in every lane, filled by text_avx2. GCC would build such a constant anew at each use, in three
 * instructions; one in memory is an operand. */
extern __attribute__((visibility("hidden"))) __m256i repeated_bytes[UINT8_MAX + 1];

AVX2_INLINE __m256i repeated(uint8_t byte)
{
    return repeated_bytes[byte];
}

AVX2_INLINE __m256i copy_block(uint8_t *out, const uint8_t *text)
{
    __m256i block = _mm256_loadu_si256((const __m256i *)text);
    _mm256_storeu_si256((__m256i *)out, block);
    return block;
}

AVX2_INLINE __m256i either_byte(__m256i block, uint8_t one, uint8_t other)
{
    return _mm256_or_si256(_mm256_cmpeq_epi8(block, repeated(one)),
                           _mm256_cmpeq_epi8(block, repeated(other)));
}
