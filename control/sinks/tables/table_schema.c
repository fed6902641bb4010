#include "control/sinks/tables/table_schema.h"

#include <jansson.h>

struct parquet_field table_schema_of_own(bool has_sources)
{
    struct parquet_field schema = {.name = text_copy("table"), .type = PARQUET_STRUCT};
    change_schema_add_own(&schema, OWN_EXACT);
    if (has_sources)
        change_schema_add_own(&schema, OWN_SOURCE);
    return schema;
}

void table_schema_add_own(struct parquet_field *schema, const struct parquet_field *present)
{
    static const char *const names[] = {EXACT_NAME, SOURCE_NAME};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        int place = parquet_field_find(present, names[index]);
        if (place >= 0)
            *VECTOR_PUSH(schema->children) = parquet_field_copy(&present->children.items[place]);
    }
}

char *table_schema_name(const struct parquet_field *schema, const char *column)
{
    return column[0] != '\0' ? change_schema_free_name(schema, column) : text_copy(HIDDEN_KEY_NAME);
}

/* NULL if no mapping has the field. */
static const char *wanted_name(struct mappings mappings, int32_t field, const struct parquet_field *present)
{
    int shown = parquet_field_find_id(present, field);
    const char *wanted = NULL;
    VECTOR_EACH (mapping, mappings) {
        int place = mapping_find_field(*mapping, field);
        if (place < 0)
            continue;
        const char *name = (*mapping)->columns.items[place].name;
        if (wanted == NULL || (shown >= 0 && strcmp(name, present->children.items[shown].name) == 0))
            wanted = name;
    }
    return wanted;
}

/* Of two fields that want one name, the older has it. */
static struct parquet_field name_fields(const struct table_columns *columns, struct mappings mappings,
                                        const struct parquet_field *present)
{
    struct parquet_field named = {.type = PARQUET_STRUCT};
    VECTOR_EACH (field, columns->fields.children) {
        const char *wanted = wanted_name(mappings, field->id, present);
        if (wanted == NULL)
            continue;
        struct parquet_field copy = parquet_field_copy(field);
        free(copy.name);
        copy.name = table_schema_name(&named, wanted);
        *VECTOR_PUSH(named.children) = copy;
    }
    return named;
}

struct parquet_field table_schema_of(const struct table_columns *columns, struct mappings mappings,
                                     const struct parquet_field *present)
{
    struct parquet_field named = name_fields(columns, mappings, present);
    struct parquet_field schema = {.name = text_copy("table"), .type = PARQUET_STRUCT};
    VECTOR_EACH (mapping, mappings)
        VECTOR_EACH (column, (*mapping)->columns)
            if (parquet_field_find_id(&schema, column->field) < 0)
                *VECTOR_PUSH(schema.children) =
                    parquet_field_copy(&named.children.items[parquet_field_find_id(&named, column->field)]);
    table_schema_add_own(&schema, present);
    parquet_field_free(&named);
    return schema;
}

static json_t *describe_mapping(const struct mapping *mapping)
{
    json_t *columns = json_array();
    json_t *key = json_array();
    VECTOR_EACH (column, mapping->columns)
        json_array_append_new(columns, json_pack("{si so so}", "id", column->field, "name",
                                                 json_string_nocheck(column->name), "form",
                                                 json_string_nocheck(column->form)));
    VECTOR_EACH (place, mapping->key)
        json_array_append_new(key, json_integer(mapping->columns.items[*place].field));
    return json_pack("{s[] so so}", "sources", "columns", columns, "key", key);
}

static bool has_equal(const json_t *a, const json_t *b, const char *name)
{
    return json_equal(json_object_get(a, name), json_object_get(b, name));
}

char *table_schema_describe(struct mappings mappings)
{
    json_t *groups = json_array();
    VECTOR_EACH (mapping, mappings) {
        json_t *own = describe_mapping(*mapping);
        json_t *group = NULL;
        size_t index = 0;
        while ((group = json_array_get(groups, index++)) != NULL &&
               !(has_equal(group, own, "columns") && has_equal(group, own, "key")))
            continue;
        if (group == NULL)
            json_array_append(groups, group = own);
        json_array_append_new(json_object_get(group, "sources"), json_string_nocheck((*mapping)->source));
        json_decref(own);
    }
    char *text = json_dumps(groups, JSON_COMPACT);
    json_decref(groups);
    return text != NULL ? text : text_copy("[]");
}
