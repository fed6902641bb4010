/* Tidemark's two encodings of a row, in which every source hands its rows over. Values are text.
 *   A tuple, from a log: a 16-bit count, then for each column a state byte, and after VALUE_TEXT a 32-bit
 *   length and the bytes. Integers are big-endian.
 *   A line, from a scan: the values, with a tab between them and a newline after the last. \N is null. In a
 *   value a backslash is doubled, and \b, \f, \n, \r, \t and \v stand for those characters.
 * They were chosen so that a PostgreSQL source can pass its bytes on as they come. */
#pragma once

#include "frontier/base/bytes.h"
#include "frontier/base/timestamp.h"

enum value_state {
    VALUE_TEXT = 't',
    VALUE_NULL = 'n',
    VALUE_UNCHANGED = 'u', /* a large value that an update left alone, and the log left out */
};

struct value {
    const uint8_t *data;
    uint32_t length;
    uint8_t state;
};

struct change {
    struct timestamp time;
    const struct value *before; /* NULL for an insert, a scanned row or a truncate */
    const struct value *after;  /* NULL for a delete or a truncate */
    bool moved;                 /* the two have different keys */
    bool follows_gap;           /* a truncate, before which changes may be missing */
    struct slice where;         /* a truncate of only some rows has the JSON of a row_filter */
    size_t size;                /* at least the sum of the lengths of both rows' values, each counted once */
};

static inline struct slice value_slice(const struct value *value)
{
    return slice_of(value->data, value->length);
}

/* Splits the tuple at the front of `*rest`, which must have `count` columns, and moves `*rest` past it. */
static inline bool tuple_split(struct slice *rest, struct value *values, size_t count)
{
    if (rest->length < 2 || load_be16(rest->data) != count)
        return false;
    const uint8_t *at = rest->data + 2;
    const uint8_t *end = rest->data + rest->length;
    for (struct value *value = values; value < values + count; value++) {
        if (UNLIKELY(at == end))
            return false;
        value->state = *at++;
        value->length = 0;
        if (LIKELY(value->state == VALUE_TEXT)) {
            if (UNLIKELY(end - at < 4 || (value->length = load_be32(at)) > (size_t)(end - at - 4)))
                return false;
            at += 4;
        } else if (value->state != VALUE_NULL && value->state != VALUE_UNCHANGED) {
            return false;
        }
        value->data = at;
        at += value->length;
    }
    *rest = slice_of(at, (size_t)(end - at));
    return true;
}

/* Splits a line of `count` columns. Values with escapes are decoded into `scratch`. */
bool line_split(struct slice line, struct value *values, size_t count, struct buffer *scratch);

/* These append. A line has no unchanged values. */
void tuple_join(const struct value *values, size_t count, struct buffer *tuple);
void line_join(const struct value *values, size_t count, struct buffer *line);
/* One value of a line. */
void line_put_text(struct buffer *line, struct slice text);

/* Takes unchanged values from the old row where it has them. Returns whether any is still missing. */
bool row_fill_unchanged(size_t count, struct value *row, const struct value *old_row);

struct layout;
/* The sum of the lengths of a row's values, as they leave the relay. */
size_t row_concealed_size(const struct layout *layout, const struct value *row);
/* For a message. It shows no private value. */
void key_describe(const struct layout *layout, const struct value *row, struct buffer *text);
