#include "dataplane/format/json/row_quick.h"

#if defined(__x86_64__)
#include "dataplane/format/json/avx2.h"
#include "dataplane/format/json/row_parts.h"
#include "dataplane/format/json/row_split.h"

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
                 value.data[value.length - 1] == 'C' || has_zero_month_or_day(value)))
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
    __m256i moved = _mm256_add_epi8(copy_block(out, value.data), repeated(0x80 - '0'));
    uint32_t others = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(moved, repeated(0x80 + 9)));
    if (LIKELY(value.length - 1 < _tzcnt_u32(others) && value.data[0] != '0'))
        return out + value.length;
    return LIKELY(is_quick_number(value, others)) ? out + value.length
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

enum taken {
    TAKEN_TEXT,
    TAKEN_NULL,
    TAKEN_NOTHING,
};

/* These two move `*at` past a value. */
AVX2_INLINE enum taken take_from_tuple(const uint8_t **at, const uint8_t *end, struct slice *value)
{
    /* The tag and three zeros start a text of under 256 bytes. */
    if (LIKELY(load_le32(*at) == VALUE_TEXT))
        value->length = (*at)[4];
    else if (**at == VALUE_TEXT)
        value->length = load_be32(*at + 1);
    else
        return *at < end && *(*at)++ == VALUE_NULL ? TAKEN_NULL : TAKEN_NOTHING;
    value->data = *at + VALUE_HEADER_SIZE;
    if (UNLIKELY((uintptr_t)value->data + value->length > (uintptr_t)end))
        return TAKEN_NOTHING;
    *at = value->data + value->length;
    return TAKEN_TEXT;
}

AVX2_INLINE enum taken take_from_line(const uint8_t **at, const uint8_t *end, struct slice *value)
{
    const uint8_t *stop = *at;
    for (unsigned run = WIDTH; run == WIDTH && stop < end; stop += run) {
        __m256i block = _mm256_loadu_si256((const __m256i *)stop);
        run = _tzcnt_u32((uint32_t)_mm256_movemask_epi8(
            _mm256_or_si256(either_byte(block, '\t', '\n'), _mm256_cmpeq_epi8(block, repeated('\\')))));
    }
    *value = slice_of(*at, (size_t)(stop - *at));
    enum taken taken = TAKEN_TEXT;
    if (UNLIKELY(value->length == 0 && stop[0] == '\\' && stop[1] == 'N')) {
        taken = TAKEN_NULL;
        stop += 2;
    }
    *at = stop + 1;
    return stop < end && *stop == (*at == end ? '\n' : '\t') ? taken : TAKEN_NOTHING;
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
        copy_block(out, start);
        for (size_t copied = WIDTH; UNLIKELY(copied < length); copied += WIDTH)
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
        struct slice value = {0};
        enum taken taken = is_line ? take_from_line(&at, end, &value) : take_from_tuple(&at, end, &value);
        *label++ = out;
        if (LIKELY(taken == TAKEN_TEXT))
            out = put_quick_value(text, step->kind, put_label(plan, out, step), value);
        else if (taken == TAKEN_NULL)
            out = PUT_LITERAL(put_label(plan, out, step), "null");
        else
            return NULL;
    }
    if (UNLIKELY(at != end))
        return NULL;
    *label = out;
    *encoder->labels[0] = '{';
    out =
        plan->with_before ? PUT_LITERAL(out, "},\"before\":null,\"key\":[") : PUT_LITERAL(out, "},\"key\":[");
    return put_ending(plan, put_updated(encoder, put_quick_key(plan, out, encoder->labels), time));
}

AVX2_INLINE uint8_t *of_tuple(struct row_encoder *encoder, const struct plan *plan, struct timestamp time,
                              struct slice row, uint8_t *out)
{
    if (UNLIKELY(row.length < sizeof(uint16_t) || load_be16(row.data) != plan->shown))
        return NULL;
    return put_quick_row(encoder, plan, time, slice_after(row, sizeof(uint16_t)), out, false);
}

AVX2 __attribute__((noinline)) static uint8_t *of_line(struct row_encoder *encoder, const struct plan *plan,
                                                       struct timestamp time, struct slice row, uint8_t *out)
{
    return put_quick_row(encoder, plan, time, row, out, true);
}

AVX2_INLINE bool write_row(const struct encoder *encoder, struct workspace *workspace, struct raw_row row)
{
    const struct plan *plan = encoder->plan;
    uint8_t *start = NULL;
    uint8_t *end = NULL;
    /* Only into a buffer that has the room already, so that a malformed row opens no file. */
    if (LIKELY((row.kind == RECORD_NEW_ROW || row.kind == RECORD_CHUNK_ROW) && plan->is_quick))
        start =
            file_writer_room(encoder->file, row_json_bound(plan, &(struct change){.size = row.bytes.length}));
    if (LIKELY(start != NULL))
        end = row.kind <= RECORD_TRUNCATE
                  ? of_tuple(row_encoder_of(workspace), plan, row.time, row.bytes, start)
                  : of_line(row_encoder_of(workspace), plan, row.time, row.bytes, start);
    if (UNLIKELY(end == NULL))
        return row_split_write(encoder, workspace, row);
    workspace_count(workspace, (size_t)(end - start));
    file_writer_commit(encoder->file, (size_t)(end - start));
    return true;
}

AVX2 static bool append(struct run *run)
{
    return run_each(run, write_row);
}

struct quick_writers quick_writers_find(void)
{
    return text_avx2() != NULL ? (struct quick_writers){of_tuple, of_line, append}
                               : (struct quick_writers){0};
}
#else
struct quick_writers quick_writers_find(void)
{
    return (struct quick_writers){0};
}
#endif
