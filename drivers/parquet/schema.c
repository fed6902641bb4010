#include "drivers/parquet/schema.h"

struct parquet_field *parquet_field_add(struct parquet_field *parent, const char *name,
                                        enum parquet_type type)
{
    struct parquet_field *child = VECTOR_PUSH(parent->children);
    *child = (struct parquet_field){.name = text_copy(name), .type = type};
    return child;
}

struct parquet_field parquet_field_copy(const struct parquet_field *field)
{
    struct parquet_field copy = *field;
    copy.name = field->name != NULL ? text_copy(field->name) : NULL;
    VECTOR_COPY(copy.children, field->children);
    VECTOR_EACH (child, copy.children)
        *child = parquet_field_copy(child);
    return copy;
}

void parquet_field_free(struct parquet_field *field)
{
    VECTOR_EACH (child, field->children)
        parquet_field_free(child);
    VECTOR_FREE(field->children);
    free(field->name);
    field->name = NULL;
}

int parquet_field_find(const struct parquet_field *parent, const char *name)
{
    VECTOR_EACH (child, parent->children)
        if (strcmp(child->name, name) == 0)
            return (int)(child - parent->children.items);
    return -1;
}

int parquet_field_find_id(const struct parquet_field *parent, int32_t id)
{
    VECTOR_EACH (child, parent->children)
        if (child->id == id)
            return (int)(child - parent->children.items);
    return -1;
}

bool parquet_field_same_type(const struct parquet_field *a, const struct parquet_field *b)
{
    bool is_same = a->type == b->type && a->precision == b->precision && a->scale == b->scale &&
                   a->is_required == b->is_required && a->children.count == b->children.count;
    for (size_t index = 0; is_same && index < a->children.count; index++)
        is_same = parquet_field_same_type(&a->children.items[index], &b->children.items[index]);
    return is_same;
}

size_t parquet_field_width(const struct parquet_field *field)
{
    static const uint8_t widths[PARQUET_STRUCT + 1] = {
        [PARQUET_BOOLEAN] = 1,     [PARQUET_INT] = 4,  [PARQUET_LONG] = 8, [PARQUET_FLOAT] = 4,
        [PARQUET_DOUBLE] = 8,      [PARQUET_DATE] = 4, [PARQUET_TIME] = 8, [PARQUET_TIMESTAMP] = 8,
        [PARQUET_TIMESTAMPTZ] = 8, [PARQUET_UUID] = 16};
    if (field->type != PARQUET_DECIMAL)
        return widths[field->type];
    /* A digit takes 3.322 bits, and the sign one. */
    return field->precision <= 9 ? 4 : field->precision <= 18 ? 8 : (field->precision * 3322U / 1000 + 9) / 8;
}

size_t parquet_field_leaves(const struct parquet_field *field)
{
    return field->children.count == 0 ? 1 : parquet_field_first_leaf(field, field->children.count);
}

size_t parquet_field_first_leaf(const struct parquet_field *parent, size_t child)
{
    size_t leaves = 0;
    for (size_t index = 0; index < child; index++)
        leaves += parquet_field_leaves(&parent->children.items[index]);
    return leaves;
}
