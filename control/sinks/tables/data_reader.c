#include "control/sinks/tables/data_reader.h"

/* The cursor's first fields. The linked columns follow. */
enum {
    READ_EXACT,
    READ_ROW_ID,
    READ_SEQUENCE_NUMBER,
    READ_COLUMNS,
};

static bool has_values(const struct parquet_footer *footer, int place)
{
    if (place < 0)
        return false;
    struct parquet_statistics statistics =
        parquet_footer_statistics(footer, parquet_field_first_leaf(&footer->schema, (size_t)place));
    return statistics.values > statistics.nulls;
}

static const char *old_name(const struct data_reader *self, size_t place)
{
    const char *name = json_string_value(json_array_get(self->names, place));
    return name != NULL ? name : self->parquet->footer.schema.children.items[place].name;
}

static void open_cursor(struct data_reader *self, struct data_request request)
{
    const struct parquet_field *schema = &self->parquet->footer.schema;
    int *fields = memory_zeroed(READ_COLUMNS + request.mapping->columns.count, sizeof *fields);
    bool wants_all = request.wanted == NULL;
    fields[READ_EXACT] = self->has_exact_texts ? parquet_field_find(schema, EXACT_NAME) : -1;
    fields[READ_ROW_ID] = wants_all ? parquet_field_find_id(schema, ICEBERG_ROW_ID) : -1;
    fields[READ_SEQUENCE_NUMBER] =
        wants_all ? parquet_field_find_id(schema, ICEBERG_LAST_UPDATED_SEQUENCE_NUMBER) : -1;
    size_t count = READ_COLUMNS;
    for (size_t to = 0; to < request.mapping->columns.count; to++) {
        int place = parquet_field_find_id(schema, request.mapping->columns.items[to].field);
        if (place < 0 || (!wants_all && !request.wanted[to]))
            continue;
        projection_link(&self->projection, count, to, old_name(self, (size_t)place),
                        &schema->children.items[place]);
        fields[count++] = place;
    }
    self->cursor = parquet_cursor_open(self->parquet, fields, count);
    self->values = memory_zeroed(count, sizeof *self->values);
    free(fields);
}

struct data_reader *data_reader_open(const struct file_set *files, const struct data_file *file,
                                     struct data_request request, struct error *error)
{
    struct store *store = iceberg_table_store(files->table);
    struct parquet_reader *parquet = iceberg_reader_open(store, file->path, file->bytes, error);
    if (parquet == NULL)
        return NULL;
    const struct parquet_footer *footer = &parquet->footer;
    const char *names = parquet_footer_property(footer, NAMES_PROPERTY);
    struct data_reader *self = NEW(struct data_reader);
    *self = (struct data_reader){.row = mapped_row_create(request.mapping),
                                 .parquet = parquet,
                                 .projection = {request.columns, request.mapping},
                                 .names = names != NULL ? json_loads(names, 0, NULL) : NULL,
                                 .has_exact_texts =
                                     has_values(footer, parquet_field_find(&footer->schema, EXACT_NAME))};
    open_cursor(self, request);
    if (footer->rows == file->rows && !self->projection.is_lossy)
        return self;
    error_set(error, ERROR_FATAL, "%s/%s is not the file that the table names; restore it", store_uri(store),
              file->path);
    data_reader_close(self);
    return NULL;
}

bool data_reader_read(struct data_reader *self, uint64_t position, struct error *error)
{
    if (!parquet_cursor_read(self->cursor, position, self->values, error))
        return false;
    projection_apply(&self->projection, (struct typed_row){self->values, self->values[READ_EXACT]},
                     self->row);
    self->lineage = (struct lineage){self->values[READ_ROW_ID], self->values[READ_SEQUENCE_NUMBER]};
    return true;
}

static bool has_narrower_decimal(const struct parquet_field *old_type, const struct parquet_field *wider_type)
{
    for (size_t child = 0; child < old_type->children.count; child++)
        if (has_narrower_decimal(&old_type->children.items[child], &wider_type->children.items[child]))
            return true;
    return old_type->type == PARQUET_DECIMAL && old_type->precision != wider_type->precision;
}

bool data_reader_is_outdated(const struct data_reader *self, const struct parquet_field *schema)
{
    const struct parquet_footer *footer = &self->parquet->footer;
    const struct mapping *mapping = self->projection.mapping;
    VECTOR_EACH (link, self->projection.links)
        if (link->wider_type != NULL && has_narrower_decimal(link->old_type, link->wider_type))
            return true;
    for (size_t place = 0; place < LESSER(json_array_size(self->names), footer->schema.children.count);
         place++) {
        const struct parquet_field *field = &footer->schema.children.items[place];
        int column = mapping_find_field(mapping, field->id);
        if (self->has_exact_texts &&
            (column < 0 || strcmp(mapping->columns.items[column].name, old_name(self, place)) != 0))
            return true;
        if (column < 0 && parquet_field_find_id(schema, field->id) >= 0 &&
            (field->children.count > 0 || has_values(footer, (int)place)))
            return true;
    }
    return false;
}

void data_reader_close(struct data_reader *self)
{
    if (self == NULL)
        return;
    parquet_cursor_close(self->cursor);
    iceberg_reader_close(self->parquet);
    projection_free(&self->projection);
    json_decref(self->names);
    free(self->values);
    free(self->row);
    free(self);
}
