#include "drivers/source/mysql/values/binary_json.h"

#include <math.h>
#include <openssl/evp.h>

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/values/numbers.h"
#include "drivers/source/mysql/values/times.h"

#define DEPTH_MAX 200 /* twice the server's */
#define BASE64_LINE_BYTES 57
#define DECIMAL_DIGITS_MAX 81 /* of a value that no column has bounded */

enum json_type {
    JSON_SMALL_OBJECT,
    JSON_LARGE_OBJECT,
    JSON_SMALL_ARRAY,
    JSON_LARGE_ARRAY,
    JSON_LITERAL,
    JSON_INT16,
    JSON_UINT16,
    JSON_INT32,
    JSON_UINT32,
    JSON_INT64,
    JSON_UINT64,
    JSON_DOUBLE,
    JSON_STRING,
    JSON_OPAQUE = 15,
};

struct printer {
    struct buffer *text;
    /* Offsets could make many entries share their bytes. No sound document needs more than it has. */
    size_t bytes_left;
};

void json_string_append(struct slice string, struct buffer *text)
{
    static const char short_escapes[0x60] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    uint8_t *out = buffer_reserve(text, string.length + 2);
    *out++ = '"';
    for (size_t index = 0; index < string.length; index++) {
        uint8_t byte = string.data[index];
        if (LIKELY(byte >= ' ' && byte != '"' && byte != '\\')) {
            *out++ = byte;
            continue;
        }
        text->length = (size_t)(out - text->data);
        out = buffer_reserve(text, string.length - index + sizeof "\\u0000");
        *out++ = '\\';
        if (short_escapes[byte] != 0) {
            *out++ = (uint8_t)short_escapes[byte];
        } else {
            out = mempcpy(out, byte < 0x10 ? "u000" : "u001", 4);
            *out++ = (uint8_t) "0123456789abcdef"[byte & 0xf];
        }
    }
    *out++ = '"';
    text->length = (size_t)(out - text->data);
}

static bool spend(struct printer *self, size_t length)
{
    bool has_enough = length <= self->bytes_left;
    self->bytes_left -= has_enough ? length : 0;
    return has_enough;
}

/* Its length comes first, seven bits to a byte. */
static struct slice take_string(struct printer *self, struct cursor *value)
{
    uint64_t length = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte >= 0x80 && shift < 35; shift += 7) {
        byte = cursor_byte(value);
        length |= (uint64_t)(byte & 0x7f) << shift;
    }
    value->failed |= byte >= 0x80 || !spend(self, length);
    return cursor_take(value, length);
}

static void append_base64(uint8_t type, struct slice bytes, struct buffer *text)
{
    buffer_append_text(text, "\"base64:type");
    text->length = (size_t)(decimal_put(buffer_reserve(text, NUMBER_TEXT_MAX), type) - text->data);
    buffer_append_byte(text, ':');
    for (size_t done = 0; done < bytes.length; done += BASE64_LINE_BYTES) {
        buffer_append_text(text, done > 0 ? "\\n" : "");
        text->length +=
            (size_t)EVP_EncodeBlock(buffer_reserve(text, 2 * (size_t)BASE64_LINE_BYTES), bytes.data + done,
                                    (int)LESSER(bytes.length - done, BASE64_LINE_BYTES));
    }
    buffer_append_byte(text, '"');
}

static uint8_t *put_opaque_time(uint8_t *out, uint8_t type, struct slice bytes)
{
    struct moment moment;
    if (bytes.length != 8 || !moment_unpack((int64_t)load_le64(bytes.data), type != FIELD_OLD_TIME, &moment))
        return NULL;
    *out++ = '"';
    if (type != FIELD_OLD_TIME)
        out = put_date(out, &moment);
    if (type != FIELD_OLD_TIME && type != FIELD_DATE)
        *out++ = ' ';
    if (type != FIELD_DATE)
        out = put_clock(out, &moment, 6);
    *out++ = '"';
    return out;
}

static uint8_t *put_opaque_decimal(uint8_t *out, struct slice bytes)
{
    struct cursor cursor = cursor_at(bytes);
    unsigned digits = cursor_byte(&cursor);
    unsigned scale = cursor_byte(&cursor);
    if (digits == 0 || digits > DECIMAL_DIGITS_MAX || scale > digits ||
        cursor.rest.length != stored_decimal_size(digits, scale))
        return NULL;
    return put_stored_decimal(out, cursor.rest.data, digits, scale);
}

/* A value of one of SQL's types. */
static bool append_opaque(struct printer *self, struct cursor value)
{
    uint8_t type = cursor_byte(&value);
    struct slice bytes = take_string(self, &value);
    uint8_t *out = buffer_reserve(self->text, 2 * (size_t)NUMBER_TEXT_MAX);
    if (type == FIELD_DECIMAL) {
        out = put_opaque_decimal(out, bytes);
    } else if (type == FIELD_DATE || type == FIELD_OLD_TIME || type == FIELD_OLD_DATETIME ||
               type == FIELD_OLD_TIMESTAMP) {
        out = put_opaque_time(out, type, bytes);
    } else {
        append_base64(type, bytes, self->text);
        return !value.failed;
    }
    if (out != NULL)
        self->text->length = (size_t)(out - self->text->data);
    return out != NULL && !value.failed;
}

