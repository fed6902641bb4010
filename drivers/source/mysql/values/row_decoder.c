#include "drivers/source/mysql/values/row_decoder.h"

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/values/binary_json.h"
#include "drivers/source/mysql/values/column_printer.h"
#include "drivers/source/mysql/values/json_diff.h"
#include "drivers/source/mysql/values/numbers.h"
#include "drivers/source/mysql/values/times.h"
#include "frontier/schema/row.h"

#define VALUE_HEAD_SIZE 5
/* A value of a fixed size needs at most this, with the padding that every buffer has. */
#define VALUE_ROOM (VALUE_HEAD_SIZE + NUMBER_TEXT_MAX)
#define HAS_JSON_DIFFS 1

enum image {
    IMAGE_OLD,
    IMAGE_NEW,
};

struct field {
    struct column_printer printer;
    bool is_wanted[2];   /* in each image */
    uint32_t json_place; /* among the JSON columns */
    struct slice old;    /* its value in the last old image; no data for a null */
};

struct row_decoder {
    VECTOR(struct field) fields;
    uint16_t shown;
    size_t json_count;
    struct print_scratch scratch;
    struct buffer document;
};

struct row_decoder *row_decoder_create(const struct mysql_columns *columns, struct charsets *charsets,
                                       struct error *error)
{
    struct row_decoder *self = NEW(struct row_decoder);
    VECTOR_EACH (column, *columns) {
        struct field *field = VECTOR_PUSH(self->fields);
        if (!column_printer_init(&field->printer, column, charsets, error)) {
            row_decoder_destroy(self);
            return NULL;
        }
        field->is_wanted[IMAGE_OLD] = field->is_wanted[IMAGE_NEW] = !column->is_skipped;
        field->json_place = (uint32_t)self->json_count;
        self->json_count += column->kind == KIND_JSON;
        self->shown += !column->is_skipped;
    }
    return self;
}

void row_decoder_destroy(struct row_decoder *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (field, self->fields)
        column_printer_free(&field->printer);
    VECTOR_FREE(self->fields);
    print_scratch_free(&self->scratch);
    buffer_free(&self->document);
    free(self);
}

void row_decoder_narrow_old_rows(struct row_decoder *self, const uint32_t *places, size_t count)
{
    uint32_t place = 0;
    VECTOR_EACH (field, self->fields) {
        if (field->printer.column.is_skipped)
            continue;
        field->is_wanted[IMAGE_OLD] = count == 0;
        for (size_t index = 0; index < count; index++)
            field->is_wanted[IMAGE_OLD] |= places[index] == place;
        place++;
    }
}

/* Of an integer of 1 to 8 bytes, in a word. */
static inline unsigned spare_bits(struct slice bytes)
{
    return (64 - 8 * bytes.length) % 64;
}

/* Nearly always the image has 8 bytes left, and then one load does it. */
static inline uint64_t load_high(struct slice bytes, const uint8_t *end)
{
    uint64_t value = LIKELY(end - bytes.data >= 8) ? load_le64(bytes.data) : little_endian(bytes);
    return value << spare_bits(bytes);
}

static inline uint64_t load_unsigned(struct slice bytes, const uint8_t *end)
{
    return load_high(bytes, end) >> spare_bits(bytes);
}

static bool append_patched(struct row_decoder *self, const struct field *field, struct slice diffs,
                           struct buffer *tuple)
{
    self->document.length = 0;
    if (field->old.data == NULL || !binary_json_append(field->old, &self->document) ||
        !json_diffs_apply(diffs, &self->document, &self->scratch.text))
        return false;
    buffer_append(tuple, self->document.data, self->document.length);
    return true;
}

static inline uint8_t *make_room(struct buffer *tuple, uint8_t *out, size_t room)
{
    if (LIKELY((size_t)(tuple->data + tuple->capacity - out) >= room))
        return out;
    tuple->length = (size_t)(out - tuple->data);
    return buffer_reserve(tuple, room);
}

/* NULL if the value is malformed. */
static inline uint8_t *put_text(struct row_decoder *self, const struct field *field, struct slice stored,
                                const uint8_t *end, bool is_diff, struct buffer *tuple, uint8_t *out)
{
    const struct column_printer *printer = &field->printer;
    switch (printer->method) {
    case PRINT_SIGNED:
        return decimal_put_signed(out, (int64_t)load_high(stored, end) >> spare_bits(stored));
    case PRINT_UNSIGNED:
        return decimal_put(out, load_unsigned(stored, end));
    case PRINT_UTF8:
        return mempcpy(make_room(tuple, out, stored.length), stored.data, stored.length);
    case PRINT_DECIMAL:
        return put_stored_decimal(out, stored.data, printer->column.size, printer->column.scale);
    case PRINT_TIME:
        return put_stored_time(out, &printer->column, stored);
    default:
        tuple->length = (size_t)(out - tuple->data);
        bool is_sound = is_diff ? append_patched(self, field, stored, tuple)
                                : column_printer_append(printer, stored, &self->scratch, tuple);
        return is_sound ? tuple->data + tuple->length : NULL;
    }
}

