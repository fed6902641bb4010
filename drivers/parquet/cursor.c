/* Puts the values of a row's leaves together. */
#include <inttypes.h>

#include "drivers/parquet/chunk_reader.h"

struct cursor_field {
    const struct parquet_field *field; /* NULL if it reads as null */
    struct leaves leaves;
    struct chunk_reader *chunks;
    struct buffer nested;
};

struct parquet_cursor {
    const struct parquet_reader *reader;
    size_t count;
    struct cursor_field fields[];
};

struct parquet_cursor *parquet_cursor_open(struct parquet_reader *reader, const int *fields, size_t count)
{
    const struct parquet_field *schema = &reader->footer.schema;
    struct parquet_cursor *self = memory_zeroed(1, sizeof *self + count * sizeof *self->fields);
    self->reader = reader;
    self->count = count;
    for (size_t index = 0; index < count; index++) {
        struct cursor_field *each = &self->fields[index];
        if (fields != NULL && fields[index] < 0)
            continue;
        size_t place = fields != NULL ? (size_t)fields[index] : index;
        INVARIANT(place < schema->children.count);
        each->field = &schema->children.items[place];
        leaves_add(&each->leaves, each->field);
        each->chunks = memory_zeroed(each->leaves.count, sizeof *each->chunks);
        for (size_t leaf = 0, first = parquet_field_first_leaf(schema, place); leaf < each->leaves.count;
             leaf++)
            each->chunks[leaf] = (struct chunk_reader){
                .file = reader, .leaf = &each->leaves.items[leaf], .place = first + leaf};
    }
    return self;
}

void parquet_cursor_close(struct parquet_cursor *self)
{
    for (size_t index = 0; self != NULL && index < self->count; index++) {
        struct cursor_field *each = &self->fields[index];
        for (size_t leaf = 0; leaf < each->leaves.count; leaf++)
            chunk_reader_free(&each->chunks[leaf]);
        free(each->chunks);
        VECTOR_FREE(each->leaves);
        buffer_free(&each->nested);
    }
    free(self);
}

/* The assembling functions take the field's first leaf and return the one after its last, or NULL if the
 * leaves disagree. `level` is the definition of whatever holds the field. */

static struct chunk_reader *take_absent(const struct parquet_field *field, struct chunk_reader *chunk,
                                        unsigned level)
{
    for (size_t left = parquet_field_leaves(field); left > 0; left--, chunk++) {
        if (chunk->taken == chunk->count || chunk_reader_definition(chunk) != level)
            return NULL;
        chunk_reader_take(chunk);
    }
    return chunk;
}

static struct chunk_reader *append_item(const struct parquet_field *field, struct chunk_reader *chunk,
                                        unsigned level, struct buffer *out)
{
    if (chunk->taken == chunk->count || chunk_reader_definition(chunk) < level)
        return NULL;
    unsigned definition = chunk_reader_definition(chunk);
    if (field->children.count == 0) {
        parquet_item_append(out, chunk_reader_take(chunk));
        return chunk + 1;
    }
    if (!field->is_required && definition == level++) {
        parquet_item_append(out, PARQUET_NULL);
        return take_absent(field, chunk, definition);
    }
    bool is_repeated = repeated_group_of(field) != NULL;
    if (is_repeated && definition == level++) {
        parquet_item_append(out, slice_of("", 0));
        return take_absent(field, chunk, definition);
    }
    size_t opened = parquet_item_open(out);
    struct chunk_reader *next;
    do {
        next = chunk;
        for (size_t child = 0; next != NULL && child < field->children.count; child++)
            next = append_item(&field->children.items[child], next, level, out);
    } while (next != NULL && is_repeated && chunk_reader_row_goes_on(chunk));
    parquet_item_close(out, opened);
    return next;
}

static bool read_nested(struct cursor_field *self, uint64_t row, struct slice *value, struct error *error)
{
    struct chunk_reader *end = self->chunks + self->leaves.count;
    for (struct chunk_reader *chunk = self->chunks; chunk < end; chunk++)
        if ((!chunk_reader_is_at(chunk, row) || chunk_reader_repeats(chunk)) &&
            !chunk_reader_seek(chunk, row, error))
            return false;
    self->nested.length = 0;
    bool is_sound = append_item(self->field, self->chunks, 0, &self->nested) != NULL;
    for (struct chunk_reader *chunk = self->chunks; chunk < end; chunk++)
        is_sound &= chunk->row == row + 1 && !chunk_reader_row_goes_on(chunk);
    struct slice item = buffer_slice(&self->nested);
    return is_sound ? parquet_item_take(&item, value)
                    : parquet_reader_refuse(self->chunks->file, "a nested value", error);
}

bool parquet_cursor_read(struct parquet_cursor *self, uint64_t row, struct slice *values, struct error *error)
{
    if (row >= self->reader->footer.rows)
        return error_set(error, ERROR_FATAL, "%s has no row %" PRIu64, self->reader->input.name, row);
    for (size_t index = 0; index < self->count; index++) {
        struct cursor_field *each = &self->fields[index];
        if (each->field == NULL) {
            values[index] = PARQUET_NULL;
        } else if (each->field->children.count > 0) {
            if (!read_nested(each, row, &values[index], error))
                return false;
        } else {
            if (UNLIKELY(!chunk_reader_is_at(each->chunks, row)) &&
                !chunk_reader_seek(each->chunks, row, error))
                return false;
            values[index] = chunk_reader_take(each->chunks);
        }
    }
    return true;
}