/* One that looks like an integer gets a point. */
static uint8_t *put_json_double(uint8_t *out, uint64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (!isfinite(real))
        return NULL;
    uint8_t *end = shortest_put_double(out, real);
    for (; out < end; out++)
        if (*out == '.' || *out == 'e')
            return end;
    return mempcpy(end, ".0", 2);
}

static uint8_t *put_scalar(uint8_t *out, uint8_t type, struct cursor *value)
{
    static const char *const literals[] = {"null", "true", "false"};
    switch (type) {
    case JSON_LITERAL: {
        uint8_t literal = cursor_byte(value);
        return literal < COUNT_OF(literals) ? (uint8_t *)stpcpy((char *)out, literals[literal]) : NULL;
    }
    case JSON_INT16:
        return decimal_put_signed(out, (int16_t)cursor_integer(value, 2));
    case JSON_INT32:
        return decimal_put_signed(out, (int32_t)cursor_integer(value, 4));
    case JSON_INT64:
        return decimal_put_signed(out, (int64_t)cursor_integer(value, 8));
    case JSON_UINT16:
    case JSON_UINT32:
    case JSON_UINT64:
        return decimal_put(out, cursor_integer(value, type == JSON_UINT16 ? 2 : type == JSON_UINT32 ? 4 : 8));
    case JSON_DOUBLE:
        return put_json_double(out, cursor_integer(value, 8));
    default:
        return NULL;
    }
}

static bool append_value(struct printer *self, uint8_t type, struct slice bytes, unsigned depth);

static bool append_key(struct printer *self, struct slice whole, struct cursor *keys, size_t word)
{
    struct cursor key = cursor_at(whole);
    cursor_take(&key, cursor_integer(keys, word));
    struct slice name = cursor_take(&key, cursor_integer(keys, 2));
    json_string_append(name, self->text);
    buffer_append(self->text, ": ", 2);
    return !key.failed && spend(self, name.length);
}

/* A count and a size, an entry for each key, and one for each value: its type, and its offset or itself. */
static bool append_container(struct printer *self, uint8_t type, struct slice bytes, unsigned depth)
{
    bool is_object = type == JSON_SMALL_OBJECT || type == JSON_LARGE_OBJECT;
    size_t word = type == JSON_LARGE_OBJECT || type == JSON_LARGE_ARRAY ? 4 : 2;
    struct cursor entries = cursor_at(bytes);
    uint64_t count = cursor_integer(&entries, word);
    struct slice whole = slice_of(bytes.data, cursor_integer(&entries, word));
    struct cursor keys = cursor_at(cursor_take(&entries, is_object ? count * (word + 2) : 0));
    if (entries.failed || whole.length > bytes.length || depth > DEPTH_MAX ||
        !spend(self, count * (word + 1)))
        return false;
    buffer_append_byte(self->text, is_object ? '{' : '[');
    for (uint64_t index = 0; index < count; index++) {
        if (index > 0)
            buffer_append(self->text, ", ", 2);
        uint8_t item_type = cursor_byte(&entries);
        struct cursor item = cursor_at(cursor_take(&entries, word));
        if (item_type < JSON_LITERAL || item_type > (word == 4 ? JSON_UINT32 : JSON_UINT16)) {
            uint64_t offset = little_endian(item.rest);
            item = cursor_at(whole);
            cursor_take(&item, offset);
        }
        if (entries.failed || item.failed || (is_object && !append_key(self, whole, &keys, word)) ||
            !append_value(self, item_type, item.rest, depth + 1))
            return false;
    }
    buffer_append_byte(self->text, is_object ? '}' : ']');
    return true;
}

static bool append_value(struct printer *self, uint8_t type, struct slice bytes, unsigned depth)
{
    struct cursor value = cursor_at(bytes);
    if (type <= JSON_LARGE_ARRAY)
        return append_container(self, type, bytes, depth);
    if (type == JSON_OPAQUE)
        return append_opaque(self, value);
    if (type == JSON_STRING) {
        json_string_append(take_string(self, &value), self->text);
        return !value.failed;
    }
    uint8_t *end = put_scalar(buffer_reserve(self->text, NUMBER_TEXT_MAX), type, &value);
    if (end != NULL)
        self->text->length = (size_t)(end - self->text->data);
    return end != NULL && !value.failed;
}

bool binary_json_append(struct slice stored, struct buffer *text)
{
    struct printer printer = {text, stored.length};
    if (stored.length > 0)
        return append_value(&printer, stored.data[0], slice_after(stored, 1), 0);
    /* What a NOT NULL column gets when it is given no value. */
    buffer_append_text(text, "null");
    return true;
}
