#include "control/sinks/tables/scans.h"

#include "control/sinks/tables/data_writer.h"
#include "dataplane/format/encoder.h"

#define CHUNKS_MAX 1024 /* in one data file, whose footer grows with them */

/* The chunks of one data file. */
struct bundle {
    VECTOR(struct waiting_file *) chunks;
    uint64_t bytes;
    bool is_full;
};

/* Whether a truncate before `wall` has taken the rows that were scanned at `scanned`. */
static bool is_void(const struct table_state *state, const char *source, int64_t scanned, int64_t wall)
{
    return timestamp_less(timestamp_at(scanned, SCAN_ROW_LOGICAL),
                          table_state_truncation(state, source, wall));
}

static bool belong_together(const struct table_state *state, const struct waiting_file *a,
                            const struct waiting_file *b, int64_t wall)
{
    return strcmp(a->source, b->source) == 0 && a->schema == b->schema &&
           (a->least_wall < wall) == (b->least_wall < wall) &&
           timestamp_equal(table_state_truncation(state, a->source, a->least_wall + 1),
                           table_state_truncation(state, a->source, b->least_wall + 1)) &&
           columns_mapping_before(&state->columns, a->source, a->least_wall + 1) ==
               columns_mapping_before(&state->columns, a->source, b->least_wall + 1);
}

/* Marks its chunks as taken. */
static struct bundle gather(struct open_table *table, size_t first, bool *is_taken, int64_t wall)
{
    struct table_state *state = table->state;
    uint64_t full_size = LESSER(DATA_FILE_SIZE, table->context->spool_size / 2);
    struct bundle bundle = {0};
    for (size_t index = first; index < state->waiting.count && !bundle.is_full; index++) {
        struct waiting_file *file = &state->waiting.items[index];
        if (!file->is_scan || is_taken[index] ||
            !belong_together(state, &state->waiting.items[first], file, wall))
            continue;
        is_taken[index] = true;
        *VECTOR_PUSH(bundle.chunks) = file;
        bundle.bytes += file->bytes;
        bundle.is_full = bundle.bytes >= full_size || bundle.chunks.count == CHUNKS_MAX;
    }
    return bundle;
}

static void note_run(struct scanned_runs *runs, uint64_t end, int64_t wall)
{
    if (runs->count == 0 || runs->items[runs->count - 1].wall != wall)
        VECTOR_PUSH(*runs)->wall = wall;
    runs->items[runs->count - 1].end = end;
}

/* Opens the writer with the first rows. */
static bool copy_chunk(struct open_table *table, const struct waiting_file *chunk,
                       struct data_writer **writer, struct error *error)
{
    const struct table_columns *columns = &table->state->columns;
    struct projection projection = {
        .columns = columns, .mapping = columns_mapping_before(columns, chunk->source, chunk->least_wall + 1)};
    struct change_file *file = waiting_file_open(table->context, chunk, error);
    if (file == NULL)
        return false;
    size_t groups = file->reader->footer.groups.count;
    size_t group = file->heading.has_truncate;
    bool is_copied =
        group >= groups || mapping_has_layout(projection.mapping, file->layout) ||
        error_set(error, ERROR_FATAL, "its source has scanned it with columns that it never announced");
    if (is_copied && group < groups)
        projection_link_changes(&projection, file, file->heading.origins.items, chunk->least_wall);
    if (is_copied && group < groups && *writer == NULL)
        *writer = data_writer_open(table->context, table->iceberg, &projection, false);
    for (; is_copied && group < groups; group++)
        is_copied = stage_goes_on(table->context, 0, error) &&
                    data_writer_copy_group(*writer, &projection, file, group, error);
    projection_free(&projection);
    waiting_file_close(file);
    return is_copied;
}

static bool upload(struct open_table *table, const struct bundle *bundle, struct error *error)
{
    struct data_writer *writer = NULL;
    struct scanned_runs runs = {0};
    bool is_copied = true;
    for (size_t index = 0; is_copied && index < bundle->chunks.count; index++)
        if ((is_copied = copy_chunk(table, bundle->chunks.items[index], &writer, error)) && writer != NULL)
            note_run(&runs, writer->rows, bundle->chunks.items[index]->least_wall);
    struct iceberg_file *written = is_copied && writer != NULL ? data_writer_finish(writer, error) : NULL;
    is_copied &= writer == NULL || written != NULL;
    if (written != NULL)
        *VECTOR_PUSH(table->state->pending) = (struct pending_file){
            text_copy(written->path), text_copy(writer->source), (uint64_t)written->bytes, runs};
    else
        VECTOR_FREE(runs);
    VECTOR_EACH (chunk, bundle->chunks)
        (*chunk)->is_spent = is_copied;
    iceberg_file_free(written);
    data_writer_close(writer);
    return is_copied;
}

