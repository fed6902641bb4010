#include "tools/reader/snapshot_rows.h"

#include "dataplane/format/parquet/typed_json.h"
#include "tools/reader/parser.h"
#include "tools/reader/row_output.h"

struct column_reading {
    struct value_printer *printer; /* NULL if the file is older than the column */
    struct buffer label;           /* its name as JSON, and a colon */
};

struct file_reading {
    const struct snapshot *snapshot;
    const struct iceberg_file *file;
    const char *source;
    struct error *error;
    struct source_columns described;
    roaring_bitmap_t *deleted;
    struct scratch copy;
    struct parquet_reader *reader;
    struct parquet_cursor *cursor;
    VECTOR(struct column_reading) columns;
    VECTOR(int) places;   /* of the columns among the file's fields, and last that of __exact__ */
    struct slice *values; /* likewise */
    struct buffer object;
    struct buffer key;
};

static bool refuse(const struct file_reading *self, const char *fault)
{
    return error_set(self->error, ERROR_FATAL, "%s/%s %s; restore the table from a backup, or rescan it",
                     store_uri(iceberg_table_store(self->snapshot->table)), self->file->path, fault);
}

static bool read_deletes(struct file_reading *self)
{
    struct attempts attempts = {.error = self->error};
    do
        self->deleted = iceberg_table_read_deletes(self->snapshot->table, self->file, &attempts.failure);
    while (self->deleted == NULL && attempts_go_on(&attempts));
    if (self->deleted == NULL)
        return false;
    return roaring_bitmap_is_empty(self->deleted) ||
           roaring_bitmap_maximum(self->deleted) < self->file->rows ||
           refuse(self, "has a delete of a row past its end");
}

/* On S3 a request for each page would be slow. */
static bool open_file(struct file_reading *self, bool is_remote)
{
    struct store *store = iceberg_table_store(self->snapshot->table);
    const struct iceberg_file *file = self->file;
    int64_t bytes = object_size(store, file->path, self->error);
    if (has_failed(self->error))
        return false;
    if (bytes != file->bytes)
        return refuse(self, bytes < 0 ? "is missing" : "has another size than its manifest says");
    if (!is_remote)
        self->reader = iceberg_reader_open(store, file->path, (uint64_t)bytes, self->error);
    else if (download_object(store, file->path, (uint64_t)bytes, &self->copy))
        self->reader = parquet_reader_open(
            parquet_input_of_descriptor(file->path, &self->copy.descriptor, (uint64_t)bytes), self->error);
    return self->reader != NULL && (self->reader->footer.rows == (uint64_t)file->rows ||
                                    refuse(self, "has another number of rows than its manifest says"));
}

/* Gives the file's field with the id of the table's, or NULL. */
static const struct parquet_field *add_place(struct file_reading *self, const struct parquet_field *wanted)
{
    const struct parquet_field *stored = &self->reader->footer.schema;
    int place = *VECTOR_PUSH(self->places) = wanted != NULL ? parquet_field_find_id(stored, wanted->id) : -1;
    const struct parquet_field *field = place >= 0 ? &stored->children.items[place] : NULL;
    if (field == NULL || parquet_field_same_type(field, wanted) || parquet_field_widens(field, wanted))
        return field;
    refuse(self, "has a column of another type than the table's");
    return NULL;
}

static bool plan_columns(struct file_reading *self)
{
    const struct parquet_field *schema = iceberg_table_schema(self->snapshot->table);
    VECTOR_EACH (column, self->described.columns) {
        const struct parquet_field *field =
            add_place(self, &schema->children.items[parquet_field_find_id(schema, column->id)]);
        struct column_reading *reading = VECTOR_PUSH(self->columns);
        json_append_name(&reading->label, slice_of_text(column->name));
        if (field != NULL && (reading->printer = value_printer_create(field, column->form)) == NULL)
            return refuse(self, "has a column whose description is malformed");
    }
    int exact = parquet_field_find(schema, EXACT_NAME);
    bool is_map = exact >= 0 && schema->children.items[exact].type == PARQUET_MAP;
    add_place(self, is_map ? &schema->children.items[exact] : NULL);
    self->values = memory_zeroed(self->places.count, sizeof *self->values);
    self->cursor = parquet_cursor_open(self->reader, self->places.items, self->places.count);
    return !has_failed(self->error);
}

static void append_value(const struct file_reading *self, size_t place, struct buffer *json)
{
    struct value_printer *printer = self->columns.items[place].printer;
    struct typed_row row = {self->values, self->values[self->columns.count]};
    if (printer != NULL)
        value_printer_append(printer, self->values[place],
                             typed_row_exact(row, self->described.columns.items[place].name), json);
    else
        buffer_append_text(json, "null");
}

static struct snapshot_row make_row(struct file_reading *self, uint64_t position)
{
    buffer_assign(&self->object, slice_of_text("{"));
    for (size_t place = 0; place < self->columns.count; place++) {
        const struct buffer *label = &self->columns.items[place].label;
        if (self->described.columns.items[place].name[0] == '\0')
            continue;
        if (self->object.length > 1)
            buffer_append_byte(&self->object, ',');
        buffer_append(&self->object, label->data, label->length);
        append_value(self, place, &self->object);
    }
    buffer_append_byte(&self->object, '}');
    buffer_assign(&self->key, slice_of_text("["));
    VECTOR_EACH (place, self->described.key) {
        if (self->key.length > 1)
            buffer_append_byte(&self->key, ',');
        append_value(self, *place, &self->key);
    }
    buffer_append_byte(&self->key, ']');
    return (struct snapshot_row){self->source, position, buffer_slice(&self->object),
                                 buffer_slice(&self->key)};
}

static bool take_rows(struct file_reading *self, snapshot_row_taker *take, void *context)
{
    for (uint64_t position = 0; position < (uint64_t)self->file->rows; position++) {
        if (roaring_bitmap_contains(self->deleted, (uint32_t)position))
            continue;
        if (!parquet_cursor_read(self->cursor, position, self->values, self->error))
            return false;
        struct snapshot_row row = make_row(self, position);
        if (!take(context, &row))
            return false;
    }
    return true;
}

static void end_reading(struct file_reading *self, bool is_remote)
{
    parquet_cursor_close(self->cursor);
    VECTOR_EACH (column, self->columns) {
        value_printer_destroy(column->printer);
        buffer_free(&column->label);
    }
    if (self->reader != NULL)
        (is_remote ? parquet_reader_close : iceberg_reader_close)(self->reader);
    if (self->deleted != NULL)
        roaring_bitmap_free(self->deleted);
    scratch_free(&self->copy);
    source_columns_free(&self->described);
    VECTOR_FREE(self->columns);
    VECTOR_FREE(self->places);
    free(self->values);
    buffer_free(&self->object);
    buffer_free(&self->key);
}

bool snapshot_read_file(const struct snapshot *snapshot, const struct iceberg_file *file, bool is_remote,
                        snapshot_row_taker *take, void *context, struct error *error)
{
    struct file_reading self = {.snapshot = snapshot,
                                .file = file,
                                .source = file->partition != NULL ? file->partition : "",
                                .error = error,
                                .copy = scratch_new(error)};
    bool is_read = (snapshot_describe(snapshot, self.source, &self.described) ||
                    refuse(&self, "is of a source whose columns the table does not describe")) &&
                   read_deletes(&self) && open_file(&self, is_remote) && plan_columns(&self) &&
                   take_rows(&self, take, context);
    end_reading(&self, is_remote);
    return is_read;
}
