#include "dataplane/format/json/text.h"

#if defined(__x86_64__)
#include <pthread.h>

#include "dataplane/format/json/avx2.h"

#define GROUP 8 /* bytes, which take at most one 16-byte shuffle once they are escaped */

__m256i repeated_bytes[UINT8_MAX + 1];
/* For each set of a group's bytes, the shuffle that puts the byte at index GROUP before each of them. */
static uint8_t spreads[1 << GROUP][2 * GROUP];

AVX2_INLINE uint32_t bytes_equal(__m256i block, uint8_t byte)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(block, repeated(byte)));
}

/* Bytes compare as signed, so that 0x80 and above are less than all ASCII. */
AVX2_INLINE uint32_t bytes_less(__m256i block, uint8_t byte)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(repeated(byte), block));
}

AVX2_INLINE uint32_t first_bits(size_t count)
{
    return _bzhi_u32(UINT32_MAX, (unsigned)LESSER(count, WIDTH));
}

/* How many of the block's first `count` bytes are whole characters of valid UTF-8; 0 if any is invalid.
 * With a bit for each byte, the continuation bytes must be exactly those that the lead bytes announce. */
AVX2 static unsigned valid_utf8_prefix(__m256i block, unsigned count)
{
    uint32_t inside = first_bits(count);
    uint32_t high = (uint32_t)_mm256_movemask_epi8(block) & inside;
    uint32_t continuations = bytes_less(block, 0xc0) & inside;
    uint64_t leads = high & ~continuations;
    uint64_t leads_of_three = high & ~bytes_less(block, 0xe0);
    uint64_t leads_of_four = high & ~bytes_less(block, 0xf0);
    uint64_t announced = leads << 1 | leads_of_three << 2 | leads_of_four << 3;
    uint32_t below_90 = bytes_less(block, 0x90);
    uint32_t below_a0 = bytes_less(block, 0xa0);
    uint32_t bad_leads = (uint32_t)leads & (bytes_less(block, 0xc2) | ~bytes_less(block, 0xf5));
    uint32_t bad_seconds =
        (bytes_equal(block, 0xe0) << 1 & below_a0) | (bytes_equal(block, 0xed) << 1 & ~below_a0) |
        (bytes_equal(block, 0xf0) << 1 & below_90) | (bytes_equal(block, 0xf4) << 1 & ~below_90);
    if (((announced & inside) != continuations) || bad_leads != 0 || (bad_seconds & inside) != 0)
        return 0;
    return announced >> count == 0 ? count : 63 - (unsigned)__builtin_clzll(leads);
}

/* For each byte that has a two-byte escape, the second of them; for the others 0. */
AVX2_INLINE __m256i escape_letters(__m256i block)
{
    __m128i of_controls = _mm_setr_epi8(0, 0, 0, 0, 0, 0, 0, 0, 'b', 't', 'n', 0, 'f', 'r', 0, 0);
    /* The sum sets the top bit of all from 16 on, and the shuffle gives 0 for those. */
    __m256i indexes = _mm256_adds_epu8(block, repeated(0x70));
    return _mm256_or_si256(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(of_controls), indexes),
                           _mm256_and_si256(block, either_byte(block, '"', '\\')));
}

AVX2_INLINE uint8_t *put_group(uint8_t *out, __m128i group_and_backslashes, uint8_t escaped)
{
    __m128i spread = _mm_loadu_si128((const __m128i *)spreads[escaped]);
    _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(group_and_backslashes, spread));
    return out + GROUP + __builtin_popcount(escaped);
}

/* Writes the block with a backslash before each of the `escaped` bytes. */
AVX2_INLINE void put_with_backslashes(uint8_t *out, __m256i block, uint32_t escaped)
{
    __m256i even = _mm256_unpacklo_epi64(block, repeated('\\'));
    __m256i odd = _mm256_unpackhi_epi64(block, repeated('\\'));
    out = put_group(out, _mm256_castsi256_si128(even), (uint8_t)escaped);
    out = put_group(out, _mm256_castsi256_si128(odd), (uint8_t)(escaped >> GROUP));
    out = put_group(out, _mm256_extracti128_si256(even, 1), (uint8_t)(escaped >> 2 * GROUP));
    put_group(out, _mm256_extracti128_si256(odd, 1), (uint8_t)(escaped >> 3 * GROUP));
}

/* Lowers `*count` to the first character that needs the scalar form. Returns the backslashes that it added.
 */
