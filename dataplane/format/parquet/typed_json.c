#include "dataplane/format/parquet/typed_json.h"

#include <openssl/evp.h>

#include "dataplane/format/parquet/typed_value.h"
#include "frontier/base/shortest.h"

/* A form is one of these, and then the column's shape. */
#define FORM_PLAIN '-'
#define FORM_JSON 'J'
#define FORM_BASE64 'B'
#define FORM_SHORTEST 'S'
#define FORM_UNKNOWN '?'
#define FORM_CLOCK '0' /* plus its decimals */
#define CLOCK_DECIMALS_MAX 6

struct value_printer {
    struct parquet_field field;
    char form;
    struct shape shape;
    struct literal_encoder literals;
    struct buffer text;
};

static char form_of(const struct data_type *type)
{
    if (is_stored_as_json(type))
        return FORM_JSON;
    if (type->kind == TYPE_LIST)
        type = &type->children.items->type;
    if (type->spelling == SPELLING_CLOCK)
        return (char)(FORM_CLOCK + LESSER(type->precision, CLOCK_DECIMALS_MAX));
    return type->spelling == SPELLING_BASE64     ? FORM_BASE64
           : type->spelling == SPELLING_SHORTEST ? FORM_SHORTEST
                                                 : FORM_PLAIN;
}

char *column_form(const struct column *column)
{
    return text_format("%c%s", form_of(&column->type), column->shape);
}

struct value_printer *value_printer_create(const struct parquet_field *field, const char *form)
{
    struct value_printer *self = NEW(struct value_printer);
    form = form != NULL ? form : "?t";
    *self = (struct value_printer){
        .field = parquet_field_copy(field), .form = form[0], .literals.text = text_fastest()};
    if (form[0] != '\0' && shape_parse(&self->shape, form + 1))
        return self;
    value_printer_destroy(self);
    return NULL;
}

void value_printer_destroy(struct value_printer *self)
{
    if (self == NULL)
        return;
    parquet_field_free(&self->field);
    shape_free(&self->shape);
    literal_encoder_trim(&self->literals);
    buffer_free(&self->text);
    free(self);
}

static void print_binary(struct slice bytes, bool as_base64, struct buffer *text)
{
    uint8_t *out = buffer_reserve(text, 2 * bytes.length + 5);
    if (as_base64) {
        text->length = (size_t)EVP_EncodeBlock(out, bytes.data, (int)bytes.length);
        return;
    }
    buffer_append_text(text, "\\x");
    for (size_t index = 0; index < 2 * bytes.length; index++)
        text->data[text->length++] =
            (uint8_t) "0123456789abcdef"[bytes.data[index / 2] >> (index % 2 ? 0 : 4) & 15];
}

static void print_interval(struct slice items, char form, struct buffer *text)
{
    int64_t parts[3] = {0};
    struct slice item;
    for (size_t index = 0; index < COUNT_OF(parts) && parquet_item_take(&items, &item); index++)
        parts[index] = item.length == 4 || item.length == 8 ? parquet_integer_load(item) : 0;
    interval_print((struct interval){parts[0], parts[1], parts[2]}, text);
    if (form <= FORM_CLOCK || form > FORM_CLOCK + CLOCK_DECIMALS_MAX)
        return;
    if (strchr(buffer_text(text), '.') == NULL)
        buffer_append_byte(text, '.');
    while (strlen(strchr(buffer_text(text), '.') + 1) < (size_t)(form - FORM_CLOCK))
        buffer_append_byte(text, '0');
}

static void print_shortest(struct slice value, struct buffer *text)
{
    uint8_t *out = buffer_reserve(text, SHORTEST_TEXT_MAX);
    double real = parquet_real_load(value);
    out =
        value.length == sizeof(float) ? shortest_put_float(out, (float)real) : shortest_put_double(out, real);
    text->length = (size_t)(out - text->data);
}

static char shape_of_type(enum parquet_type type)
{
    return type == PARQUET_BOOLEAN                                    ? SHAPE_BOOLEAN
           : type <= PARQUET_DECIMAL                                  ? SHAPE_NUMBER
           : type == PARQUET_TIMESTAMP || type == PARQUET_TIMESTAMPTZ ? SHAPE_TIMESTAMP
                                                                      : SHAPE_TEXT;
}

static void append_value(struct value_printer *self, const struct parquet_field *field,
                         const struct shape *shape, struct slice value, struct buffer *json)
{
    if (parquet_is_null(value)) {
        buffer_append_text(json, "null");
        return;
    }
    if (field->type == PARQUET_LIST) {
        buffer_append_byte(json, '[');
        for (struct slice item; parquet_item_take(&value, &item);
             buffer_append_text(json, value.length > 0 ? "," : ""))
            append_value(self, field->children.items, shape_of_elements(shape), item, json);
        buffer_append_byte(json, ']');
        return;
    }
    struct shape own = {.kind = field->type == PARQUET_STRING ? SHAPE_JSON : shape_of_type(field->type)};
    self->text.length = 0;
    buffer_reserve(&self->text, 0);
    if (field->type == PARQUET_STRING)
        buffer_assign(&self->text, value);
    else if (field->type == PARQUET_BINARY)
        print_binary(value, self->form == FORM_BASE64, &self->text);
    else if (field->children.count > 0)
        print_interval(value, self->form, &self->text);
    else if (self->form == FORM_SHORTEST && (field->type == PARQUET_FLOAT || field->type == PARQUET_DOUBLE))
        print_shortest(value, &self->text);
    else
        scalar_print(field, value, &self->text);
    /* The shape knows, for one, that an oid is printed as a string. */
    bool goes_by_shape = field->type == PARQUET_STRING
                             ? self->form != FORM_JSON
                             : self->form != FORM_UNKNOWN && !shape_is_nested(shape);
    literal_append(&self->literals, goes_by_shape ? shape : &own, buffer_slice(&self->text), json);
}

