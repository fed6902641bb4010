#include "dataplane/format/parquet/typed_value.h"

#include <math.h>
#include <openssl/evp.h>

#include "frontier/base/utf8.h"

#define DOUBLE_DIGITS 15

void typing_scratch_free(struct typing_scratch *scratch)
{
    literal_encoder_trim(&scratch->literals);
    buffer_free(&scratch->unquoted);
}

void text_append_utf8(struct buffer *out, struct slice text)
{
    if (utf8_is_valid(text)) {
        buffer_append(out, text.data, text.length);
        return;
    }
    for (const uint8_t *at = text.data, *end = at + text.length; at < end;) {
        size_t length = *at < 0x80 ? 1 : utf8_sequence_length(at, end);
        if (length > 0)
            buffer_append(out, at, length);
        else
            buffer_append(out, (uint8_t[]){0xc0 | *at >> 6, 0x80 | (*at & 0x3f)}, 2);
        at += GREATER(length, 1);
    }
}

const struct shape *shape_of_elements(const struct shape *shape)
{
    while (shape->kind == SHAPE_EITHER)
        shape = shape->parts.items;
    return shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_VECTOR ? shape->parts.items : shape;
}

static bool append_hex(struct slice text, struct buffer *out)
{
    if (text.length < 2 || text.length % 2 != 0 || memcmp(text.data, "\\x", 2) != 0)
        return false;
    uint8_t *at = buffer_reserve(out, text.length / 2);
    unsigned all = 0;
    for (size_t index = 2; index < text.length; index += 2) {
        unsigned high = hex_digit(text.data[index]);
        unsigned low = hex_digit(text.data[index + 1]);
        *at++ = (uint8_t)(high << 4 | low);
        all |= high | low;
    }
    out->length += text.length / 2 - 1;
    return all < 16;
}

bool base64_append(struct slice text, struct buffer *out)
{
    int length = EVP_DecodeBlock(buffer_reserve(out, text.length), text.data, (int)text.length);
    if (length > 0)
        out->length +=
            (size_t)length - (text.data[text.length - 1] == '=') - (text.data[text.length - 2] == '=');
    return length >= 0;
}

static bool append_interval(struct slice text, struct buffer *out)
{
    struct interval interval;
    uint8_t bytes[8];
    if (!interval_parse(text, &interval))
        return false;
    const int64_t parts[] = {interval.months, interval.days, interval.microseconds};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        store_le64(bytes, (uint64_t)parts[index]);
        parquet_item_append(out, slice_of(bytes, index < 2 ? 4 : 8));
    }
    return true;
}

/* Whether a numeric's digits can be had back from its double. */
static bool survives_as_double(struct slice text, double real)
{
    size_t digits = 0;
    size_t significant = 0;
    for (size_t index = 0; index < text.length; index++) {
        bool is_nonzero = text.data[index] >= '1' && text.data[index] <= '9';
        digits += is_nonzero || (digits > 0 && text.data[index] == '0');
        significant = is_nonzero ? digits : significant;
    }
    return significant == 0 || (significant <= DOUBLE_DIGITS && isnormal(real));
}

static enum fit append_single(struct typing_scratch *scratch, struct typed_column column, struct slice text,
                              struct buffer *out)
{
    size_t width = parquet_field_width(column.field);
    if (width > 0) {
        uint8_t *value = buffer_reserve(out, FIXED_WIDTH_MAX);
        enum fit fit = scalar_parse(column.field, text, value);
        out->length += width;
        bool is_rounded = fit == FIT_EXACT && column.type->kind == TYPE_DECIMAL &&
                          column.field->type == PARQUET_DOUBLE &&
                          !survives_as_double(text, parquet_real_load(slice_of(value, width)));
        return is_rounded ? FIT_STAND_IN : fit;
    }
    bool fits = true;
    scratch->literals.text = scratch->literals.text != NULL ? scratch->literals.text : text_fastest();
    if (column.field->type == PARQUET_STRUCT)
        fits = append_interval(text, out);
    else if (column.field->type == PARQUET_BINARY)
        fits = column.type->spelling == SPELLING_BASE64 ? base64_append(text, out) : append_hex(text, out);
    else if (column.type->kind >= TYPE_LIST)
        literal_append(&scratch->literals, column.shape, text, out);
    else
        text_append_utf8(out, text);
    return fits ? FIT_EXACT : FIT_NONE;
}

/* Takes an element and the delimiter after it. False at a brace, which starts another dimension. */
static bool take_element(struct slice *rest, uint8_t delimiter, struct buffer *unquoted,
                         struct slice *element)
{
    const uint8_t *at = rest->data;
    const uint8_t *end = at + rest->length;
    if (*at == '"') {
        uint8_t *out = buffer_reserve(unquoted, rest->length);
        for (at++; at < end && *at != '"'; at++)
            *out++ = *at == '\\' && at + 1 < end ? *++at : *at;
        *element = slice_of(unquoted->data, (size_t)(out - unquoted->data));
        if (at++ == end)
            return false;
    } else {
        while (at < end && *at != delimiter)
            at++;
        *element = slice_of(rest->data, (size_t)(at - rest->data));
        if (slice_equal(*element, slice_of("NULL", 4)))
            *element = PARQUET_NULL;
    }
    bool is_sound = rest->data[0] != '{' && (at == end || *at++ == delimiter);
    *rest = slice_of(at, (size_t)(end - at));
    return is_sound;
}

/* Bounds come before the brace, so a list that does not start at 1 does not fit. */
static enum fit append_list(struct typing_scratch *scratch, struct typed_column list, struct slice text,
                            struct buffer *out)
{
    struct typed_column elements = {list.field->children.items, &list.type->children.items->type,
                                    shape_of_elements(list.shape)};
    bool has_braces = list.type->spelling != SPELLING_SPACES;
    if (has_braces && (text.length < 2 || text.data[0] != '{' || text.data[text.length - 1] != '}'))
        return FIT_NONE;
    enum fit worst = FIT_EXACT;
    for (struct slice rest = slice_of(text.data + has_braces, text.length - 2 * (size_t)has_braces), element;
         rest.length > 0;) {
        if (!take_element(&rest, has_braces ? list.type->delimiter : ' ', &scratch->unquoted, &element))
            return FIT_NONE;
        size_t opened = parquet_item_open(out);
        enum fit fit = parquet_is_null(element) ? FIT_EXACT : append_single(scratch, elements, element, out);
        parquet_item_close(out, opened);
        if (parquet_is_null(element) || fit == FIT_NONE) {
            out->length = opened - 4;
            parquet_item_append(out, PARQUET_NULL);
        }
        worst = fit != FIT_EXACT ? FIT_STAND_IN : worst;
    }
    return worst;
}

enum fit typed_value_append(struct typing_scratch *scratch, struct typed_column column, struct slice text,
                            struct buffer *out)
{
    size_t start = out->length;
    enum fit fit = column.field->type == PARQUET_LIST ? append_list(scratch, column, text, out)
                                                      : append_single(scratch, column, text, out);
    if (fit == FIT_NONE)
        out->length = start;
    return fit;
}
