#include "dataplane/format/csv/row_csv.h"

#include "dataplane/format/json/text.h"
#include "dataplane/format/json/text_quick.h"

#define LINE_END "\r\n"

static inline bool is_special(uint8_t byte)
{
    return byte == ',' || byte == '"' || byte == '\r' || byte == '\n' || byte >= 0x80;
}

/* Copies up to the first special byte, and returns how many come before it. */
static inline size_t copy_ordinary(uint8_t *out, struct slice text)
{
    size_t done = 0;
#if defined(__x86_64__)
    for (; done < text.length; done += QUICK_WIDTH) {
        __m128i block = quick_copy(out, text.data, done);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8(',')),
                                     _mm_cmpeq_epi8(block, _mm_set1_epi8('"')));
        __m128i breaks = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8('\r')),
                                      _mm_cmpeq_epi8(block, _mm_set1_epi8('\n')));
        unsigned special = (unsigned)_mm_movemask_epi8(_mm_or_si128(_mm_or_si128(marks, breaks), block));
        if (special != 0)
            return LESSER(done + (size_t)__builtin_ctz(special), text.length);
    }
#endif
    for (; done < text.length && !is_special(text.data[done]); done++)
        out[done] = text.data[done];
    return LESSER(done, text.length);
}

/* Text that is not UTF-8 is mended as it is for JSON. */
static uint8_t *put_quoted(uint8_t *out, struct slice text)
{
    const uint8_t *at = text.data;
    const uint8_t *end = text.data + text.length;
    *out++ = '"';
    while (at < end) {
        if (*at >= 0x80) {
            out = text_embed_character(out, &at, end);
        } else if (is_special(*at)) {
            *out = '"';
            out += *at == '"';
            *out++ = *at++;
        } else {
            size_t count = copy_ordinary(out, slice_of(at, (size_t)(end - at)));
            out += count;
            at += count;
        }
    }
    *out++ = '"';
    return out;
}

/* Unquoted, \. can end COPY's input, \N is NULL to some readers, and # starts a comment for others. Quotes
 * around all that is not ASCII keep a value's U+FEFF from being taken for a byte order mark. */
static inline uint8_t *put_field(uint8_t *out, struct slice text)
{
    if (LIKELY(text.length > 0 && text.data[0] != '\\' && text.data[0] != '#' &&
               copy_ordinary(out, text) == text.length))
        return out + text.length;
    return put_quoted(out, text);
}

static void append_name(struct buffer *line, const char *name, bool is_first)
{
    struct buffer padded = {0};
    buffer_append_text(&padded, name);
    if (!is_first)
        buffer_append_byte(line, ',');
    uint8_t *start = buffer_reserve(line, 2 * padded.length + 2);
    line->length += (size_t)(put_field(start, buffer_slice(&padded)) - start);
    buffer_free(&padded);
}

struct csv_plan *csv_plan_create(const struct layout *layout, size_t columns, const char *source_name,
                                 bool has_header)
{
    struct csv_plan *plan = NEW(struct csv_plan);
    plan->columns = columns;
    if (source_name != NULL)
        append_name(&plan->ending, source_name, columns == 0);
    buffer_append_text(&plan->ending, LINE_END);
    if (!has_header)
        return plan;
    for (size_t index = 0; index < columns; index++)
        append_name(&plan->header, layout->columns.items[index].name, index == 0);
    if (source_name != NULL)
        append_name(&plan->header, CSV_SOURCE_COLUMN, columns == 0);
    buffer_append_text(&plan->header, LINE_END);
    return plan;
}

void csv_plan_destroy(struct csv_plan *plan)
{
    buffer_free(&plan->header);
    buffer_free(&plan->ending);
    free(plan);
}

uint8_t *row_csv_write(const struct csv_plan *plan, const struct value *row, uint8_t *out)
{
    for (const struct value *value = row; value < row + plan->columns; value++) {
        if (LIKELY(value->state == VALUE_TEXT))
            out = put_field(out, value_slice(value));
        *out++ = ',';
    }
    return mempcpy(out - (plan->columns > 0), plan->ending.data, plan->ending.length);
}