enum upload_need {
    NEED_FULL_FILES,
    NEED_ALL,
    NEED_SNAPSHOT, /* at the wall */
};

/* A chunk with a truncate after it is needed only if a snapshot comes between them. */
static bool upload_chunks(struct open_table *table, int64_t wall, enum upload_need need, struct error *error)
{
    struct table_state *state = table->state;
    bool *is_taken = memory_zeroed(state->waiting.count + 1, sizeof *is_taken);
    bool is_sound = true;
    for (size_t index = 0; is_sound && index < state->waiting.count; index++) {
        const struct waiting_file *file = &state->waiting.items[index];
        if (!file->is_scan || is_taken[index] || (need == NEED_SNAPSHOT && file->least_wall >= wall) ||
            is_void(state, file->source, file->least_wall, need == NEED_SNAPSHOT ? wall : NEVER))
            continue;
        struct bundle bundle = gather(table, index, is_taken, wall);
        is_sound = (need == NEED_FULL_FILES && !bundle.is_full) || upload(table, &bundle, error);
        VECTOR_FREE(bundle.chunks);
    }
    free(is_taken);
    table_state_drop_spent(state);
    return is_sound;
}

bool scans_upload_early(struct open_table *table, int64_t complete, bool is_urgent, struct error *error)
{
    return upload_chunks(table, complete, is_urgent ? NEED_ALL : NEED_FULL_FILES, error);
}

static bool add_pending(struct open_table *table, const struct pending_file *pending, struct error *error)
{
    struct parquet_reader *reader =
        iceberg_reader_open(iceberg_table_store(table->iceberg), pending->path, pending->bytes, error);
    if (reader == NULL)
        return false;
    struct data_file *file =
        file_set_add(&table->files,
                     iceberg_file_describe(pending->path, pending->source[0] != '\0' ? pending->source : NULL,
                                           &reader->footer, pending->bytes));
    VECTOR_COPY(file->scanned, pending->runs);
    iceberg_reader_close(reader);
    return true;
}

/* Rows that were all scanned at one time have different keys. */
static bool may_repeat_keys(const struct open_table *table, const struct mapping *mapping)
{
    int64_t scan_wall = 0;
    bool has_others = false;
    VECTOR_EACH (file, table->files.files) {
        if ((*file)->is_removed || strcmp((*file)->source, mapping->source) != 0)
            continue;
        has_others |= (*file)->scanned.count == 0;
        VECTOR_EACH (run, (*file)->scanned) {
            has_others |= scan_wall != 0 && run->wall != scan_wall;
            scan_wall = run->wall;
        }
    }
    return mapping->key.count > 0 && scan_wall != 0 && has_others;
}

static bool delete_superseded(struct open_table *table, int64_t wall, struct error *error)
{
    const struct table_columns *columns = &table->state->columns;
    struct mappings mappings = columns_mappings_before(columns, wall);
    bool is_needed = false;
    bool is_sound = true;
    VECTOR_EACH (mapping, mappings) {
        if (!may_repeat_keys(table, *mapping))
            continue;
        is_needed = true;
        VECTOR_EACH (file, table->files.files)
            is_sound = is_sound && (strcmp((*file)->source, (*mapping)->source) != 0 ||
                                    key_index_add_file(&table->index, *file, columns, *mapping, error));
    }
    VECTOR_FREE(mappings);
    return is_sound && (!is_needed || key_index_delete_superseded(&table->index, columns, wall, error));
}

bool scans_apply(struct open_table *table, int64_t wall, struct error *error)
{
    if (!upload_chunks(table, wall, NEED_SNAPSHOT, error))
        return false;
    VECTOR_EACH (pending, table->state->pending) {
        int64_t scanned = pending->runs.items[0].wall;
        if (is_void(table->state, pending->source, scanned, wall))
            table->files.has_left_orphans = true;
        else if (scanned < wall && !add_pending(table, pending, error))
            return false;
    }
    return table->state->pending.count == 0 || delete_superseded(table, wall, error);
}
