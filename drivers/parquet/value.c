#include "drivers/parquet/value.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void parquet_item_append(struct buffer *items, struct slice item)
{
    uint8_t *out = buffer_reserve(items, 4 + item.length);
    store_le32(out, parquet_is_null(item) ? PARQUET_NULL_LENGTH : (uint32_t)item.length);
    if (!parquet_is_null(item))
        memcpy(out + 4, item.data, item.length);
    items->length += 4 + item.length;
}

size_t parquet_item_open(struct buffer *items)
{
    buffer_reserve(items, 4);
    return items->length += 4;
}

void parquet_item_close(struct buffer *items, size_t opened)
{
    store_le32(items->data + opened - 4, (uint32_t)(items->length - opened));
}

struct slice parquet_map_find(struct slice map, struct slice key)
{
    for (struct slice name, value; parquet_item_take(&map, &name) && parquet_item_take(&map, &value);)
        if (slice_equal(name, key))
            return value;
    return PARQUET_NULL;
}

int64_t parquet_integer_load(struct slice value)
{
    return value.length == 4 ? (int32_t)load_le32(value.data) : (int64_t)load_le64(value.data);
}

double parquet_real_load(struct slice value)
{
    union {
        uint32_t bits;
        float real;
    } single = {load_le32(value.data)};
    if (value.length == 4)
        return single.real;
    union {
        uint64_t bits;
        double real;
    } wide = {load_le64(value.data)};
    return wide.real;
}

void parquet_real_store(double real, size_t width, uint8_t *out)
{
    union {
        float real;
        uint32_t bits;
    } single = {(float)real};
    union {
        double real;
        uint64_t bits;
    } wide = {real};
    if (width == 4)
        store_le32(out, single.bits);
    else
        store_le64(out, wide.bits);
}

int parquet_value_compare(const struct parquet_field *leaf, struct slice a, struct slice b)
{
    if (leaf->type == PARQUET_FLOAT || leaf->type == PARQUET_DOUBLE)
        return ORDER(parquet_real_load(a), parquet_real_load(b));
    if (leaf->type == PARQUET_DECIMAL)
        return ORDER(parquet_decimal_load(leaf, a), parquet_decimal_load(leaf, b));
    if (leaf->type != PARQUET_BOOLEAN && leaf->type < PARQUET_STRING)
        return ORDER(parquet_integer_load(a), parquet_integer_load(b));
    int order = memcmp(a.data, b.data, LESSER(a.length, b.length));
    return order != 0 ? order : ORDER(a.length, b.length);
}

__int128 parquet_decimal_load(const struct parquet_field *leaf, struct slice value)
{
    if (parquet_field_width(leaf) <= 8)
        return parquet_integer_load(value);
    unsigned __int128 bits = value.data[0] >= 0x80 ? ~(unsigned __int128)0 : 0;
    for (size_t index = 0; index < value.length; index++)
        bits = bits << 8 | value.data[index];
    return (__int128)bits;
}

void parquet_decimal_store(const struct parquet_field *leaf, __int128 unscaled, uint8_t *out)
{
    size_t width = parquet_field_width(leaf);
    unsigned __int128 bits = (unsigned __int128)unscaled;
    for (size_t index = 0; index < width; index++, bits >>= 8)
        out[width <= 8 ? index : width - 1 - index] = (uint8_t)bits;
}

bool parquet_field_widens(const struct parquet_field *from, const struct parquet_field *to)
{
    if (from->type != to->type)
        return (from->type == PARQUET_INT && to->type == PARQUET_LONG) ||
               (from->type == PARQUET_FLOAT && to->type == PARQUET_DOUBLE);
    bool widens = from->scale == to->scale && from->precision <= to->precision &&
                  from->children.count == to->children.count;
    for (size_t index = 0; widens && index < from->children.count; index++)
        widens = parquet_field_widens(&from->children.items[index], &to->children.items[index]);
    return widens;
}

static void append_widened(const struct parquet_field *from, const struct parquet_field *to,
                           struct slice value, struct buffer *out)
{
    struct slice item;
    for (size_t index = 0; from->children.count > 0 && parquet_item_take(&value, &item); index++) {
        size_t child = index % from->children.count;
        if (parquet_is_null(item)) {
            parquet_item_append(out, item);
            continue;
        }
        size_t opened = parquet_item_open(out);
        append_widened(&from->children.items[child], &to->children.items[child], item, out);
        parquet_item_close(out, opened);
    }
    size_t width = parquet_field_width(to);
    if (width == parquet_field_width(from)) {
        buffer_append(out, value.data, value.length);
        return;
    }
    uint8_t *wide = buffer_reserve(out, width);
    out->length += width;
    if (to->type == PARQUET_DECIMAL)
        parquet_decimal_store(to, parquet_decimal_load(from, value), wide);
    else if (to->type == PARQUET_DOUBLE)
        parquet_real_store(parquet_real_load(value), width, wide);
    else
        store_le64(wide, (uint64_t)parquet_integer_load(value));
}

struct slice parquet_value_widen(const struct parquet_field *from, const struct parquet_field *to,
                                 struct slice value, struct buffer *scratch)
{
    scratch->length = 0;
    if (parquet_is_null(value) || parquet_field_same_type(from, to))
        return value;
    append_widened(from, to, value, scratch);
    return parquet_value_in(scratch);
}
