#include "control/sinks/tables/data_writer.h"

#include "control/sinks/tables/table_schema.h"

#define ROW_GROUP_SIZE (8 * MIB)

static void copy_ids(struct parquet_field *field, const struct parquet_field *numbered)
{
    field->id = numbered->id;
    for (size_t child = 0; child < field->children.count; child++)
        copy_ids(&field->children.items[child], &numbered->children.items[child]);
}

static const struct projected_column *link_to(const struct projection *projection, size_t place)
{
    VECTOR_EACH (link, projection->links)
        if (link->to == place)
            return link;
    return NULL;
}

/* Returns the value of NAMES_PROPERTY. */
static char *add_columns(struct parquet_field *schema, const struct projection *projection)
{
    json_t *names = json_array();
    for (size_t place = 0; place < projection->mapping->columns.count; place++) {
        const struct mapped_column *column = &projection->mapping->columns.items[place];
        const struct projected_column *link = link_to(projection, place);
        const struct parquet_field *field = columns_field(projection->columns, column->field);
        struct parquet_field copy = parquet_field_copy(link != NULL ? link->old_type : field);
        copy_ids(&copy, field);
        free(copy.name);
        copy.name = table_schema_name(schema, column->name);
        *VECTOR_PUSH(schema->children) = copy;
        json_array_append_new(names, json_string_nocheck(link != NULL ? link->old_name : column->name));
    }
    char *text = json_dumps(names, JSON_COMPACT);
    json_decref(names);
    return text != NULL ? text : text_copy("[]");
}

struct data_writer *data_writer_open(const struct stage_context *context, struct iceberg_table *table,
                                     const struct projection *projection, bool has_lineage)
{
    struct parquet_field schema = {.name = text_copy("table"), .type = PARQUET_STRUCT};
    char *names = add_columns(&schema, projection);
    table_schema_add_own(&schema, iceberg_table_schema(table));
    if (has_lineage) {
        parquet_field_add(&schema, "_row_id", PARQUET_LONG)->id = ICEBERG_ROW_ID;
        parquet_field_add(&schema, "_last_updated_sequence_number", PARQUET_LONG)->id =
            ICEBERG_LAST_UPDATED_SEQUENCE_NUMBER;
    }
    struct data_writer *self = NEW(struct data_writer);
    *self = (struct data_writer){.path = iceberg_table_new_path(table),
                                 .source = text_copy(projection->mapping->source),
                                 .columns = projection->mapping->columns.count,
                                 .fields = schema.children.count,
                                 .values = memory_zeroed(schema.children.count, sizeof(struct slice)),
                                 .has_lineage = has_lineage};
    if (self->source[0] != '\0')
        self->values[self->columns + 1] = slice_of(self->source, strlen(self->source));
    self->parquet = parquet_writer_create(&schema, context->compression, &self->compressor);
    self->object = store_writer_open(iceberg_table_store(table), self->path);
    parquet_writer_set_property(self->parquet, NAMES_PROPERTY, names);
    parquet_field_free(&schema);
    free(names);
    return self;
}

static bool pass_output_on(struct data_writer *self, struct error *error)
{
    bool is_written = store_writer_add(self->object, buffer_slice(&self->output), error);
    self->output.length = 0;
    return is_written;
}

bool data_writer_put(struct data_writer *self, const struct slice *row, struct lineage lineage,
                     struct error *error)
{
    memcpy(self->values, row, (self->columns + 1) * sizeof *row);
    if (self->has_lineage) {
        self->values[self->fields - 2] = lineage.row_id;
        self->values[self->fields - 1] = lineage.sequence_number;
    }
    parquet_writer_put_row(self->parquet, self->values);
    self->rows++;
    if (LIKELY(parquet_writer_held(self->parquet) < ROW_GROUP_SIZE))
        return true;
    parquet_writer_end_group(self->parquet, &self->output);
    return pass_output_on(self, error);
}

bool data_writer_copy_group(struct data_writer *self, const struct projection *projection,
                            const struct change_file *file, size_t group, struct error *error)
{
    int *from = memory_zeroed(self->fields, sizeof *from);
    for (size_t place = 0; place < self->fields; place++)
        from[place] = -1;
    VECTOR_EACH (link, projection->links)
        from[link->to] = (int)link->from;
    from[self->columns] = file->own[OWN_EXACT];
    if (self->source[0] != '\0')
        from[self->columns + 1] = file->own[OWN_SOURCE];
    bool is_copied =
        parquet_writer_copy_group(self->parquet, file->reader, group, from, &self->output, error);
    self->rows += file->reader->footer.groups.items[group].rows;
    free(from);
    return is_copied && pass_output_on(self, error);
}

struct iceberg_file *data_writer_finish(struct data_writer *self, struct error *error)
{
    parquet_writer_finish(self->parquet, &self->output);
    if (!pass_output_on(self, error) || !store_writer_finish(self->object, error))
        return NULL;
    return iceberg_file_describe(self->path, self->source[0] != '\0' ? self->source : NULL,
                                 parquet_writer_footer(self->parquet), parquet_writer_size(self->parquet));
}

void data_writer_close(struct data_writer *self)
{
    if (self == NULL)
        return;
    store_writer_close(self->object);
    parquet_writer_destroy(self->parquet);
    compressor_free(&self->compressor);
    buffer_free(&self->output);
    free(self->values);
    free(self->source);
    free(self->path);
    free(self);
}
