/* The JSON of a value that holds no other values, as PostgreSQL's to_json gives it. */
#pragma once

#include "dataplane/format/json/text.h"
#include "dataplane/format/json/text_quick.h"
#include "frontier/schema/layout.h"

/* A value takes at most this, and TEXT_EXPANSION_MAX for each of its bytes. */
#define SCALAR_OVERHEAD_MAX 8

#define PUT_LITERAL(out, literal) ((uint8_t *)memcpy(out, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

static inline uint8_t *put_string(const struct text_routines *text, uint8_t *out, struct slice value)
{
    *out++ = '"';
    out = text->escape(out, value.data, value.length);
    *out++ = '"';
    return out;
}

/* From here on a value needs BYTES_PADDING after it, whatever the routines. */
ALWAYS_INLINE uint8_t *put_text(const struct text_routines *text, uint8_t *out, struct slice value)
{
    if (UNLIKELY(!quick_copy_plain(out + 1, value)))
        return put_string(text, out, value);
    out[0] = out[value.length + 1] = '"';
    return out + value.length + 2;
}

/* Of a text at least as long as a date. */
ALWAYS_INLINE bool has_zero_month_or_day(struct slice value)
{
    return memcmp(value.data + 5, "00", 2) == 0 || memcmp(value.data + 8, "00", 2) == 0;
}

/* 2021-03-04 05:06:07.8+00 BC becomes 2021-03-04T05:06:07.8Z BC. The infinities and zero dates stay as they
 * are. */
ALWAYS_INLINE uint8_t *put_timestamp(const struct text_routines *text, uint8_t *out, struct slice value)
{
    const size_t date_length = sizeof "2021-03-04" - 1;
    uint8_t *start = out + 1;
    uint8_t *end = put_text(text, out, value) - 1;
    bool has_escapes = (size_t)(end - start) != value.length;
    if (UNLIKELY(value.length < sizeof "2021-03-04 05:06:07" - 1 || has_escapes ||
                 has_zero_month_or_day(value)))
        return end + 1;
    /* Years after 9999 are longer. The tests read the input: the output is still on its way to the cache. */
    size_t gap = date_length;
    while (UNLIKELY(value.data[gap] != ' ') && gap < date_length + 2)
        gap++;
    if (LIKELY(value.data[gap] == ' '))
        start[gap] = 'T';
    const uint8_t *tail = value.data + value.length;
    if (memcmp(tail - 3, "+00", 3) == 0)
        return PUT_LITERAL(end - 3, "Z\"");
    if (UNLIKELY(memcmp(tail - 6, "+00 BC", 6) == 0))
        return PUT_LITERAL(end - 6, "Z BC\"");
    return end + 1;
}

ALWAYS_INLINE uint8_t *put_scalar(const struct text_routines *text, char kind, uint8_t *out,
                                  struct slice value)
{
    if (kind == SHAPE_NUMBER)
        return LIKELY(quick_copy_number(out, value)) ? out + value.length
                                                     : text->number(out, value.data, value.length);
    if (kind == SHAPE_TEXT)
        return put_text(text, out, value);
    if (kind == SHAPE_TIMESTAMP || kind == SHAPE_TIMESTAMPTZ)
        return put_timestamp(text, out, value);
    if (kind == SHAPE_BOOLEAN && value.length == 1)
        return value.data[0] == 't' ? PUT_LITERAL(out, "true") : PUT_LITERAL(out, "false");
    if (kind == SHAPE_JSON && value.length > 0)
        return text->embed(out, value.data, value.length);
    return put_string(text, out, value);
}
