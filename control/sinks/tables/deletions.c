#include "control/sinks/tables/deletions.h"

#include "control/filters/filter_json.h"
#include "control/sinks/tables/data_reader.h"
#include "dataplane/format/parquet/typed_json.h"

struct timed_filter {
    int64_t wall;
    struct row_filter filter; /* with the mapping's names */
};

struct source_deletions {
    const struct table_columns *columns;
    const struct mapping *mapping;
    VECTOR(struct timed_filter) filters;
    bool *is_read;                   /* by column */
    struct value_printer **printers; /* likewise, once they are needed */
    const struct slice *row;
    struct buffer text;
};

/* False if a column is gone, which a truncate then follows. */
static bool follow_renames(struct source_deletions *self, struct timed_filter *timed)
{
    const struct mapping *then =
        columns_mapping_before(self->columns, self->mapping->source, timed->wall + 1);
    VECTOR_EACH (box, timed->filter.region)
        VECTOR_EACH (condition, *box) {
            int place = mapping_find_name(then, condition->column);
            if (place < 0 ||
                (place = mapping_find_field(self->mapping, then->columns.items[place].field)) < 0)
                return false;
            free(condition->column);
            condition->column = text_copy(self->mapping->columns.items[place].name);
            self->is_read[place] = true;
        }
    return true;
}

struct source_deletions *source_deletions_open(const struct table_state *state, const struct mapping *mapping,
                                               int64_t wall)
{
    if (state->deletions.count == 0 || mapping == NULL)
        return NULL;
    struct source_deletions *self = NEW(struct source_deletions);
    *self = (struct source_deletions){
        .columns = &state->columns,
        .mapping = mapping,
        .is_read = memory_zeroed(mapping->columns.count + 1, sizeof(bool)),
        .printers = memory_zeroed(mapping->columns.count + 1, sizeof(struct value_printer *))};
    VECTOR_EACH (deletion, state->deletions) {
        struct timed_filter timed = {.wall = deletion->wall};
        if (deletion->wall < wall && strcmp(deletion->source, mapping->source) == 0 &&
            row_filter_parse(&timed.filter, buffer_slice(&deletion->where)) && follow_renames(self, &timed))
            *VECTOR_PUSH(self->filters) = timed;
        else
            region_free(&timed.filter.region);
    }
    if (self->filters.count > 0)
        return self;
    source_deletions_close(self);
    return NULL;
}

void source_deletions_close(struct source_deletions *self)
{
    if (self == NULL)
        return;
    VECTOR_EACH (timed, self->filters)
        region_free(&timed->filter.region);
    for (size_t place = 0; place < self->mapping->columns.count; place++)
        value_printer_destroy(self->printers[place]);
    VECTOR_FREE(self->filters);
    free(self->printers);
    free(self->is_read);
    buffer_free(&self->text);
    free(self);
}

/* Only a string's JSON can have escapes. */
static struct slice read_column(void *context, const char *name)
{
    struct source_deletions *self = context;
    size_t place = (size_t)mapping_find_name(self->mapping, name);
    const struct mapped_column *column = &self->mapping->columns.items[place];
    const struct parquet_field *field = columns_field(self->columns, column->field);
    struct slice exact = mapped_row_exact(self->mapping, self->row, place);
    if (field->type == PARQUET_STRING || (parquet_is_null(self->row[place]) && parquet_is_null(exact)))
        return self->row[place];
    if (self->printers[place] == NULL)
        self->printers[place] = value_printer_create(field, column->form);
    INVARIANT(self->printers[place] != NULL);
    self->text.length = 0;
    value_printer_append(self->printers[place], self->row[place], exact, &self->text);
    size_t quotes = self->text.data[0] == '"';
    return slice_of(self->text.data + quotes, self->text.length - 2 * quotes);
}

bool source_deletions_take(struct source_deletions *self, int64_t row_wall, const struct slice *row)
{
    self->row = row;
    VECTOR_EACH (timed, self->filters)
        if (row_wall < timed->wall && row_filter_matches(&timed->filter, read_column, self))
            return true;
    return false;
}

static bool apply_to_file(struct source_deletions *self, struct open_table *table, struct data_file *file,
                          struct error *error)
{
    struct file_set *files = &table->files;
    if (!file_set_load_deletes(files, file, error))
        return false;
    struct data_reader *reader = data_reader_open(
        files, file, (struct data_request){self->columns, self->mapping, self->is_read}, error);
    bool is_sound = reader != NULL;
    for (uint64_t position = 0; is_sound && position < file->rows; position++) {
        uint64_t row = file->first + position;
        if (!file_set_is_live(files, row))
            continue;
        is_sound =
            stage_goes_on(table->context, position, error) && data_reader_read(reader, position, error);
        if (is_sound && source_deletions_take(self, file_set_scan_wall(files, row), reader->row))
            file_set_delete(files, row);
    }
    data_reader_close(reader);
    return is_sound;
}

bool deletions_apply_to_files(struct open_table *table, int64_t wall, struct error *error)
{
    struct mappings mappings = columns_mappings_before(&table->state->columns, wall);
    bool is_sound = true;
    VECTOR_EACH (mapping, mappings) {
        struct source_deletions *deletions = source_deletions_open(table->state, *mapping, wall);
        VECTOR_EACH (file, table->files.files)
            if (is_sound && deletions != NULL && !(*file)->is_removed &&
                strcmp((*file)->source, (*mapping)->source) == 0)
                is_sound = apply_to_file(deletions, table, *file, error);
        source_deletions_close(deletions);
    }
    VECTOR_FREE(mappings);
    return is_sound;
}
