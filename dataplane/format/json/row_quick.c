#include "dataplane/format/json/row_quick.h"

#if defined(__x86_64__)
#include "dataplane/format/json/avx2.h"
#include "dataplane/format/json/row_parts.h"

#define VALUE_HEADER_SIZE 5
#define DATE_LENGTH (sizeof "2021-03-04" - 1)
#define SECONDS_LENGTH (sizeof "2021-03-04 05:06:07" - 1)

/* A bit for each byte that is a control, a quote, a backslash, or not ASCII. Flipping bit 1 swaps the quote
 * with the space, and keeps the controls below both. */
AVX2_INLINE uint32_t special_bytes(__m256i block)
{
    __m256i low = _mm256_cmpgt_epi8(repeated(' ' + 1), _mm256_xor_si256(block, repeated(2)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(low, _mm256_cmpeq_epi8(block, repeated('\\'))));
}

AVX2_INLINE uint8_t *put_quick_text(const struct text_routines *text, uint8_t *out, struct slice value)
{
    uint64_t special = special_bytes(copy_block(out + 1, value.data)) |
                       (uint64_t)special_bytes(copy_block(out + 1 + WIDTH, value.data + WIDTH)) << WIDTH;
    if (UNLIKELY(value.length > _tzcnt_u64(special)))
        return put_string(text, out, value);
    out[0] = out[value.length + 1] = '"';
    return out + value.length + 2;
}

__attribute__((noinline)) static uint8_t *put_any(const struct text_routines *text, char kind, uint8_t *out,
                                                  struct slice value)
{
    return put_scalar(text, kind, out, value);
}

AVX2_INLINE uint8_t *put_quick_timestamp(const struct text_routines *text, uint8_t *out, struct slice value)
{
    size_t plain = _tzcnt_u32(special_bytes(copy_block(out + 1, value.data)));
    if (UNLIKELY(value.length < SECONDS_LENGTH || value.length > plain || value.data[DATE_LENGTH] != ' ' ||
                 value.data[value.length - 1] == 'C'))
        return put_any(text, SHAPE_TIMESTAMP, out, value);
    out[0] = '"';
    out[1 + DATE_LENGTH] = 'T';
    out += 1 + value.length;
    return memcmp(value.data + value.length - 3, "+00", 3) == 0 ? PUT_LITERAL(out - 3, "Z\"")
                                                                : PUT_LITERAL(out, "\"");
}

AVX2_INLINE uint8_t *put_quick_number(const struct text_routines *text, uint8_t *out, struct slice value)
{
    /* The sum moves the digits to the bottom of the signed range. */
    __m128i moved =
        _mm_add_epi8(quick_copy(out, value.data, 0), _mm256_castsi256_si128(repeated(0x80 - '0')));
    __m128i others = _mm_cmpgt_epi8(moved, _mm256_castsi256_si128(repeated(0x80 + 9)));
    return LIKELY(is_quick_number(value, (unsigned)_mm_movemask_epi8(others)))
               ? out + value.length
               : text->number(out, value.data, value.length);
}

AVX2_INLINE uint8_t *put_quick_value(const struct text_routines *text, char kind, uint8_t *out,
                                     struct slice value)
{
    if (kind == SHAPE_NUMBER)
        return put_quick_number(text, out, value);
    if (kind == SHAPE_TEXT)
        return put_quick_text(text, out, value);
    if (kind == SHAPE_TIMESTAMP || kind == SHAPE_TIMESTAMPTZ)
        return put_quick_timestamp(text, out, value);
    if (kind == SHAPE_JSON && value.length > 0)
        return text->embed(out, value.data, value.length);
    return put_any(text, kind, out, value);
}

/* These two move `*at` past a value. Its data is NULL for a null. */
AVX2_INLINE bool take_from_tuple(const uint8_t **at, const uint8_t *end, struct slice *value)
{
    if (UNLIKELY(**at != VALUE_TEXT)) {
        *value = slice_of(NULL, 0);
        return *at < end && *(*at)++ == VALUE_NULL;
    }
    *value = slice_of(*at + VALUE_HEADER_SIZE, load_be32(*at + 1));
    if (UNLIKELY(end - value->data < (ptrdiff_t)value->length))
        return false;
    *at = value->data + value->length;
    return true;
}

AVX2_INLINE bool take_from_line(const uint8_t **at, const uint8_t *end, struct slice *value)
{
    const uint8_t *stop = *at;
    for (unsigned run = WIDTH; run == WIDTH && stop < end; stop += run) {
        __m256i block = _mm256_loadu_si256((const __m256i *)stop);
        run = _tzcnt_u32((uint32_t)_mm256_movemask_epi8(
            _mm256_or_si256(either_byte(block, '\t', '\n'), _mm256_cmpeq_epi8(block, repeated('\\')))));
    }
    *value = slice_of(*at, (size_t)(stop - *at));
    if (UNLIKELY(value->length == 0 && stop[0] == '\\' && stop[1] == 'N')) {
        *value = slice_of(NULL, 0);
        stop += 2;
    }
    *at = stop + 1;
    return stop < end && *stop == (*at == end ? '\n' : '\t');
}

/* The key's values are copied from where they stand in the row. */
AVX2_INLINE uint8_t *put_quick_key(const struct plan *plan, uint8_t *out, uint8_t *const *labels)
{
    const struct step *step = plan->steps + 1 + plan->shown;
    for (const struct step *end = step + plan->key_length; step < end; step++) {
        const uint8_t *start =
            labels[step->column] +
            (LIKELY(step->length > 0) ? step->length : plan->columns.items[step->column].label.length);
        size_t length = (size_t)(labels[step->column + 1] - start);
        for (size_t copied = 0; copied < length; copied += WIDTH)
            copy_block(out + copied, start + copied);
        out = PUT_LITERAL(out + length, ",");
    }
    return PUT_LITERAL(out - (plan->key_length > 0), "]");
}

AVX2_INLINE uint8_t *put_quick_row(struct row_encoder *encoder, const struct plan *plan,
                                   struct timestamp time, struct slice values, uint8_t *out, bool is_line)
{
    const struct text_routines *text = encoder->literals.text;
    const uint8_t *at = values.data;
    const uint8_t *end = at + values.length;
    uint8_t **label = encoder->labels;
    out = PUT_LITERAL(out, "{\"after\":");
    for (const struct step *step = plan->steps + 1, *last = plan->steps + plan->shown; step <= last; step++) {
        struct slice value;
        if (UNLIKELY(!(is_line ? take_from_line(&at, end, &value) : take_from_tuple(&at, end, &value))))
            return NULL;
        char kind = step->kind;
        out = put_label(plan, *label++ = out, step);
        out = LIKELY(value.data != NULL) ? put_quick_value(text, kind, out, value) : PUT_LITERAL(out, "null");
    }
    if (UNLIKELY(at != end))
        return NULL;
    *label = out;
    *encoder->labels[0] = '{';
    out =
        plan->with_before ? PUT_LITERAL(out, "},\"before\":null,\"key\":[") : PUT_LITERAL(out, "},\"key\":[");
    return put_ending(plan, put_updated(encoder, put_quick_key(plan, out, encoder->labels), time));
}

AVX2 static uint8_t *of_tuple(struct row_encoder *encoder, const struct plan *plan, struct timestamp time,
                              struct slice row, uint8_t *out)
{
    if (UNLIKELY(row.length < sizeof(uint16_t) || load_be16(row.data) != plan->shown))
        return NULL;
    return put_quick_row(encoder, plan, time, slice_after(row, sizeof(uint16_t)), out, false);
}

AVX2 static uint8_t *of_line(struct row_encoder *encoder, const struct plan *plan, struct timestamp time,
                             struct slice row, uint8_t *out)
{
    return put_quick_row(encoder, plan, time, row, out, true);
}

struct quick_writers quick_writers_find(void)
{
    return text_avx2() != NULL ? (struct quick_writers){of_tuple, of_line} : (struct quick_writers){0};
}
#else
struct quick_writers quick_writers_find(void)
{
    return (struct quick_writers){0};
}
#endif
