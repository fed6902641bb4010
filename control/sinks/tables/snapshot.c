#include "control/sinks/tables/snapshot.h"

#include "control/sinks/tables/changes.h"
#include "control/sinks/tables/data_reader.h"
#include "control/sinks/tables/deletions.h"
#include "control/sinks/tables/rewrite.h"
#include "control/sinks/tables/scans.h"

static bool check_fit(const struct open_table *table, int64_t wall, struct error *error)
{
    const struct table_state *state = table->state;
    bool has_sources = parquet_field_find(iceberg_table_schema(table->iceberg), SOURCE_NAME) >= 0;
    VECTOR_EACH (mapping, state->columns.mappings)
        if (has_sources != (mapping->source[0] != '\0'))
            return error_set(error, ERROR_FATAL,
                             "it cannot have rows of sources with names and of one without; start a new feed "
                             "in an empty folder");
    return state->lost_through == 0 ||
           table_state_is_emptied(state, table->context, state->lost_through, wall) ||
           error_set(error, ERROR_FATAL,
                     "it does not match the feed's state, as one of them was removed or set back");
}

/* The rows of a table that was set back are all wrong, also those of a source that has left. */
static void apply_truncations(struct open_table *table, int64_t wall)
{
    const struct table_state *state = table->state;
    VECTOR_EACH (file, table->files.files)
        (*file)->is_removed =
            state->lost_through != 0 || table_state_truncation(state, (*file)->source, wall).wall != 0;
}

static bool check_nothing_lacks(const struct open_table *table, struct error *error)
{
    VECTOR_EACH (file, table->files.files)
        if ((*file)->lacking != NULL && !roaring_bitmap_is_subset((*file)->lacking, (*file)->deleted))
            return error_set(error, ERROR_FATAL,
                             "its source has left out a value of a row that it does not have");
    return true;
}

static bool renew_file(struct open_table *table, struct data_file *file, const struct parquet_field *schema,
                       bool has_new_schema, int64_t wall, struct error *error)
{
    const struct table_columns *columns = &table->state->columns;
    const struct mapping *mapping = columns_mapping_before(columns, file->source, wall);
    if (mapping == NULL || file_set_live_rows(&table->files, file) == 0 ||
        !(has_new_schema || file->scanned.count > 0 || mapping->since >= table->state->applied))
        return true;
    struct data_reader *reader =
        data_reader_open(&table->files, file, (struct data_request){columns, mapping, NULL}, error);
    if (reader == NULL)
        return false;
    bool is_outdated = data_reader_is_outdated(reader, schema);
    data_reader_close(reader);
    if (!is_outdated)
        return true;
    struct rewrite *rewrite = rewrite_begin(table, (struct data_files){&file, 1}, wall, error);
    bool is_renewed = rewrite != NULL && rewrite_run(rewrite, NEVER, &(bool){false}, error);
    rewrite_close(rewrite);
    return is_renewed;
}

/* Most files need nothing when columns change, as readers go by field ids. */
static bool renew_outdated_files(struct open_table *table, int64_t wall, struct error *error)
{
    struct parquet_field schema = open_table_schema_at(table, wall);
    bool has_new_schema = !iceberg_schema_equal(&schema, iceberg_table_schema(table->iceberg));
    bool is_sound = true;
    for (size_t index = 0, count = table->files.files.count; is_sound && index < count; index++)
        is_sound = renew_file(table, table->files.files.items[index], &schema, has_new_schema, wall, error);
    parquet_field_free(&schema);
    return is_sound;
}

bool snapshot_make(struct open_table *table, int64_t wall, struct error *error)
{
    if (!check_fit(table, wall, error))
        return false;
    if (table->indexed_version != table->state->columns.version)
        key_index_clear(&table->index);
    apply_truncations(table, wall);
    if (!scans_apply(table, wall, error) || !deletions_apply_to_files(table, wall, error) ||
        !changes_apply(table, wall, error) || !check_nothing_lacks(table, error) ||
        !renew_outdated_files(table, wall, error) || !open_table_commit(table, wall, false, error))
        return false;
    table->indexed_version = table->state->columns.version;
    table->state->lost_through = 0;
    table_state_apply(table->state, wall);
    return true;
}
