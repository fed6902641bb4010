#include "drivers/source/etcd/rows.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "drivers/source/column_rules.h"
#include "frontier/base/utf8.h"
#include "frontier/schema/row.h"

static const char *const number_columns[] = {"create_revision", "mod_revision", "version", "lease"};

/* A column has the same id in each variant that has it. */
enum column_id {
    KEY_ID = 1,
    KEY_BASE64_ID,
    VALUE_ID,
    VALUE_BASE64_ID,
    KEY_OBJECT_ID,
    FIRST_NUMBER_ID
};

static void add_column(struct layout *layout, const char *name, char shape, uint32_t id,
                       struct data_type type)
{
    column_describe(layout_add_column(layout, name, (char[]){shape, '\0'}, 0), id, false, type);
}

static void describe(struct layout *layout, unsigned variant)
{
    const struct data_type text = {.kind = TYPE_STRING};
    const struct data_type binary = {.kind = TYPE_BINARY, .spelling = SPELLING_BASE64};
    *layout = (struct layout){.serial = 1, .variant = variant, .topic = text_copy(ETCD_TOPIC)};
    if (variant & ETCD_BINARY_KEY)
        add_column(layout, "key_base64", SHAPE_TEXT, KEY_BASE64_ID, binary);
    else
        add_column(layout, "key", SHAPE_TEXT, KEY_ID, text);
    layout->columns.items[0].is_required = true;
    if (variant & ETCD_BINARY_VALUE)
        add_column(layout, "value_base64", SHAPE_TEXT, VALUE_BASE64_ID, binary);
    else
        add_column(layout, "value", SHAPE_TEXT, VALUE_ID, text);
    for (uint32_t index = 0; index < COUNT_OF(number_columns); index++)
        add_column(layout, number_columns[index], SHAPE_NUMBER, FIRST_NUMBER_ID + index,
                   (struct data_type){.kind = TYPE_INTEGER, .precision = 64});
    /* Any string could be another key's text, so a binary key stands in `key` as an object. A column without
     * a name shows nowhere else. */
    if (variant & ETCD_BINARY_KEY)
        add_column(layout, "", SHAPE_JSON, KEY_OBJECT_ID, (struct data_type){.kind = TYPE_JSON});
    *VECTOR_PUSH(layout->key) = variant & ETCD_BINARY_KEY ? (uint32_t)layout->columns.count - 1 : 0;
}

void etcd_rows_init(struct etcd_rows *self)
{
    *self = (struct etcd_rows){.variant_bits = ETCD_BINARY_KEY | ETCD_BINARY_VALUE};
    for (unsigned variant = 0; variant < ETCD_VARIANTS; variant++)
        describe(&self->layouts[variant], variant);
}

void etcd_rows_free(struct etcd_rows *self)
{
    for (unsigned variant = 0; variant < ETCD_VARIANTS; variant++)
        layout_free(&self->layouts[variant]);
    buffer_free(&self->row);
}

static void join_variants(struct etcd_rows *self, size_t column, unsigned binary_bit)
{
    enum treatment strictest = GREATER(self->layouts[0].columns.items[column].treatment,
                                       self->layouts[binary_bit].columns.items[column].treatment);
    for (unsigned variant = 0; variant < ETCD_VARIANTS; variant++)
        self->layouts[variant].columns.items[column].treatment = strictest;
    if (strictest != TREATMENT_PLAIN)
        self->variant_bits &= ~binary_bit;
}

bool etcd_rows_take_rules(struct etcd_rows *self, const struct text_list *options, struct error *error)
{
    if (!column_rules_apply(options, self->layouts, ETCD_VARIANTS, error))
        return false;
    join_variants(self, 0, ETCD_BINARY_KEY);
    join_variants(self, 1, ETCD_BINARY_VALUE);
    return column_rules_check_key(self->layouts, ETCD_TOPIC, error);
}

unsigned etcd_variant_of(const struct etcd_rows *self, const Etcd__Pair *pair)
{
    return self->variant_bits & ((utf8_is_valid(grpc_slice(pair->key)) ? 0 : ETCD_BINARY_KEY) |
                                 (utf8_is_valid(grpc_slice(pair->value)) ? 0 : ETCD_BINARY_VALUE));
}

static void put_base64(struct buffer *row, struct slice bytes)
{
    uint8_t *out = buffer_reserve(row, bytes.length / 3 * 4 + 5);
    row->length += (size_t)EVP_EncodeBlock(out, bytes.data, (int)bytes.length);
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
        line_put_text(row, bytes);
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