AVX2_INLINE unsigned rewrite_block(uint8_t *out, __m256i block, unsigned *count, bool escaping)
{
    uint32_t high = (uint32_t)_mm256_movemask_epi8(block);
    if (UNLIKELY((high & first_bits(*count)) != 0))
        *count = GREATER(valid_utf8_prefix(block, *count), _tzcnt_u32(high));
    if (!escaping) {
        __m256i one_line = _mm256_blendv_epi8(block, repeated(' '), either_byte(block, '\n', '\r'));
        _mm256_storeu_si256((__m256i *)out, one_line);
        return 0;
    }
    __m256i letters = escape_letters(block);
    __m256i is_plain = _mm256_cmpeq_epi8(letters, _mm256_setzero_si256());
    uint32_t escaped = ~(uint32_t)_mm256_movemask_epi8(is_plain);
    uint32_t other_controls = bytes_less(block, ' ') & ~high & ~escaped & first_bits(*count);
    if (UNLIKELY(other_controls != 0))
        *count = _tzcnt_u32(other_controls);
    escaped &= first_bits(*count);
    put_with_backslashes(out, _mm256_blendv_epi8(letters, block, is_plain), escaped);
    return (unsigned)__builtin_popcount(escaped);
}

/* Returns a bit for each byte that may need more than the copy. */
AVX2_INLINE uint32_t copy_and_check(uint8_t *out, const uint8_t *text, bool escaping)
{
    __m256i block = copy_block(out, text);
    return bytes_less(block, ' ') |
           (escaping ? (uint32_t)_mm256_movemask_epi8(either_byte(block, '"', '\\')) : 0);
}

AVX2_INLINE uint8_t *copy_text(uint8_t *out, const uint8_t *text, size_t length, bool escaping)
{
    const uint8_t *end = text + length;
    while (end - text >= 2 * WIDTH &&
           (copy_and_check(out, text, escaping) | copy_and_check(out + WIDTH, text + WIDTH, escaping)) == 0) {
        text += 2 * WIDTH;
        out += 2 * WIDTH;
    }
    while (text < end) {
        unsigned count = (unsigned)LESSER(end - text, WIDTH);
        uint32_t special = copy_and_check(out, text, escaping);
        if ((special & first_bits(count)) != 0)
            out += rewrite_block(out, _mm256_loadu_si256((const __m256i *)text), &count, escaping);
        if (UNLIKELY(count == 0)) {
            const uint8_t *next = text; /* a copy, so that `text` can stay in a register */
            out = escaping ? text_escape_character(out, &next, end) : text_embed_character(out, &next, end);
            text = next;
        }
        text += count;
        out += count;
    }
    return out;
}

AVX2 static uint8_t *escape(uint8_t *out, const uint8_t *text, size_t length)
{
    return copy_text(out, text, length, true);
}

AVX2 static uint8_t *embed(uint8_t *out, const uint8_t *text, size_t length)
{
    return copy_text(out, text, length, false);
}

/* Takes -?DIGITS(.DIGITS)? of up to one block, and leaves the rest to the scalar form. */
AVX2 static uint8_t *number(uint8_t *out, const uint8_t *text, size_t length)
{
    __m256i block = _mm256_loadu_si256((const __m256i *)text);
    _mm256_storeu_si256((__m256i *)out, block);
    uint32_t inside = first_bits(length);
    uint32_t digits = bytes_less(block, '9' + 1) & ~bytes_less(block, '0') & inside;
    uint32_t sign = text[0] == '-';
    uint32_t point = inside & ~digits & ~sign;
    uint32_t first_digit = sign + 1;
    bool leading_zero = (text[sign] == '0') & ((digits & first_digit << 1) != 0);
    bool point_fits = (point & ~(bytes_equal(block, '.') & digits >> 1)) == 0;
    if (LIKELY((length <= WIDTH) & ((digits & first_digit) != 0) & !leading_zero & point_fits &
               (_blsr_u32(point) == 0)))
        return out + length;
    return text_scalar.number(out, text, length);
}

static void make_tables(void)
{
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        memset(&repeated_bytes[byte], byte, WIDTH);
    for (unsigned escaped = 0; escaped < COUNT_OF(spreads); escaped++)
        for (uint8_t index = 0, *out = spreads[escaped]; index < GROUP; *out++ = index++)
            if ((escaped >> index & 1) != 0)
                *out++ = GROUP;
}

const struct text_routines *text_avx2(void)
{
    static const struct text_routines routines = {"avx2", escape, embed, number};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_tables);
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")
               ? &routines
               : NULL;
}
#else
const struct text_routines *text_avx2(void)
{
    return NULL;
}
#endif
