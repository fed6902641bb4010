#include "dataplane/format/parquet/change_schema.h"

#include <strings.h>

#include "dataplane/format/parquet/typed_value.h"

#define WIDE_DECIMAL_SCALE 9
#define UNSIGNED_LONG_DIGITS 20

const char *const operation_names[OPERATIONS] = {"upsert", "delete", "truncate", "delete_where"};

static const struct own {
    const char *name;
    enum parquet_type type;
} own_fields[OWN_FIELDS] = {
    {EXACT_NAME, PARQUET_MAP},      {"__op__", PARQUET_STRING},    {"__updated__", PARQUET_LONG},
    {"__counter__", PARQUET_LONG},  {SOURCE_NAME, PARQUET_STRING}, {"__unchanged__", PARQUET_LIST},
    {"__gap__", PARQUET_BOOLEAN},   {"__where__", PARQUET_STRING}, {"__moved_from__", PARQUET_STRUCT},
    {"__before__", PARQUET_STRUCT},
};

const char *own_field_name(enum own_field field)
{
    return own_fields[field].name;
}

bool is_stored_as_json(const struct data_type *type)
{
    if (type->kind == TYPE_LIST)
        type = &type->children.items->type;
    return type->kind >= TYPE_LIST;
}

/* Parquet's scale is from 0 to the precision. */
static void make_decimal(struct parquet_field *field, const struct data_type *type, enum wide_numeric numeric)
{
    int64_t scale = GREATER(type->scale, 0);
    int64_t precision = GREATER((int64_t)type->precision - type->scale, 0) + scale;
    bool is_wide = type->precision == 0 || precision > PARQUET_DECIMAL_DIGITS_MAX;
    if (is_wide && numeric != WIDE_NUMERIC_DECIMAL) {
        field->type = numeric == WIDE_NUMERIC_DOUBLE ? PARQUET_DOUBLE : PARQUET_STRING;
        return;
    }
    field->type = PARQUET_DECIMAL;
    field->precision = (uint8_t)(is_wide ? PARQUET_DECIMAL_DIGITS_MAX : precision);
    field->scale = (uint8_t)(is_wide ? WIDE_DECIMAL_SCALE : scale);
}

static enum parquet_type plain_type_of(const struct data_type *type)
{
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return PARQUET_BOOLEAN;
    case TYPE_INTEGER:
        return type->precision <= 32 ? PARQUET_INT : PARQUET_LONG;
    case TYPE_UNSIGNED:
        return type->precision < 32 ? PARQUET_INT : PARQUET_LONG;
    case TYPE_FLOAT:
        return type->precision <= 32 ? PARQUET_FLOAT : PARQUET_DOUBLE;
    case TYPE_BINARY:
        return PARQUET_BINARY;
    case TYPE_UUID:
        return PARQUET_UUID;
    case TYPE_DATE:
        return PARQUET_DATE;
    case TYPE_TIME:
        return PARQUET_TIME;
    case TYPE_TIMESTAMP:
        return PARQUET_TIMESTAMP;
    case TYPE_TIMESTAMPTZ:
        return PARQUET_TIMESTAMPTZ;
    case TYPE_INTERVAL:
        return PARQUET_STRUCT;
    default:
        return PARQUET_STRING;
    }
}

static struct parquet_field *add_single(struct parquet_field *parent, const char *name,
                                        const struct data_type *type, enum wide_numeric numeric)
{
    struct parquet_field *field = parquet_field_add(parent, name, plain_type_of(type));
    if (type->kind == TYPE_DECIMAL)
        make_decimal(field, type, numeric);
    if (type->kind == TYPE_UNSIGNED && type->precision >= 64) /* Iceberg has no unsigned types */
        make_decimal(field, &(struct data_type){.precision = UNSIGNED_LONG_DIGITS}, numeric);
    if (type->kind == TYPE_INTERVAL) {
        parquet_field_add(field, "months", PARQUET_INT);
        parquet_field_add(field, "days", PARQUET_INT);
        parquet_field_add(field, "microseconds", PARQUET_LONG);
    }
    return field;
}

struct parquet_field *change_schema_add_column(struct parquet_field *parent, const char *name,
                                               const struct data_type *type, enum wide_numeric numeric)
{
    if (type->kind != TYPE_LIST)
        return add_single(parent, name, type, numeric);
    struct parquet_field *list = parquet_field_add(parent, name, PARQUET_LIST);
    add_single(list, "element", &type->children.items->type, numeric);
    return list;
}

struct parquet_field *change_schema_add_own(struct parquet_field *parent, enum own_field field)
{
    struct parquet_field *own = parquet_field_add(parent, own_fields[field].name, own_fields[field].type);
    if (own->type == PARQUET_LIST)
        parquet_field_add(own, "element", PARQUET_STRING);
    if (own->type == PARQUET_MAP) {
        parquet_field_add(own, "key", PARQUET_STRING)->is_required = true;
        parquet_field_add(own, "value", PARQUET_STRING);
    }
    return own;
}

static bool is_taken(const struct parquet_field *parent, const char *name)
{
    for (size_t own = 0; own < OWN_FIELDS; own++)
        if (strcasecmp(name, own_fields[own].name) == 0)
            return true;
    VECTOR_EACH (child, parent->children)
        if (strcasecmp(name, child->name) == 0)
            return true;
    return strcasecmp(name, HIDDEN_KEY_NAME) == 0;
}

char *change_schema_free_name(const struct parquet_field *parent, const char *name)
{
    struct buffer text = {0};
    text_append_utf8(&text, slice_of(name, strlen(name)));
    if (text.length == 0)
        return text_copy(HIDDEN_KEY_NAME);
    while (is_taken(parent, buffer_text(&text)))
        buffer_append_byte(&text, '_');
    return buffer_text(&text);
}

/* Of the columns at these places, or of the first `count`. */
static void add_old_row(struct parquet_field *schema, enum own_field own, const uint32_t *places,
                        size_t count)
{
    struct parquet_field *row = change_schema_add_own(schema, own);
    for (size_t index = 0; index < count; index++)
        *VECTOR_PUSH(row->children) =
            parquet_field_copy(&schema->children.items[places != NULL ? places[index] : index]);
    change_schema_add_own(row, OWN_EXACT);
}

struct parquet_field change_schema_of(const struct layout *layout, bool diff, enum wide_numeric numeric)
{
    struct parquet_field schema = {.type = PARQUET_STRUCT};
    VECTOR_EACH (column, layout->columns) {
        char *name = change_schema_free_name(&schema, column->name);
        change_schema_add_column(&schema, name, &column->type, numeric);
        free(name);
    }
    for (enum own_field own = 0; own < OWN_MOVED_FROM; own++)
        change_schema_add_own(&schema, own);
    if (layout->key.count > 0)
        add_old_row(&schema, OWN_MOVED_FROM, layout->key.items, layout->key.count);
    if (diff || layout->key.count == 0)
        add_old_row(&schema, OWN_BEFORE, NULL, layout->columns.count);
    return schema;
}
