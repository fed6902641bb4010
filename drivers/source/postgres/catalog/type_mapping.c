#include "drivers/source/postgres/catalog/type_mapping.h"

#define MODIFIER_HEADER 4 /* a numeric's modifier counts from here */
#define SECOND_DIGITS_MAX 6

static const struct builtin {
    uint32_t oid;
    struct data_type type;
} builtins[] = {
    {OID_BOOL, {.kind = TYPE_BOOLEAN}},
    {OID_BYTEA, {.kind = TYPE_BINARY, .spelling = SPELLING_HEX}},
    {OID_INT2, {.kind = TYPE_INTEGER, .precision = 16}},
    {OID_INT4, {.kind = TYPE_INTEGER, .precision = 32}},
    {OID_INT8, {.kind = TYPE_INTEGER, .precision = 64}},
    {OID_OID, {.kind = TYPE_UNSIGNED, .precision = 32}},
    {OID_FLOAT4, {.kind = TYPE_FLOAT, .precision = 32}},
    {OID_FLOAT8, {.kind = TYPE_FLOAT, .precision = 64}},
    {OID_NUMERIC, {.kind = TYPE_DECIMAL}},
    {OID_UUID, {.kind = TYPE_UUID}},
    {OID_JSON, {.kind = TYPE_JSON}},
    {OID_JSONB, {.kind = TYPE_JSON}},
    {OID_DATE, {.kind = TYPE_DATE}},
    {OID_TIME, {.kind = TYPE_TIME}},
    {OID_TIMESTAMP, {.kind = TYPE_TIMESTAMP}},
    {OID_TIMESTAMPTZ, {.kind = TYPE_TIMESTAMPTZ}},
    {OID_INTERVAL, {.kind = TYPE_INTERVAL}},
};

static struct data_type scalar_of(uint32_t oid, int32_t modifier)
{
    struct data_type type = {.kind = TYPE_STRING};
    for (size_t index = 0; index < COUNT_OF(builtins); index++)
        if (builtins[index].oid == oid)
            type = builtins[index].type;
    if (type.kind == TYPE_DECIMAL && modifier >= MODIFIER_HEADER) {
        /* The precision is in the high half, and the scale in 11 bits with a sign. */
        type.precision = (uint32_t)(modifier - MODIFIER_HEADER) >> 16;
        type.scale = (((modifier - MODIFIER_HEADER) & 0x7ff) ^ 0x400) - 0x400;
    } else if (type.kind >= TYPE_TIME && type.kind <= TYPE_INTERVAL) {
        /* An interval's high half names its fields. With no precision the low half is all ones. */
        type.precision = LESSER((uint32_t)modifier & 0xffff, SECOND_DIGITS_MAX);
    }
    return type;
}

static struct data_type map_type(const struct types *types, uint32_t oid, int32_t modifier, unsigned depth)
{
    const struct type *type = types_find(types, oid);
    for (; type != NULL && type->category == 'd'; type = types_find(types, oid)) {
        oid = type->inner;
        modifier = modifier >= 0 ? modifier : type->modifier;
    }
    if (type == NULL || depth == NESTING_MAX)
        return scalar_of(oid, modifier);
    struct data_type mapped = {0};
    if (type->category == 'a') {
        const struct type *element = types_find(types, type->inner);
        mapped.kind = TYPE_LIST;
        mapped.spelling = oid == OID_INT2VECTOR || oid == OID_OIDVECTOR ? SPELLING_SPACES : SPELLING_BRACES;
        mapped.delimiter = element != NULL ? (uint8_t)element->delimiter : ',';
        data_type_add_child(&mapped, "element", map_type(types, type->inner, modifier, depth + 1));
    } else if (type->category == 'c') {
        mapped = (struct data_type){.kind = TYPE_STRUCT, .spelling = SPELLING_PARENTHESES};
        VECTOR_EACH (field, type->parts)
            data_type_add_child(&mapped, field->name,
                                map_type(types, field->oid, field->modifier, depth + 1));
    } else if (type_is_hstore(type)) {
        mapped = (struct data_type){.kind = TYPE_MAP, .spelling = SPELLING_ARROWS};
        data_type_add_child(&mapped, "key", (struct data_type){.kind = TYPE_STRING});
        data_type_add_child(&mapped, "value", (struct data_type){.kind = TYPE_STRING});
    } else {
        mapped = scalar_of(oid, modifier);
    }
    return mapped;
}

struct data_type data_type_of(const struct types *types, uint32_t oid, int32_t modifier)
{
    return map_type(types, oid, modifier, 0);
}
