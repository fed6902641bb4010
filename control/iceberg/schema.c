#include "control/iceberg/schema.h"

#include <stdio.h>

#include "control/api/json_fields.h"

static const char *const type_names[] = {[PARQUET_BOOLEAN] = "boolean",
                                         [PARQUET_INT] = "int",
                                         [PARQUET_LONG] = "long",
                                         [PARQUET_FLOAT] = "float",
                                         [PARQUET_DOUBLE] = "double",
                                         [PARQUET_DECIMAL] = "decimal",
                                         [PARQUET_DATE] = "date",
                                         [PARQUET_TIME] = "time",
                                         [PARQUET_TIMESTAMP] = "timestamp",
                                         [PARQUET_TIMESTAMPTZ] = "timestamptz",
                                         [PARQUET_STRING] = "string",
                                         [PARQUET_BINARY] = "binary",
                                         [PARQUET_UUID] = "uuid",
                                         [PARQUET_LIST] = "list",
                                         [PARQUET_MAP] = "map",
                                         [PARQUET_STRUCT] = "struct"};

/* A struct's fields before their children, as catalogs number them. */
void iceberg_schema_number(struct parquet_field *schema, int32_t *last_id)
{
    VECTOR_EACH (field, schema->children)
        if (field->id == 0)
            field->id = ++*last_id;
    VECTOR_EACH (field, schema->children)
        iceberg_schema_number(field, last_id);
}

int32_t iceberg_schema_last_id(const struct parquet_field *schema)
{
    int32_t last = 0;
    VECTOR_EACH (field, schema->children) {
        int32_t below = iceberg_schema_last_id(field);
        last = GREATER(last, GREATER(field->id, below));
    }
    return last;
}

bool iceberg_schema_equal(const struct parquet_field *a, const struct parquet_field *b)
{
    json_t *first = iceberg_schema_to_json(a, 0);
    json_t *second = iceberg_schema_to_json(b, 0);
    bool is_equal = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return is_equal;
}

static json_t *type_to_json(const struct parquet_field *field);

static json_t *struct_to_json(const struct parquet_field *parent)
{
    json_t *fields = json_array();
    VECTOR_EACH (field, parent->children)
        json_array_append_new(fields,
                              json_pack("{si so sb so}", "id", field->id, "name", json_text(field->name),
                                        "required", field->is_required, "type", type_to_json(field)));
    return json_pack("{ss so}", "type", "struct", "fields", fields);
}

static json_t *type_to_json(const struct parquet_field *field)
{
    const struct parquet_field *child = field->children.items;
    switch (field->type) {
    case PARQUET_STRUCT:
        return struct_to_json(field);
    case PARQUET_LIST:
        return json_pack("{ss si so sb}", "type", "list", "element-id", child->id, "element",
                         type_to_json(child), "element-required", child->is_required);
    case PARQUET_MAP:
        return json_pack("{ss si so si so sb}", "type", "map", "key-id", child[0].id, "key",
                         type_to_json(&child[0]), "value-id", child[1].id, "value", type_to_json(&child[1]),
                         "value-required", child[1].is_required);
    case PARQUET_DECIMAL:
        return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
    default:
        return json_string(type_names[field->type]);
    }
}

json_t *iceberg_schema_to_json(const struct parquet_field *schema, int64_t schema_id)
{
    json_t *json = struct_to_json(schema);
    json_object_set_new(json, "schema-id", json_integer(schema_id));
    return json;
}

/* Reads a few digits, after any spaces and before `end`. */
static bool take_number(const char **text, char end, uint8_t *number)
{
    char *after = NULL;
    long value = strtol(*text, &after, 10);
    bool is_valid = after != *text && *after == end && value >= 0 && value <= PARQUET_DECIMAL_DIGITS_MAX;
    *number = (uint8_t)value;
    *text = after + is_valid;
    return is_valid;
}

static bool read_primitive(const char *name, struct parquet_field *field)
{
    if (strncmp(name, "decimal(", strlen("decimal(")) == 0) {
        name += strlen("decimal(");
        field->type = PARQUET_DECIMAL;
        return take_number(&name, ',', &field->precision) && take_number(&name, ')', &field->scale) &&
               field->precision > 0 && field->scale <= field->precision;
    }
    for (field->type = 0; field->type < PARQUET_LIST; field->type++)
        if (field->type != PARQUET_DECIMAL && strcmp(name, type_names[field->type]) == 0)
            return true;
    return false;
}

static bool read_type(const json_t *type, struct parquet_field *field, unsigned depth);

/* The three keys are those of its id, its type and whether it is required, which is NULL for always. */
static bool read_child(struct parquet_field *parent, const char *name, const json_t *json, const char *id_key,
                       const char *type_key, const char *required_key, unsigned depth)
{
    json_int_t id = json_integer_value(json_object_get(json, id_key));
    struct parquet_field *field = parquet_field_add(parent, name, PARQUET_STRUCT);
    field->id = (int32_t)id;
    field->is_required = required_key == NULL || field_is_true(json, required_key);
    return id > 0 && id <= INT32_MAX && depth < PARQUET_DEPTH_MAX &&
           read_type(json_object_get(json, type_key), field, depth + 1);
}

static bool read_type(const json_t *type, struct parquet_field *field, unsigned depth)
{
    if (json_is_string(type))
        return depth > 0 && read_primitive(json_string_value(type), field);
    const char *kind = field_text(type, "type");
    field->type = strcmp(kind, "list") == 0  ? PARQUET_LIST
                  : strcmp(kind, "map") == 0 ? PARQUET_MAP
                                             : PARQUET_STRUCT;
    if (field->type == PARQUET_LIST)
        return read_child(field, "element", type, "element-id", "element", "element-required", depth);
    if (field->type == PARQUET_MAP)
        return read_child(field, "key", type, "key-id", "key", NULL, depth) &&
               read_child(field, "value", type, "value-id", "value", "value-required", depth);
    const json_t *children = json_object_get(type, "fields");
    EACH_ELEMENT (child, children)
        if (!read_child(field, field_text(child, "name"), child, "id", "type", "required", depth))
            return false;
    return field->children.count > 0;
}

bool iceberg_schema_from_json(const json_t *json, struct parquet_field *schema)
{
    schema->name = text_copy("table");
    return read_type(json, schema, 0) && schema->type == PARQUET_STRUCT;
}
