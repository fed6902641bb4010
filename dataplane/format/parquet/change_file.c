#include "dataplane/format/parquet/change_file.h"

#include <openssl/evp.h>

#include "dataplane/format/encoder.h"
#include "dataplane/format/parquet/typed_value.h"

#define HEADING_VERSION 1

struct change_cursor {
    struct parquet_cursor *fields;
    struct slice *values;
    struct slice *moved_from;
    struct slice *before;
    bool *unchanged;
    struct buffer name;
    size_t origin; /* the last row's */
};

static void code_heading(struct codec *codec, struct change_heading *heading)
{
    uint8_t version = HEADING_VERSION;
    codec_u8(codec, &version);
    codec->failed |= version != HEADING_VERSION;
    codec_bool(codec, &heading->is_scan);
    codec_bool(codec, &heading->has_truncate);
    CODEC_EACH (codec, origin, heading->origins) {
        codec_text(codec, &origin->source);
        CODEC_FIELD (codec, 1, true)
            layout_code_typed(codec, &origin->layout);
        codec_end_fields(codec);
        codec->failed |= origin->layout.topic == NULL;
    }
    codec_end_fields(codec);
}

/* In base64, since a property is text. */
char *change_heading_encode(const struct change_heading *self)
{
    struct buffer bytes = {0};
    struct codec codec = codec_writer(&bytes);
    code_heading(&codec, (struct change_heading *)self);
    uint8_t *text = memory_zeroed(bytes.length / 3 * 4 + 5, 1);
    EVP_EncodeBlock(text, bytes.data, (int)bytes.length);
    buffer_free(&bytes);
    return (char *)text;
}

static bool decode_heading(struct change_heading *self, const char *text)
{
    struct buffer bytes = {0};
    bool is_sound = text != NULL && base64_append(slice_of(text, strlen(text)), &bytes);
    struct codec codec = codec_reader(parquet_value_in(&bytes));
    code_heading(&codec, self);
    is_sound = is_sound && codec_finished(&codec) && self->origins.count > 0;
    buffer_free(&bytes);
    return is_sound;
}

void change_heading_free(struct change_heading *self)
{
    VECTOR_EACH (origin, self->origins) {
        free(origin->source);
        layout_free(&origin->layout);
    }
    VECTOR_FREE(self->origins);
}

/* Whether the fields are those that each origin's layout gets, under some option. */
static bool has_its_schema(struct change_file *self)
{
    struct parquet_field actual = self->reader->footer.schema;
    actual.is_required = false;
    self->layout = &self->heading.origins.items->layout;
    for (enum own_field own = 0; own < OWN_FIELDS; own++)
        self->own[own] = parquet_field_find(&actual, own_field_name(own));
    bool fits = false;
    for (enum wide_numeric numeric = 0; !fits && numeric <= WIDE_NUMERIC_DOUBLE; numeric++) {
        struct parquet_field wanted = change_schema_of(self->layout, self->own[OWN_BEFORE] >= 0, numeric);
        fits = parquet_field_same_type(&wanted, &actual);
        for (enum own_field own = 0; own < OWN_FIELDS; own++)
            fits &= self->own[own] == parquet_field_find(&wanted, own_field_name(own));
        parquet_field_free(&wanted);
    }
    VECTOR_EACH (origin, self->heading.origins)
        fits &= origin->layout.columns.count == self->layout->columns.count &&
                origin->layout.key.count == self->layout->key.count &&
                layout_typed_schema_id(&origin->layout) == layout_typed_schema_id(self->layout);
    return fits;
}

struct change_file *change_file_open(struct parquet_input input, struct error *error)
{
    struct change_file *self = NEW(struct change_file);
    self->cursor = NEW(struct change_cursor);
    if ((self->reader = parquet_reader_open(input, error)) == NULL ||
        !((decode_heading(&self->heading,
                          parquet_footer_property(&self->reader->footer, CHANGE_HEADING_PROPERTY)) &&
           has_its_schema(self)) ||
          parquet_reader_refuse(self->reader, "its description of the table", error))) {
        change_file_close(self);
        return NULL;
    }
    size_t fields = self->reader->footer.schema.children.count;
    *self->cursor = (struct change_cursor){.fields = parquet_cursor_open(self->reader, NULL, fields),
                                           .values = memory_zeroed(3 * fields, sizeof(struct slice)),
                                           .unchanged = memory_zeroed(fields, sizeof(bool))};
    self->cursor->moved_from = self->cursor->values + fields;
    self->cursor->before = self->cursor->values + 2 * fields;
    return self;
}

