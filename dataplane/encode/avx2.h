/* For routines that are compiled for AVX2, and called only once text_avx2 has found it. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2_INLINE static inline __attribute__((always_inline)) AVX2
#define WIDTH ((ptrdiff_t)32)

AVX2_INLINE __m256i copy_block(uint8_t *out, const uint8_t *text)
{
    __m256i block = _mm256_loadu_si256((const __m256i *)text);
    _mm256_storeu_si256((__m256i *)out, block);
    return block;
}

AVX2_INLINE __m256i either_byte(__m256i block, char one, char other)
{
    return _mm256_or_si256(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(one)),
                           _mm256_cmpeq_epi8(block, _mm256_set1_epi8(other)));
}
