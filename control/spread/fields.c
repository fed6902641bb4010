#include "control/spread/fields.h"

json_t *fields_write(const struct field *table, const void *owner, json_t *object)
{
    for (const struct field *field = table; field->name != NULL; field++) {
        const void *value = (const char *)owner + field->offset;
        json_object_set_new(object, field->name,
                            field->type == FIELD_FLAG     ? json_boolean(*(const bool *)value)
                            : field->type == FIELD_NUMBER ? json_integer(*(const int64_t *)value)
                                                          : json_text_or_null(*(const char *const *)value));
    }
    return object;
}

void fields_read(const struct field *table, void *owner, const json_t *object)
{
    for (const struct field *field = table; field->name != NULL; field++) {
        void *value = (char *)owner + field->offset;
        if (field->type == FIELD_FLAG)
            *(bool *)value = field_is_true(object, field->name);
        else if (field->type == FIELD_NUMBER)
            *(int64_t *)value = field_integer(object, field->name);
        else
            *(const char **)value = json_string_value(json_object_get(object, field->name));
    }
}

void fields_add_growth(const struct field *table, void *owner, const json_t *object, const json_t *earlier)
{
    for (const struct field *field = table; field->name != NULL; field++) {
        uint64_t count = (uint64_t)field_integer(object, field->name);
        uint64_t before = (uint64_t)field_integer(earlier, field->name);
        *(uint64_t *)((char *)owner + field->offset) += count >= before ? count - before : count;
    }
}