void change_file_close(struct change_file *self)
{
    if (self == NULL)
        return;
    parquet_cursor_close(self->cursor->fields);
    free(self->cursor->values);
    free(self->cursor->unchanged);
    buffer_free(&self->cursor->name);
    free(self->cursor);
    change_heading_free(&self->heading);
    parquet_reader_close(self->reader);
    free(self);
}

static struct slice own_value(const struct change_file *self, enum own_field own)
{
    return self->own[own] >= 0 ? self->cursor->values[self->own[own]] : PARQUET_NULL;
}

static bool is_text(struct slice value, const char *text)
{
    return slice_equal(value, slice_of(text, strlen(text)));
}

static struct typed_row split_row(struct slice items, struct slice *values)
{
    size_t count = 0;
    while (parquet_item_take(&items, &values[count]))
        count++;
    return count > 0 ? (struct typed_row){values, values[count - 1]} : (struct typed_row){0};
}

/* The names come in the columns' order. */
static bool find_unchanged(const struct change_file *self, struct slice names)
{
    struct change_cursor *cursor = self->cursor;
    for (size_t column = 0; column < self->layout->columns.count; column++) {
        const char *name = self->layout->columns.items[column].name;
        struct slice rest = names;
        struct slice item;
        cursor->name.length = 0;
        text_append_utf8(&cursor->name, slice_of(name, strlen(name)));
        cursor->unchanged[column] =
            parquet_item_take(&rest, &item) && slice_equal(item, buffer_slice(&cursor->name));
        names = cursor->unchanged[column] ? rest : names;
    }
    return names.length == 0;
}

static const struct change_origin *find_origin(const struct change_file *self, struct slice source)
{
    size_t *place = &self->cursor->origin;
    for (size_t left = self->heading.origins.count; left > 0;
         left--, *place = (*place + 1) % self->heading.origins.count)
        if (is_text(source, self->heading.origins.items[*place].source))
            return &self->heading.origins.items[*place];
    return NULL;
}

bool change_file_read(struct change_file *self, uint64_t row, struct typed_change *change,
                      struct error *error)
{
    struct change_cursor *cursor = self->cursor;
    if (!parquet_cursor_read(cursor->fields, row, cursor->values, error))
        return false;
    struct slice wall = own_value(self, OWN_UPDATED);
    struct slice counter = own_value(self, OWN_COUNTER);
    struct slice unchanged = own_value(self, OWN_UNCHANGED);
    *change =
        (struct typed_change){.origin = find_origin(self, own_value(self, OWN_SOURCE)),
                              .follows_gap = !parquet_is_null(own_value(self, OWN_GAP)),
                              .where = own_value(self, OWN_WHERE),
                              .row = {cursor->values, own_value(self, OWN_EXACT)},
                              .unchanged = unchanged.length > 0 ? cursor->unchanged : NULL,
                              .moved_from = split_row(own_value(self, OWN_MOVED_FROM), cursor->moved_from),
                              .before = split_row(own_value(self, OWN_BEFORE), cursor->before)};
    while (change->operation < OPERATIONS &&
           !is_text(own_value(self, OWN_OPERATION), operation_names[change->operation]))
        change->operation++;
    if (change->origin == NULL || change->operation == OPERATIONS || parquet_is_null(wall) ||
        (change->operation == OPERATION_DELETE_WHERE && !is_row_filter(change->where)) ||
        parquet_is_null(counter) || (unchanged.length > 0 && !find_unchanged(self, unchanged)))
        return parquet_reader_refuse(self->reader, "a row", error);
    change->time = timestamp_at(parquet_integer_load(wall), load_le64(counter.data));
    return true;
}

void change_file_walls(const struct change_file *self, int64_t *least, int64_t *greatest)
{
    const struct parquet_footer *footer = &self->reader->footer;
    struct parquet_statistics walls = parquet_footer_statistics(
        footer, parquet_field_first_leaf(&footer->schema, (size_t)self->own[OWN_UPDATED]));
    *least = walls.least.is_known ? parquet_integer_load(parquet_bound_value(&walls.least)) : 0;
    *greatest = walls.greatest.is_known ? parquet_integer_load(parquet_bound_value(&walls.greatest)) : NEVER;
}

struct slice typed_row_exact(struct typed_row row, const char *name)
{
    if (parquet_is_null(row.exact))
        return PARQUET_NULL;
    struct buffer key = {0};
    text_append_utf8(&key, slice_of(name, strlen(name)));
    struct slice text = parquet_map_find(row.exact, buffer_slice(&key));
    buffer_free(&key);
    return text;
}