void value_printer_append(struct value_printer *self, struct slice value, struct slice exact,
                          struct buffer *json)
{
    if (parquet_is_null(exact)) {
        append_value(self, &self->field, &self->shape, value, json);
        return;
    }
    buffer_reserve(&self->text, 0);
    buffer_assign(&self->text, exact);
    literal_append(&self->literals, &self->shape, buffer_slice(&self->text), json);
}

struct change_printer {
    const struct change_file *file;
    VECTOR(struct value_printer *) columns; /* each origin's, one after another */
    VECTOR(struct buffer) names;            /* as JSON */
};

struct change_printer *change_printer_create(const struct change_file *file)
{
    struct change_printer *self = NEW(struct change_printer);
    bool is_sound = true;
    self->file = file;
    VECTOR_EACH (column, file->layout->columns)
        append_json_name(VECTOR_PUSH(self->names), slice_of(column->name, strlen(column->name)));
    VECTOR_EACH (origin, file->heading.origins)
        for (size_t column = 0; column < self->names.count; column++) {
            char *form = column_form(&origin->layout.columns.items[column]);
            struct value_printer *printer =
                value_printer_create(&file->reader->footer.schema.children.items[column], form);
            *VECTOR_PUSH(self->columns) = printer;
            is_sound &= printer != NULL;
            free(form);
        }
    if (!is_sound)
        change_printer_destroy(self);
    return is_sound ? self : NULL;
}

void change_printer_destroy(struct change_printer *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (printer, self->columns)
        value_printer_destroy(*printer);
    VECTOR_FREE(self->columns);
    VECTOR_EACH (name, self->names)
        buffer_free(name);
    VECTOR_FREE(self->names);
    free(self);
}

struct printing {
    const struct change_printer *printer;
    const struct change_origin *origin;
    struct buffer *json;
};

static void append_column(struct printing self, struct typed_row row, size_t place, size_t column)
{
    size_t origin = (size_t)(self.origin - self.printer->file->heading.origins.items);
    value_printer_append(self.printer->columns.items[origin * self.printer->names.count + column],
                         row.values[place],
                         typed_row_exact(row, self.origin->layout.columns.items[column].name), self.json);
}

static void append_name(struct printing self, size_t column)
{
    uint8_t last = self.json->data[self.json->length - 1];
    buffer_append_text(self.json, last == '{' || last == '[' ? "" : ",");
    buffer_append(self.json, self.printer->names.items[column].data,
                  self.printer->names.items[column].length);
}

static void append_row(struct printing self, const char *label, struct typed_row row, const bool *unchanged)
{
    size_t shown = layout_shown_columns(&self.origin->layout);
    buffer_append_text(self.json, label);
    buffer_append_text(self.json, row.values != NULL ? "{" : "null");
    for (size_t column = 0; row.values != NULL && column < shown; column++) {
        if (unchanged != NULL && unchanged[column])
            continue;
        append_name(self, column);
        buffer_append_byte(self.json, ':');
        append_column(self, row, column, column);
    }
    buffer_append_text(self.json, row.values != NULL ? "}" : "");
    if (unchanged == NULL)
        return;
    buffer_append_text(self.json, ",\"unchanged\":[");
    for (size_t column = 0; column < shown; column++)
        if (unchanged[column])
            append_name(self, column);
    buffer_append_byte(self.json, ']');
}

static void append_key(struct printing self, const char *label, struct typed_row row, bool is_by_column)
{
    buffer_append_text(self.json, label);
    for (size_t index = 0; index < self.origin->layout.key.count; index++) {
        size_t column = self.origin->layout.key.items[index];
        buffer_append_text(self.json, index > 0 ? "," : "");
        append_column(self, row, is_by_column ? column : index, column);
    }
    buffer_append_byte(self.json, ']');
}

void change_printer_append(struct change_printer *self, const struct typed_change *change,
                           struct buffer *json)
{
    struct printing printing = {self, change->origin, json};
    if (change->operation == OPERATION_DELETE_WHERE) {
        buffer_append_text(json, "{\"after\":null,\"key\":null,\"delete_where\":");
        buffer_append(json, change->where.data, change->where.length);
    } else if (change->operation == OPERATION_TRUNCATE) {
        buffer_append_text(json, "{\"after\":null,\"key\":null,\"truncate\":true");
        buffer_append_text(json, change->follows_gap ? ",\"gap\":true" : "");
    } else {
        append_row(printing,
                   "{\"after\":", change->operation == OPERATION_UPSERT ? change->row : (struct typed_row){0},
                   change->unchanged);
        if (self->file->own[OWN_BEFORE] >= 0)
            append_row(printing, ",\"before\":", change->before, NULL);
        append_key(printing, ",\"key\":[", change->row, true);
        if (change->moved_from.values != NULL)
            append_key(printing, ",\"moved_from\":[", change->moved_from, false);
    }
    char time[TIMESTAMP_TEXT_SIZE];
    buffer_printf(json, ",\"updated\":\"%s\"", timestamp_format(change->time, time));
    if (change->origin->source[0] != '\0') {
        buffer_append_text(json, ",\"source\":");
        append_json_name(json, slice_of(change->origin->source, strlen(change->origin->source)));
    }
    buffer_append_text(json, "}\n");
}
