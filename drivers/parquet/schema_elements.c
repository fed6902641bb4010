#include "drivers/parquet/schema_elements.h"

#include "drivers/parquet/leaf.h"

#define NONE (-1)

/* The numbers of parquet.thrift. */
enum {
    ELEMENT_TYPE = 1,
    ELEMENT_LENGTH,
    ELEMENT_REPETITION,
    ELEMENT_NAME,
    ELEMENT_CHILDREN,
    ELEMENT_CONVERTED,
    ELEMENT_SCALE,
    ELEMENT_PRECISION,
    ELEMENT_ID,
    ELEMENT_LOGICAL
};
enum {
    REQUIRED,
    OPTIONAL,
    REPEATED
};
enum {
    DECIMAL_SCALE = 1,
    DECIMAL_PRECISION
};
enum {
    TIME_IS_UTC = 1,
    TIME_UNIT,
    UNIT_MICROSECONDS = 2
};

/* A type's member of LogicalType, or 0, and the ConvertedType that older readers go by. */
static const struct annotation {
    uint8_t logical;
    int8_t converted;
} annotations[PARQUET_STRUCT + 1] = {
    [PARQUET_STRING] = {1, 0},       [PARQUET_MAP] = {2, 1},          [PARQUET_LIST] = {3, 3},
    [PARQUET_DECIMAL] = {5, 5},      [PARQUET_DATE] = {6, 6},         [PARQUET_TIME] = {7, NONE},
    [PARQUET_TIMESTAMP] = {8, NONE}, [PARQUET_TIMESTAMPTZ] = {8, 10}, [PARQUET_UUID] = {14, NONE},
};

static bool has_unit(enum parquet_type type)
{
    return type >= PARQUET_TIME && type <= PARQUET_TIMESTAMPTZ;
}

static void encode_logical(struct thrift_writer *thrift, const struct parquet_field *field)
{
    thrift_begin(thrift, ELEMENT_LOGICAL);
    thrift_begin(thrift, annotations[field->type].logical);
    if (field->type == PARQUET_DECIMAL) {
        thrift_put_i32(thrift, DECIMAL_SCALE, field->scale);
        thrift_put_i32(thrift, DECIMAL_PRECISION, field->precision);
    } else if (has_unit(field->type)) {
        thrift_put_bool(thrift, TIME_IS_UTC, field->type == PARQUET_TIMESTAMPTZ);
        thrift_begin(thrift, TIME_UNIT);
        thrift_put_empty(thrift, UNIT_MICROSECONDS);
        thrift_end(thrift);
    }
    thrift_end(thrift);
    thrift_end(thrift);
}

static void encode_element(struct thrift_writer *thrift, const struct parquet_field *field)
{
    struct annotation annotation = annotations[field->type];
    thrift_begin(thrift, THRIFT_ITEM);
    if (field->children.count == 0)
        thrift_put_i32(thrift, ELEMENT_TYPE, physical_type_of(field));
    if (physical_type_of(field) == PHYSICAL_FIXED)
        thrift_put_i32(thrift, ELEMENT_LENGTH, (int32_t)parquet_field_width(field));
    thrift_put_i32(thrift, ELEMENT_REPETITION, field->is_required ? REQUIRED : OPTIONAL);
    thrift_put_text(thrift, ELEMENT_NAME, field->name);
    if (field->children.count > 0)
        thrift_put_i32(thrift, ELEMENT_CHILDREN,
                       repeated_group_of(field) != NULL ? 1 : (int32_t)field->children.count);
    if (annotation.logical != 0 && annotation.converted != NONE)
        thrift_put_i32(thrift, ELEMENT_CONVERTED, annotation.converted);
    if (field->type == PARQUET_DECIMAL) {
        thrift_put_i32(thrift, ELEMENT_SCALE, field->scale);
        thrift_put_i32(thrift, ELEMENT_PRECISION, field->precision);
    }
    if (field->id != 0)
        thrift_put_i32(thrift, ELEMENT_ID, field->id);
    if (annotation.logical != 0)
        encode_logical(thrift, field);
    thrift_end(thrift);
}

static void encode_group(struct thrift_writer *thrift, const char *name, int repetition, size_t children)
{
    thrift_begin(thrift, THRIFT_ITEM);
    thrift_put_i32(thrift, ELEMENT_REPETITION, repetition);
    thrift_put_text(thrift, ELEMENT_NAME, name);
    thrift_put_i32(thrift, ELEMENT_CHILDREN, (int32_t)children);
    thrift_end(thrift);
}

static void encode_children(struct thrift_writer *thrift, const struct parquet_field *parent)
{
    VECTOR_EACH (field, parent->children) {
        encode_element(thrift, field);
        if (repeated_group_of(field) != NULL)
            encode_group(thrift, repeated_group_of(field), REPEATED, field->children.count);
        encode_children(thrift, field);
    }
}

static size_t count_below(const struct parquet_field *parent)
{
    size_t count = 0;
    VECTOR_EACH (field, parent->children)
        count += 1 + (repeated_group_of(field) != NULL) + count_below(field);
    return count;
}

