#include "drivers/parquet/leaf.h"

enum physical_type physical_type_of(const struct parquet_field *leaf)
{
    switch (parquet_field_width(leaf)) {
    case 0:
        return PHYSICAL_BYTES;
    case 1:
        return PHYSICAL_BOOLEAN;
    case 4:
        return leaf->type == PARQUET_FLOAT ? PHYSICAL_FLOAT : PHYSICAL_INT32;
    case 8:
        return leaf->type == PARQUET_DOUBLE ? PHYSICAL_DOUBLE : PHYSICAL_INT64;
    default:
        return PHYSICAL_FIXED;
    }
}

const char *repeated_group_of(const struct parquet_field *field)
{
    return field->type == PARQUET_LIST ? "list" : field->type == PARQUET_MAP ? "key_value" : NULL;
}

static void add_below(struct leaves *leaves, const struct parquet_field *field, struct leaf leaf)
{
    INVARIANT(leaf.path_length + 2U <= COUNT_OF(leaf.path));
    leaf.path[leaf.path_length++] = field->name;
    leaf.definition += !field->is_required;
    if (repeated_group_of(field) != NULL) {
        INVARIANT(!leaf.is_repeated);
        leaf.path[leaf.path_length++] = repeated_group_of(field);
        leaf.definition++;
        leaf.is_repeated = true;
    }
    VECTOR_EACH (child, field->children)
        add_below(leaves, child, leaf);
    if (field->children.count > 0)
        return;
    leaf.field = field;
    leaf.physical = physical_type_of(field);
    leaf.width = (uint8_t)parquet_field_width(field);
    *VECTOR_PUSH(*leaves) = leaf;
}

void leaves_add(struct leaves *leaves, const struct parquet_field *field)
{
    add_below(leaves, field, (struct leaf){0});
}

struct leaves leaves_of(const struct parquet_field *schema)
{
    struct leaves leaves = {0};
    VECTOR_EACH (field, schema->children)
        leaves_add(&leaves, field);
    return leaves;
}
