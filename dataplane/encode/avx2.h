/* For routines that are compiled for AVX2, and called only once text_avx2 has found it. */
#pragma once

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2_INLINE static inline __attribute__((always_inline)) AVX2
#define WIDTH 32

AVX2_INLINE __m256i either_byte(__m256i block, char one, char other)
{
    return _mm256_or_si256(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(one)),
                           _mm256_cmpeq_epi8(block, _mm256_set1_epi8(other)));
}