void schema_elements_encode(struct thrift_writer *thrift, unsigned id, const struct parquet_field *schema)
{
    thrift_put_list(thrift, id, THRIFT_STRUCT, 1 + count_below(schema));
    encode_group(thrift, "schema", REQUIRED, schema->children.count);
    encode_children(thrift, schema);
}

/* What an element says besides what goes straight into a field. */
struct element {
    int physical;
    size_t length;
    int repetition;
    size_t children;
    unsigned logical;
    bool is_utc;
    unsigned unit;
};

struct elements {
    struct thrift_reader *thrift;
    size_t left;
};

static void decode_logical(struct thrift_reader *thrift, struct element *element)
{
    THRIFT_FIELDS (thrift, logical) {
        bool is_time =
            logical == annotations[PARQUET_TIME].logical || logical == annotations[PARQUET_TIMESTAMP].logical;
        element->logical = logical;
        THRIFT_FIELDS (thrift, id) {
            if (is_time && id == TIME_IS_UTC) {
                element->is_utc = thrift_take_bool(thrift);
            } else if (is_time && id == TIME_UNIT) {
                THRIFT_FIELDS (thrift, unit) {
                    element->unit = unit;
                    thrift_skip(thrift);
                }
            } else {
                thrift_skip(thrift);
            }
        }
    }
}

static struct element decode_element(struct elements *elements, struct parquet_field *field)
{
    struct thrift_reader *thrift = elements->thrift;
    struct element element = {.physical = NONE};
    thrift->failed |= elements->left-- == 0;
    THRIFT_FIELDS (thrift, id)
        if (id == ELEMENT_TYPE)
            element.physical = (int)thrift_take_count(thrift, PHYSICAL_FIXED);
        else if (id == ELEMENT_LENGTH)
            element.length = thrift_take_count(thrift, 16);
        else if (id == ELEMENT_REPETITION)
            element.repetition = (int)thrift_take_count(thrift, REPEATED);
        else if (id == ELEMENT_NAME)
            thrift_take_text(thrift, &field->name);
        else if (id == ELEMENT_CHILDREN)
            element.children = thrift_take_count(thrift, elements->left);
        else if (id == ELEMENT_SCALE)
            field->scale = (uint8_t)thrift_take_count(thrift, PARQUET_DECIMAL_DIGITS_MAX);
        else if (id == ELEMENT_PRECISION)
            field->precision = (uint8_t)thrift_take_count(thrift, PARQUET_DECIMAL_DIGITS_MAX);
        else if (id == ELEMENT_ID)
            field->id = (int32_t)thrift_take_count(thrift, INT32_MAX);
        else if (id == ELEMENT_LOGICAL)
            decode_logical(thrift, &element);
        else
            thrift_skip(thrift);
    thrift->failed |= field->name == NULL;
    return element;
}

/* Whether the field, with the type that it has now, would have been written so. */
static bool is_written_as(const struct parquet_field *field, const struct element *element)
{
    if (annotations[field->type].logical != element->logical ||
        element->is_utc != (field->type == PARQUET_TIMESTAMPTZ) ||
        (has_unit(field->type) && element->unit != UNIT_MICROSECONDS) ||
        (field->type == PARQUET_DECIMAL) != (field->precision > 0) || field->scale > field->precision)
        return false;
    if (field->type >= PARQUET_LIST)
        return element->physical == NONE &&
               (field->type == PARQUET_STRUCT ? element->children > 0 : element->children == 1);
    return element->children == 0 && element->physical == (int)physical_type_of(field) &&
           (element->physical != PHYSICAL_FIXED || element->length == parquet_field_width(field));
}

static void decode_field(struct elements *elements, struct parquet_field *field, unsigned depth,
                         bool is_repeated)
{
    struct thrift_reader *thrift = elements->thrift;
    struct element element = decode_element(elements, field);
    field->is_required = element.repetition == REQUIRED;
    while (!is_written_as(field, &element) && field->type < PARQUET_STRUCT)
        field->type++;
    thrift->failed |=
        !is_written_as(field, &element) || element.repetition == REPEATED || depth >= PARQUET_DEPTH_MAX;
    if (repeated_group_of(field) != NULL) {
        struct parquet_field group = {0};
        element = decode_element(elements, &group);
        parquet_field_free(&group);
        thrift->failed |= is_repeated || element.repetition != REPEATED ||
                          element.children != (field->type == PARQUET_LIST ? 1U : 2U);
        is_repeated = true;
    }
    while (field->children.count < element.children && !thrift->failed)
        decode_field(elements, VECTOR_PUSH(field->children), depth + 1, is_repeated);
}

void schema_elements_decode(struct thrift_reader *thrift, struct parquet_field *schema)
{
    struct elements elements = {thrift, thrift_take_list(thrift, THRIFT_STRUCT)};
    decode_field(&elements, schema, 0, false);
    thrift->failed |= elements.left != 0 || schema->type != PARQUET_STRUCT;
}
