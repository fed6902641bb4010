#include "drivers/source/mysql/values/column_printer.h"

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/values/binary_json.h"
#include "drivers/source/mysql/values/numbers.h"
#include "drivers/source/mysql/values/times.h"
#include "frontier/base/json_syntax.h"

#define HEX_DIGITS "0123456789abcdef"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define FIRST_YEAR 1900
#define UUID_SIZE 16
#define INET4_SIZE 4
#define INET6_WORDS 8

static void find_sizes(struct column_printer *self, const struct mysql_column *column)
{
    switch (column->kind) {
    case KIND_INTEGER:
    case KIND_ENUM:
    case KIND_SET:
        self->fixed_size = (uint8_t)column->size;
        break;
    case KIND_DECIMAL:
        self->fixed_size = (uint8_t)stored_decimal_size(column->size, column->scale);
        break;
    case KIND_FLOAT:
    case KIND_DOUBLE:
        self->fixed_size = column->kind == KIND_FLOAT ? sizeof(float) : sizeof(double);
        break;
    case KIND_BIT:
        self->fixed_size = (uint8_t)((column->size + 7) / 8);
        break;
    case KIND_YEAR:
        self->fixed_size = 1;
        break;
    case KIND_DATE:
    case KIND_TIME:
    case KIND_DATETIME:
    case KIND_TIMESTAMP:
        self->fixed_size = (uint8_t)stored_time_size(column);
        break;
    case KIND_CHAR:
    case KIND_VARCHAR:
    case KIND_UUID:
    case KIND_INET4:
    case KIND_INET6:
        self->prefix_size = column->size + column->is_compressed > UINT8_MAX ? 2 : 1;
        break;
    case KIND_BLOB:
    case KIND_JSON:
    case KIND_JSON_TEXT:
    case KIND_GEOMETRY:
    case KIND_VECTOR:
        self->prefix_size = (uint8_t)column->size;
        break;
    }
}

static enum print_method method_of(const struct column_printer *self, const struct mysql_column *column)
{
    if (column->kind == KIND_INTEGER)
        return column->is_unsigned ? PRINT_UNSIGNED : PRINT_SIGNED;
    if (column->kind == KIND_DECIMAL)
        return PRINT_DECIMAL;
    if (column->kind >= KIND_DATE && column->kind <= KIND_TIMESTAMP)
        return PRINT_TIME;
    return mysql_column_is_text(column) && !column->is_compressed && !column->is_in_key &&
                   charset_is_utf8(self->charset)
               ? PRINT_UTF8
               : PRINT_OTHER;
}

bool column_printer_init(struct column_printer *self, const struct mysql_column *column,
                         struct charsets *charsets, struct error *error)
{
    *self = (struct column_printer){.column = mysql_column_copy(column),
                                    .is_binary = mysql_column_is_binary(column)};
    bool has_text = column->charset[0] != '\0' && !column->is_skipped;
    self->charset = charsets_find(charsets, has_text ? column->charset : "binary", error);
    if (self->charset == NULL)
        return false;
    find_sizes(self, column);
    self->method = method_of(self, column);
    return true;
}

void column_printer_free(struct column_printer *self)
{
    mysql_column_free(&self->column);
}

void print_scratch_free(struct print_scratch *scratch)
{
    inflater_free(&scratch->inflater);
    buffer_free(&scratch->text);
    buffer_free(&scratch->closers);
}

static bool finish(struct buffer *text, const uint8_t *end)
{
    if (end != NULL)
        text->length = (size_t)(end - text->data);
    return end != NULL;
}