static inline struct slice take_stored(struct cursor *images, const struct column_printer *printer)
{
    if (printer->prefix_size == 0)
        return cursor_take(images, printer->fixed_size);
    return cursor_take(images, printer->prefix_size == 1 ? cursor_byte(images)
                                                         : cursor_integer(images, printer->prefix_size));
}

static bool fail_at(const struct field *field, struct error *error)
{
    return error_set(error, ERROR_UNREADABLE, "a row in the binary log has a malformed value in column %s",
                     field->printer.column.name);
}

/* A bitmap of nulls, and the other values. `diffs` has a bit for each JSON column, or is NULL. */
static bool take_image(struct row_decoder *self, struct slice *rest, enum image image, const uint8_t *diffs,
                       struct buffer *tuple, struct error *error)
{
    struct cursor images = cursor_at(*rest);
    const uint8_t *end = rest->data + rest->length;
    const uint8_t *nulls = cursor_take(&images, (self->fields.count + 7) / 8).data;
    if (UNLIKELY(images.failed))
        return error_set(error, ERROR_UNREADABLE, "a row in the binary log is cut short");
    uint8_t *out = buffer_reserve(tuple, 2);
    store_be16(out, self->shown);
    out += 2;
    struct field *field = self->fields.items;
    for (size_t index = 0, count = self->fields.count; index < count; index++, field++) {
        bool is_null = bit_is_set(nulls, index);
        struct slice stored = is_null ? slice_of(NULL, 0) : take_stored(&images, &field->printer);
        if (UNLIKELY(images.failed))
            return fail_at(field, error);
        if (image == IMAGE_OLD)
            field->old = stored;
        out = make_room(tuple, out, VALUE_ROOM);
        if (is_null || !field->is_wanted[image]) {
            *out = VALUE_NULL;
            out += !field->printer.column.is_skipped;
            continue;
        }
        *out = VALUE_TEXT;
        size_t start = (size_t)(out - tuple->data) + VALUE_HEAD_SIZE;
        bool is_diff = UNLIKELY(diffs != NULL) && field->printer.column.kind == KIND_JSON &&
                       bit_is_set(diffs, field->json_place);
        out = put_text(self, field, stored, end, is_diff, tuple, out + VALUE_HEAD_SIZE);
        if (UNLIKELY(out == NULL))
            return fail_at(field, error);
        store_be32(tuple->data + start - 4, (uint32_t)((size_t)(out - tuple->data) - start));
    }
    tuple->length = (size_t)(out - tuple->data);
    *rest = images.rest;
    return true;
}

/* The new image of a partial update starts with its options. */
static bool take_diff_bits(const struct row_decoder *self, struct slice *rest, const uint8_t **diffs,
                           struct error *error)
{
    struct cursor cursor = cursor_at(*rest);
    uint64_t options = cursor_packed(&cursor);
    if (options == HAS_JSON_DIFFS)
        *diffs = cursor_take(&cursor, (self->json_count + 7) / 8).data;
    *rest = cursor.rest;
    return (!cursor.failed && options <= HAS_JSON_DIFFS) ||
           error_set(error, ERROR_UNREADABLE,
                     "a partial update in the binary log has options that are not known");
}

bool row_decoder_take(struct row_decoder *self, struct binlog_rows *rows, struct buffer *old_row,
                      struct buffer *new_row, struct error *error)
{
    old_row->length = new_row->length = 0;
    if (UNLIKELY(rows->column_count != self->fields.count))
        return error_set(error, ERROR_UNREADABLE,
                         "a row in the binary log has %zu columns, and its table map %zu", rows->column_count,
                         self->fields.count);
    if (rows->operation != BINLOG_UPDATE)
        return take_image(self, &rows->images, IMAGE_NEW, NULL,
                          rows->operation == BINLOG_INSERT ? new_row : old_row, error);
    const uint8_t *diffs = NULL;
    return take_image(self, &rows->images, IMAGE_OLD, NULL, old_row, error) &&
           (!rows->has_json_diffs || take_diff_bits(self, &rows->images, &diffs, error)) &&
           take_image(self, &rows->images, IMAGE_NEW, diffs, new_row, error);
}
