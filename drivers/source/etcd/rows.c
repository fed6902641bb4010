#include "drivers/source/etcd/rows.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "frontier/base/utf8.h"
#include "frontier/schema/row.h"

static const char *const number_columns[] = {"create_revision", "mod_revision", "version", "lease"};

static void describe(struct layout *layout, unsigned variant)
{
    const char text[] = {SHAPE_TEXT, '\0'};
    *layout = (struct layout){.serial = 1, .variant = variant, .topic = text_copy(ETCD_TOPIC)};
    layout_add_column(layout, variant & ETCD_BINARY_KEY ? "key_base64" : "key", text, 0);
    layout_add_column(layout, variant & ETCD_BINARY_VALUE ? "value_base64" : "value", text, 0);
    for (size_t index = 0; index < COUNT_OF(number_columns); index++)
        layout_add_column(layout, number_columns[index], (char[]){SHAPE_NUMBER, '\0'}, 0);
    /* Any string could be another key's text, so a binary key stands in `key` as an object. A column without
     * a name shows nowhere else. */
    if (variant & ETCD_BINARY_KEY)
        layout_add_column(layout, "", (char[]){SHAPE_JSON, '\0'}, 0);
    *VECTOR_PUSH(layout->key) = variant & ETCD_BINARY_KEY ? (uint32_t)layout->columns.count - 1 : 0;
}

void etcd_rows_init(struct etcd_rows *self)
{
    *self = (struct etcd_rows){0};
    for (unsigned variant = 0; variant < ETCD_VARIANTS; variant++)
        describe(&self->layouts[variant], variant);
}

void etcd_rows_free(struct etcd_rows *self)
{
    for (unsigned variant = 0; variant < ETCD_VARIANTS; variant++)
        layout_free(&self->layouts[variant]);
    buffer_free(&self->row);
}

unsigned etcd_variant_of(const Etcd__Pair *pair)
{
    return (utf8_is_valid(grpc_slice(pair->key)) ? 0 : ETCD_BINARY_KEY) |
           (utf8_is_valid(grpc_slice(pair->value)) ? 0 : ETCD_BINARY_VALUE);
}

static void put_base64(struct buffer *row, struct slice bytes)
{
    uint8_t *out = buffer_reserve(row, bytes.length / 3 * 4 + 5);
    row->length += (size_t)EVP_EncodeBlock(out, bytes.data, (int)bytes.length);
}

static void put_escaped(struct buffer *row, struct slice text)
{
    uint8_t *out = buffer_reserve(row, 2 * text.length);
    for (size_t index = 0; index < text.length; index++) {
        uint8_t byte = text.data[index];
        if (byte == '\\' || byte == '\t' || byte == '\n')
            *out++ = '\\';
        *out++ = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte;
    }
    row->length = (size_t)(out - row->data);
}

static void put_column(struct buffer *row, const Etcd__Pair *pair, unsigned variant, size_t column,
                       bool escapes)
{
    const int64_t numbers[] = {pair->create_revision, pair->mod_revision, pair->version, pair->lease};
    struct slice bytes = grpc_slice(column == 1 ? pair->value : pair->key);
    if (column == 2 + COUNT_OF(numbers)) {
        buffer_append_text(row, "{\"base64\":\"");
        put_base64(row, bytes);
        buffer_append_text(row, "\"}");
    } else if (column >= 2) {
        buffer_printf(row, "%" PRId64, numbers[column - 2]);
    } else if (variant & (column == 0 ? ETCD_BINARY_KEY : ETCD_BINARY_VALUE)) {
        put_base64(row, bytes);
    } else if (escapes) {
        put_escaped(row, bytes);
    } else {
        buffer_append(row, bytes.data, bytes.length);
    }
}

struct slice etcd_rows_tuple(struct etcd_rows *self, const Etcd__Pair *pair, unsigned variant)
{
    struct buffer *row = &self->row;
    size_t count = self->layouts[variant].columns.count;
    buffer_assign(row, slice_of((uint8_t[]){0, (uint8_t)count}, 2));
    for (size_t column = 0; column < count; column++) {
        buffer_append(row, (uint8_t[]){VALUE_TEXT, 0, 0, 0, 0}, 5);
        size_t start = row->length;
        put_column(row, pair, variant, column, false);
        store_be32(row->data + start - 4, (uint32_t)(row->length - start));
    }
    return buffer_slice(row);
}

struct slice etcd_rows_line(struct etcd_rows *self, const Etcd__Pair *pair, unsigned variant)
{
    size_t count = self->layouts[variant].columns.count;
    self->row.length = 0;
    for (size_t column = 0; column < count; column++) {
        put_column(&self->row, pair, variant, column, true);
        buffer_append_byte(&self->row, column + 1 < count ? '\t' : '\n');
    }
    return buffer_slice(&self->row);
}