static uint8_t *put_hex(uint8_t *restrict out, const uint8_t *restrict bytes, size_t length)
{
    size_t index = 0;
    /* Four bytes at a time: spread the nibbles over a word, and add 39 more to those above 9. */
    for (; index + 4 <= length; index += 4, out += 8) {
        uint64_t word = load_le32(bytes + index);
        word = (word | word << 16) & UINT64_C(0x0000ffff0000ffff);
        word = (word | word << 8) & UINT64_C(0x00ff00ff00ff00ff);
        word = (word >> 4 | word << 8) & UINT64_C(0x0f0f0f0f0f0f0f0f);
        uint64_t letters = (word + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
        store_le64(out, word + UINT64_C(0x3030303030303030) + 39 * letters);
    }
    for (; index < length; index++) {
        *out++ = (uint8_t)HEX_DIGITS[bytes[index] >> 4];
        *out++ = (uint8_t)HEX_DIGITS[bytes[index] & 0xf];
    }
    return out;
}

/* The log leaves out the zeros at the end of a BINARY. */
static bool append_binary(const struct mysql_column *column, struct slice bytes, struct buffer *text)
{
    size_t padding = column->kind == KIND_CHAR ? column->size - LESSER(bytes.length, column->size) : 0;
    uint8_t *out = buffer_reserve(text, 2 + 2 * (bytes.length + padding));
    out = put_hex(mempcpy(out, "\\x", 2), bytes.data, bytes.length);
    return finish(text, (uint8_t *)memset(out, '0', 2 * padding) + 2 * padding);
}

static bool append_vector(struct slice bytes, struct buffer *text)
{
    buffer_append_byte(text, '{');
    for (size_t offset = 0; offset + sizeof(float) <= bytes.length; offset += sizeof(float)) {
        float element;
        memcpy(&element, bytes.data + offset, sizeof element);
        uint8_t *out = buffer_reserve(text, NUMBER_TEXT_MAX);
        *out = ',';
        finish(text, shortest_put_float(out + (offset > 0), element));
    }
    buffer_append_byte(text, '}');
    return bytes.length % sizeof(float) == 0;
}

/* MariaDB's check takes some text that is not JSON, and a session can turn it off. Such text becomes a
 * string. */
static void append_json_text(const struct column_printer *self, struct slice bytes,
                             struct print_scratch *scratch, struct buffer *text)
{
    size_t start = text->length;
    charset_append(self->charset, bytes, text);
    struct slice json = slice_after(buffer_slice(text), start);
    if (json_is_well_formed(json, &scratch->closers))
        return;
    buffer_assign(&scratch->text, json);
    text->length = start;
    json_string_append(buffer_slice(&scratch->text), text);
}

/* Two keys must not become one, so a key that the conversion blurs ends in its stored bytes. */
static void append_text(const struct column_printer *self, struct slice bytes, struct buffer *text)
{
    charset_append(self->charset, bytes, text);
    if (!self->column.is_in_key || LIKELY(charset_converts_exactly(self->charset, bytes)))
        return;
    buffer_append_text(text, REPLACEMENT_CHARACTER);
    finish(text, put_hex(buffer_reserve(text, 2 * bytes.length), bytes.data, bytes.length));
}

bool column_printer_append_bytes(const struct column_printer *self, struct slice bytes,
                                 struct print_scratch *scratch, struct buffer *text)
{
    if (self->is_binary)
        return append_binary(&self->column, bytes, text);
    if (self->column.kind == KIND_VECTOR)
        return append_vector(bytes, text);
    if (self->column.kind == KIND_BIT)
        return finish(text, decimal_put(buffer_reserve(text, NUMBER_TEXT_MAX), big_endian(bytes)));
    if (self->column.kind == KIND_JSON_TEXT)
        append_json_text(self, bytes, scratch, text);
    else
        append_text(self, bytes, text);
    return true;
}

/* 0 is the empty value that a wrong label becomes outside strict mode. */
static bool append_enum(const struct text_list *labels, uint64_t number, struct buffer *text)
{
    if (number > 0 && number <= labels->count)
        buffer_append_text(text, labels->items[number - 1]);
    return number <= labels->count;
}

/* Like the server, it puts no comma after nothing, even if that is an empty label. */
static bool append_set(const struct text_list *labels, uint64_t bits, struct buffer *text)
{
    for (size_t index = 0, start = text->length; index < labels->count && bits != 0; index++, bits >>= 1) {
        if (bits % 2 == 0)
            continue;
        if (text->length > start)
            buffer_append_byte(text, ',');
        buffer_append_text(text, labels->items[index]);
    }
    return bits == 0;
}

static uint8_t *put_uuid(uint8_t *out, const uint8_t *bytes)
{
    static const uint8_t lengths[] = {4, 2, 2, 2, 6};
    for (size_t part = 0; part < COUNT_OF(lengths); bytes += lengths[part++]) {
        *out = '-';
        out = put_hex(out + (part > 0), bytes, lengths[part]);
    }
    return out;
}

static uint8_t *put_inet4(uint8_t *out, const uint8_t *bytes)
{
    for (size_t index = 0; index < INET4_SIZE; index++) {
        *out = '.';
        out = decimal_put(out + (index > 0), bytes[index]);
    }
    return out;
}

/* Unlike inet_ntop, MariaDB also leaves out a single word of zeros. */
static uint8_t *put_inet6(uint8_t *out, const uint8_t *bytes)
{
    size_t gap = INET6_WORDS;
    size_t gap_length = 0;
    for (size_t word = 0, run = 0; word < INET6_WORDS; word++) {
        run = load_be16(bytes + 2 * word) == 0 ? run + 1 : 0;
        if (run > gap_length) {
            gap = word + 1 - run;
            gap_length = run;
        }
    }
    bool ends_in_inet4 =
        gap == 0 && (gap_length == 6 || (gap_length == 5 && load_be16(bytes + 10) == 0xffff));
    for (size_t word = 0; word < INET6_WORDS; word++) {
        if (word == gap) {
            out = mempcpy(out, "::", word == 0 ? 2 : 1);
            word += gap_length - 1;
            continue;
        }
        if (word == 6 && ends_in_inet4)
            return put_inet4(out, bytes + 12);
        unsigned value = load_be16(bytes + 2 * word);
        for (int shift = 12; shift >= 0; shift -= 4)
            if (value >> shift != 0 || shift == 0)
                *out++ = (uint8_t)HEX_DIGITS[value >> shift & 0xf];
        if (word + 1 < INET6_WORDS)
            *out++ = ':';
    }
    return out;
}

/* They are logged as BINARY, so without the zeros at their end. */
static uint8_t *put_identifier(uint8_t *out, const struct mysql_column *column, struct slice stored)
{
    uint8_t bytes[UUID_SIZE] = {0};
    if (stored.length > LESSER(column->size, sizeof bytes))
        return NULL;
    memcpy(bytes, stored.data, stored.length);
    return (column->kind == KIND_UUID    ? put_uuid
            : column->kind == KIND_INET4 ? put_inet4
                                         : put_inet6)(out, bytes);
}

/* The sums turn -0 into 0, since a scan of MariaDB cannot tell them apart. */
static uint8_t *put_stored_real(uint8_t *out, struct slice stored)
{
    union {
        float single;
        double real;
    } value = {.real = 0};
    memcpy(&value, stored.data, stored.length);
    return stored.length == sizeof(float) ? shortest_put_float(out, value.single + 0.0F)
                                          : shortest_put_double(out, value.real + 0.0);
}

/* A value that is not empty starts with 0 if it was too short to compress. */
static bool expand(struct print_scratch *scratch, struct slice *stored)
{
    if (stored->length > 0 && stored->data[0] != 0)
        return inflater_expand(&scratch->inflater, stored);
    *stored = slice_after(*stored, LESSER(stored->length, 1));
    return true;
}

bool column_printer_append(const struct column_printer *self, struct slice stored,
                           struct print_scratch *scratch, struct buffer *text)
{
    const struct mysql_column *column = &self->column;
    uint8_t *out = buffer_reserve(text, NUMBER_TEXT_MAX);
    switch (column->kind) {
    case KIND_FLOAT:
    case KIND_DOUBLE:
        return finish(text, put_stored_real(out, stored));
    case KIND_YEAR:
        return finish(text, decimal_put(out, stored.data[0] > 0 ? FIRST_YEAR + stored.data[0] : 0));
    case KIND_ENUM:
        return append_enum(&column->labels, little_endian(stored), text);
    case KIND_SET:
        return append_set(&column->labels, little_endian(stored), text);
    case KIND_JSON:
        return binary_json_append(stored, text);
    case KIND_UUID:
    case KIND_INET4:
    case KIND_INET6:
        return finish(text, put_identifier(out, column, stored));
    default:
        return (!column->is_compressed || expand(scratch, &stored)) &&
               column_printer_append_bytes(self, stored, scratch, text);
    }
}
