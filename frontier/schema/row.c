#include "frontier/schema/row.h"

#include "frontier/schema/layout.h"

#define DESCRIBED_VALUE_MAX 80
#define PRIVATE_WORD "(private)"

static uint8_t unescaped(uint8_t letter)
{
    static const char letters[] = "bfnrtv";
    const char *found = letter == 0 ? NULL : strchr(letters, letter);
    return found == NULL ? letter : (uint8_t) "\b\f\n\r\t\v"[found - letters];
}

static void decode_escapes(struct value *value, struct buffer *scratch)
{
    if (value->length == 2 && value->data[0] == '\\' && value->data[1] == 'N') {
        value->state = VALUE_NULL;
        value->length = 0;
        return;
    }
    uint8_t *start = scratch->data + scratch->length;
    uint8_t *out = start;
    const uint8_t *end = value->data + value->length;
    for (const uint8_t *at = value->data; at < end; at++)
        *out++ = *at == '\\' && at + 1 < end ? unescaped(*++at) : *at;
    value->data = start;
    value->length = (uint32_t)(out - start);
    scratch->length += value->length;
}

bool line_split(struct slice line, struct value *values, size_t count, struct buffer *scratch)
{
    if (line.length == 0 || line.data[line.length - 1] != '\n')
        return false;
    const uint8_t *at = line.data;
    const uint8_t *end = line.data + line.length - 1;
    const uint8_t *backslash = memchr(at, '\\', line.length);
    if (backslash != NULL) {
        scratch->length = 0;
        buffer_reserve(scratch, line.length);
    }
    for (size_t index = 0; index < count; index++) {
        const uint8_t *tab = memchr(at, '\t', (size_t)(end - at));
        if ((tab == NULL) != (index + 1 == count))
            return false;
        const uint8_t *stop = tab != NULL ? tab : end;
        values[index] = (struct value){at, (uint32_t)(stop - at), VALUE_TEXT};
        if (backslash != NULL && backslash < stop) {
            decode_escapes(&values[index], scratch);
            backslash = memchr(stop, '\\', (size_t)(end - stop));
        }
        at = stop + 1;
    }
    return count > 0 || line.length == 1;
}

void tuple_join(const struct value *values, size_t count, struct buffer *tuple)
{
    size_t size = 2;
    for (size_t index = 0; index < count; index++)
        size += 5 + values[index].length;
    buffer_reserve(tuple, size);
    buffer_append(tuple, (uint8_t[]){(uint8_t)(count >> 8), (uint8_t)count}, 2);
    for (const struct value *value = values; value < values + count; value++) {
        uint8_t head[5] = {value->state};
        store_be32(head + 1, value->length);
        buffer_append(tuple, head, value->state == VALUE_TEXT ? sizeof head : 1);
        buffer_append(tuple, value->data, value->length);
    }
}

/* Whether any of eight bytes may need an escape: a backslash, or one up to the newline. */
static inline bool may_need_escape(uint64_t word)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t other = word ^ '\\' * ones;
    return ((((word - ('\n' + 1) * ones) & ~word) | ((other - ones) & ~other)) & 0x80 * ones) != 0;
}

void line_put_text(struct buffer *line, struct slice text)
{
    uint8_t *out = buffer_reserve(line, 2 * text.length);
    for (size_t index = 0; index < text.length;) {
        if (index + 8 <= text.length && !may_need_escape(load_le64(text.data + index))) {
            out = mempcpy(out, text.data + index, 8);
            index += 8;
            continue;
        }
        uint8_t byte = text.data[index++];
        if (byte == '\\' || byte == '\t' || byte == '\n')
            *out++ = '\\';
        *out++ = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte;
    }
    line->length = (size_t)(out - line->data);
}

void line_join(const struct value *values, size_t count, struct buffer *line)
{
    for (size_t index = 0; index < count; index++) {
        if (index > 0)
            buffer_append_byte(line, '\t');
        if (values[index].state == VALUE_TEXT)
            line_put_text(line, value_slice(&values[index]));
        else
            buffer_append_text(line, "\\N");
    }
    buffer_append_byte(line, '\n');
}

bool row_fill_unchanged(size_t count, struct value *row, const struct value *old_row)
{
    bool missing = false;
    for (size_t index = 0; index < count; index++) {
        if (row[index].state == VALUE_UNCHANGED && old_row[index].state == VALUE_TEXT)
            row[index] = old_row[index];
        missing |= row[index].state == VALUE_UNCHANGED;
    }
    return missing;
}

size_t row_concealed_size(const struct layout *layout, const struct value *row)
{
    size_t size = 0;
    for (size_t index = 0; index < layout->columns.count; index++) {
        enum treatment treatment = layout->columns.items[index].treatment;
        if (treatment != TREATMENT_EXCLUDED && row[index].state == VALUE_TEXT)
            size += treatment == TREATMENT_HASHED ? HASHED_LENGTH : row[index].length;
    }
    return size;
}

void key_describe(const struct layout *layout, const struct value *row, struct buffer *text)
{
    buffer_append_byte(text, '[');
    VECTOR_EACH (index, layout->key) {
        static const struct value withheld = {(const uint8_t *)PRIVATE_WORD, sizeof PRIVATE_WORD - 1,
                                              VALUE_TEXT};
        bool is_plain = layout->columns.items[*index].treatment == TREATMENT_PLAIN;
        const struct value *value = is_plain ? &row[*index] : &withheld;
        buffer_printf(text, "%s%.*s%s", index == layout->key.items ? "" : ", ",
                      (int)LESSER(value->length, DESCRIBED_VALUE_MAX), (const char *)value->data,
                      value->length > DESCRIBED_VALUE_MAX ? "..." : "");
    }
    buffer_append_byte(text, ']');
}
