#include "perf/workload.h"

#include <jansson.h>

#include "drivers/source/generator/orders.h"

#define WIDE_COPIES 8 /* of the six columns that follow an order's key */
#define ORDER_COLUMNS 7
#define TEXTS 256
#define ESCAPED_TEXT_LENGTH 120

enum workload_kind {
    WORKLOAD_ORDERS,
    WORKLOAD_WIDE,
    WORKLOAD_ESCAPES,
    WORKLOAD_JSONB,
    WORKLOAD_KINDS,
};

struct workload {
    enum workload_kind kind;
    struct orders *orders;
    struct layout layout;
    struct buffer texts[TEXTS]; /* for an eighth column */
    struct buffer tuple;
    struct value values[COLUMNS_MAX];
};

/* One character in eight needs an escape, as in JSON or a stack trace that is stored as text. */
static void compose_escapes(struct buffer *text, uint64_t random)
{
    while (text->length < ESCAPED_TEXT_LENGTH) {
        random = scramble(random + 1);
        buffer_append_byte(text, random % 8 == 0 ? (uint8_t) "\"\"\\\n\t"[random / 8 % 5]
                                                 : (uint8_t)('a' + random / 8 % 26));
    }
}

static void compose_document(struct buffer *text, uint64_t random)
{
    buffer_append_text(text, "{\"gift\": false, \"lines\": [");
    for (uint64_t line = 0, lines = 3 + random % 4; line < lines; line++) {
        random = scramble(random + 1);
        buffer_printf(text, "%s{\"sku\": \"K-%u\", \"count\": %u, \"price\": %u.5}", line > 0 ? ", " : "",
                      (unsigned)(random % 100000), (unsigned)(random >> 60), (unsigned)(random >> 20 & 0xff));
    }
    buffer_printf(text, "], \"city\": \"%s\"}", random % 16 == 0 ? "Malm\xc3\xb6" : "Leeds");
}

static void add_wide_columns(struct layout *layout)
{
    for (unsigned copy = 1; copy < WIDE_COPIES; copy++)
        for (unsigned index = 1; index < ORDER_COLUMNS; index++) {
            struct column column = layout->columns.items[index];
            char *name = text_format("%s_%u", column.name, copy);
            layout_add_column(layout, name, column.shape, column.source_type);
            free(name);
        }
}

struct workload *workload_create(const char *name)
{
    static const char *const names[WORKLOAD_KINDS] = {"orders", "wide", "escapes", "jsonb"};
    enum workload_kind kind = 0;
    while (strcmp(name, names[kind]) != 0)
        if (++kind == WORKLOAD_KINDS)
            return NULL;
    struct workload *self = NEW(struct workload);
    self->kind = kind;
    self->orders = orders_create(0);
    orders_describe(&self->layout);
    if (kind == WORKLOAD_WIDE)
        add_wide_columns(&self->layout);
    if (kind == WORKLOAD_ESCAPES || kind == WORKLOAD_JSONB) {
        layout_add_column(&self->layout, "details", kind == WORKLOAD_JSONB ? "j" : "t", 0);
        for (size_t index = 0; index < TEXTS; index++)
            (kind == WORKLOAD_JSONB ? compose_document : compose_escapes)(&self->texts[index],
                                                                          scramble(index));
    }
    return self;
}

void workload_destroy(struct workload *self)
{
    for (size_t index = 0; index < TEXTS; index++)
        buffer_free(&self->texts[index]);
    buffer_free(&self->tuple);
    layout_free(&self->layout);
    orders_destroy(self->orders);
    free(self);
}

struct layout *workload_layout(struct workload *self)
{
    return &self->layout;
}

struct slice workload_row(struct workload *self, uint64_t number)
{
    const size_t first_value = sizeof(uint16_t) + 1;
    uint8_t order[ORDER_TUPLE_MAX];
    struct buffer *tuple = &self->tuple;
    buffer_assign(tuple, slice_of(order, orders_write(self->orders, number, order)));
    for (uint64_t copy = 1; self->kind == WORKLOAD_WIDE && copy < WIDE_COPIES; copy++) {
        size_t length = orders_write(self->orders, number + (copy << 40), order);
        size_t after_key = first_value + sizeof(uint32_t) + load_be32(order + first_value);
        buffer_append(tuple, order + after_key, length - after_key);
    }
    const struct buffer *text = &self->texts[scramble(number) % TEXTS];
    if (text->length > 0) {
        uint8_t head[1 + sizeof(uint32_t)] = {VALUE_TEXT};
        store_be32(head + 1, (uint32_t)text->length);
        buffer_append(tuple, head, sizeof head);
        buffer_append(tuple, text->data, text->length);
    }
    store_be16(tuple->data, (uint16_t)self->layout.columns.count);
    return buffer_slice(tuple);
}

static json_t *expected_value(char shape, struct slice text)
{
    const char *chars = (const char *)text.data;
    if (shape == SHAPE_TEXT)
        return json_stringn(chars, text.length);
    if (shape == SHAPE_TIMESTAMPTZ)
        return json_sprintf("%.10sT%.*sZ", chars, (int)(text.length - strlen("2021-03-04 +00")), chars + 11);
    return json_loadb(chars, text.length, JSON_DECODE_ANY, NULL);
}

bool workload_check(struct workload *self, struct slice line)
{
    json_t *row = json_loadb((const char *)line.data, line.length, 0, NULL);
    const json_t *after = json_object_get(row, "after");
    json_int_t key = json_integer_value(json_array_get(json_object_get(row, "key"), 0));
    struct slice tuple = workload_row(self, (uint64_t)key - 1);
    size_t columns = self->layout.columns.count;
    bool is_right =
        key > 0 && json_object_size(after) == columns && tuple_split(&tuple, self->values, columns);
    for (size_t index = 0; is_right && index < columns; index++) {
        const struct column *column = &self->layout.columns.items[index];
        json_t *expected = expected_value(column->shape[0], value_slice(&self->values[index]));
        is_right = json_equal(expected, json_object_get(after, column->name));
        json_decref(expected);
    }
    json_decref(row);
    return is_right;
}
