/* Reads change files into batches. */
#include "control/sinks/tables/changes.h"

#include "control/sinks/tables/batch.h"
#include "control/sinks/tables/deletions.h"
#include "control/sinks/tables/projection.h"

#define MEMORY_SHARE 8 /* of table_memory, a batch takes one part in this many */
#define BATCH_SIZE_MAX (1024 * MIB)
/* Besides its row: the change, its digest as it came and sorted, and its probe. */
#define CHANGE_WEIGHT (sizeof(struct batched_change) + 2 * sizeof(struct index_entry) + sizeof(struct probe))

/* One source's rows in one file. */
struct origin {
    uint32_t source;
    struct projection projection;
    struct slice *row; /* NULL before the first */
    bool *unchanged;
    struct timestamp departure; /* of its last row, if that is one */
};

static uint32_t place_of_source(struct batch *batch, const char *name, int64_t wall)
{
    const struct table_state *state = batch->table->state;
    const struct mapping *mapping = columns_mapping_before(&state->columns, name, wall);
    VECTOR_EACH (source, batch->sources)
        if (mapping != NULL && source->mapping == mapping)
            return (uint32_t)(source - batch->sources.items);
    *VECTOR_PUSH(batch->sources) =
        (struct batch_source){.mapping = mapping,
                              .seed = mapping != NULL ? key_index_seed(&batch->table->index, mapping) : 0,
                              .truncation = table_state_truncation(state, name, wall),
                              .deletions = source_deletions_open(state, mapping, wall)};
    return (uint32_t)batch->sources.count - 1;
}

static void note_key(struct batch_source *source, const struct table_columns *columns,
                     const struct slice *row)
{
    const struct mapping *mapping = source->mapping;
    if (!source->has_changes && mapping->key.count > 0) {
        enum parquet_type type =
            columns_field(columns, mapping->columns.items[mapping->key.items[0]].field)->type;
        source->is_bounded = type == PARQUET_INT || type == PARQUET_LONG;
        source->least_key = INT64_MAX;
        source->greatest_key = INT64_MIN;
    }
    source->has_changes = true;
    source->is_bounded = source->is_bounded && !parquet_is_null(row[mapping->key.items[0]]);
    if (!source->is_bounded)
        return;
    int64_t key = integer_of(row[mapping->key.items[0]]);
    source->least_key = LESSER(source->least_key, key);
    source->greatest_key = GREATER(source->greatest_key, key);
}

static struct batched_change *add_change(struct batch *batch, struct origin *origin, struct typed_row row,
                                         int64_t wall, bool is_delete)
{
    struct batch_source *source = &batch->sources.items[origin->source];
    projection_apply(&origin->projection, row, origin->row);
    note_key(source, &batch->table->state->columns, origin->row);
    *VECTOR_PUSH(batch->digests) =
        entry_with_number(key_index_digest(&batch->table->index, source->seed, source->mapping, origin->row),
                          batch->changes.count);
    struct batched_change *change = VECTOR_PUSH(batch->changes);
    *change = (struct batched_change){.offset = batch->rows.length,
                                      .wall = wall,
                                      .before = NO_ROW,
                                      .source = origin->source,
                                      .is_delete = is_delete,
                                      .is_lacking = origin->projection.is_lossy};
    for (size_t place = 0; !is_delete && place <= source->mapping->columns.count; place++)
        parquet_item_append(&batch->rows, origin->row[place]);
    return change;
}

static void add_unchanged(struct batch *batch, struct origin *origin, struct batched_change *change,
                          const bool *unchanged)
{
    struct batch_source *source = &batch->sources.items[origin->source];
    size_t columns = source->mapping->columns.count;
    if (unchanged != NULL && source->is_unchanged == NULL)
        source->is_unchanged = memory_zeroed(columns + 1, sizeof(bool));
    for (size_t index = 0; unchanged != NULL && index < origin->projection.links.count; index++) {
        const struct projected_column *link = &origin->projection.links.items[index];
        origin->unchanged[link->to] = unchanged[link->from];
        source->is_unchanged[link->to] |= unchanged[link->from];
        change->has_unchanged |= unchanged[link->from];
    }
    parquet_item_append(&batch->rows,
                        change->has_unchanged ? slice_of(origin->unchanged, columns) : PARQUET_NULL);
}

/* Returns the version that it had, or NO_ROW. */
static uint64_t take_departure(struct batch *batch, uint32_t source, struct timestamp time)
{
    for (size_t index = batch->departures.count; index-- > 0;) {
        struct departure departure = batch->departures.items[index];
        if (departure.source == source && timestamp_equal(departure.time, time)) {
            VECTOR_REMOVE(batch->departures, index);
            return departure.version;
        }
    }
    return NO_ROW;
}

/* The delete of a moved key has an odd counter. If values are unchanged, the move is the source's next row in
 * that file, or the delete is its last there. So each file leaves at most one departure for each source. */
static void add_keyed(struct batch *batch, struct origin *origin, const struct typed_change *read)
{
    bool is_delete = read->operation == OPERATION_DELETE;
    struct batched_change *change = add_change(batch, origin, read->row, read->time.wall, is_delete);
    if (!is_delete)
        add_unchanged(batch, origin, change, read->unchanged);
    change->has_moved = !is_delete && read->moved_from.values != NULL;
    if (change->has_moved && change->has_unchanged)
        change->before =
            take_departure(batch, origin->source, timestamp_at(read->time.wall, read->time.logical - 1));
    if (origin->departure.wall != 0)
        take_departure(batch, origin->source, origin->departure);
    origin->departure = is_delete && read->time.logical % 2 == 1 ? read->time : (struct timestamp){0};
    if (origin->departure.wall != 0)
        *VECTOR_PUSH(batch->departures) =
            (struct departure){origin->source, read->time, VERSION_OF_CHANGE | (batch->changes.count - 1)};
}

static void add_keyless(struct batch *batch, struct origin *origin, const struct typed_change *read)
{
    if (read->before.values != NULL)
        add_change(batch, origin, read->before, read->time.wall, true);
    if (read->operation != OPERATION_UPSERT)
        return;
    struct batched_change *change = add_change(batch, origin, read->row, read->time.wall, false);
    change->is_lacking |= read->unchanged != NULL;
    add_unchanged(batch, origin, change, NULL);
}

static bool flush(struct batch *batch, struct error *error)
{
    bool is_sound = batch->changes.count == 0 || (batch_fold(batch, error) && batch_write(batch, error));
    batch->changes.count = batch->digests.count = batch->rows.length = 0;
    VECTOR_EACH (source, batch->sources) {
        free(source->is_unchanged);
        source->is_unchanged = NULL;
        source->has_changes = false;
    }
    return is_sound;
}

static bool take_change(struct batch *batch, const struct change_file *file, struct origin *origin,
                        const struct typed_change *read, struct error *error)
{
    const struct mapping *mapping = batch->sources.items[origin->source].mapping;
    struct source_deletions *deletions = batch->sources.items[origin->source].deletions;
    if (mapping == NULL)
        return error_set(error, ERROR_FATAL, "its source has given rows, but never announced their columns");
    if (origin->row == NULL) {
        origin->row = mapped_row_create(mapping);
        origin->unchanged = memory_zeroed(mapping->columns.count + 1, sizeof(bool));
        origin->projection =
            (struct projection){.columns = &batch->table->state->columns, .mapping = mapping};
        projection_link_changes(&origin->projection, file, read->origin, read->time.wall);
    }
    if (UNLIKELY(deletions != NULL)) {
        bool has_row = mapping->key.count > 0 || read->operation == OPERATION_UPSERT;
        projection_apply(&origin->projection, has_row ? read->row : read->before, origin->row);
        if (source_deletions_take(deletions, read->time.wall, origin->row))
            return true;
    }
    (mapping->key.count > 0 ? add_keyed : add_keyless)(batch, origin, read);
    uint64_t most = LESSER(batch->table->context->options.memory / MEMORY_SHARE, BATCH_SIZE_MAX);
    return batch->rows.length + batch->changes.count * CHANGE_WEIGHT < most || flush(batch, error);
}

static bool take_file(struct batch *batch, struct change_file *file, int64_t wall, struct error *error)
{
    struct open_table *table = batch->table;
    size_t count = file->heading.origins.count;
    struct origin *origins = memory_zeroed(count, sizeof *origins);
    for (size_t index = 0; index < count; index++)
        origins[index].source = place_of_source(batch, file->heading.origins.items[index].source, wall);
    bool is_sound = true;
    for (uint64_t row = 0; is_sound && row < file->reader->footer.rows; row++) {
        struct typed_change read;
        is_sound = stage_goes_on(table->context, row, error) && change_file_read(file, row, &read, error);
        if (!is_sound)
            break;
        struct origin *origin = &origins[read.origin - file->heading.origins.items];
        INVARIANT(origin->source < batch->sources.count && batch->sources.items != NULL);
        if (table->state->applied <= read.time.wall && read.time.wall < wall &&
            timestamp_less(batch->sources.items[origin->source].truncation, read.time))
            is_sound = take_change(batch, file, origin, &read, error);
    }
    for (struct origin *origin = origins; origin < origins + count; origin++) {
        projection_free(&origin->projection);
        free(origin->row);
        free(origin->unchanged);
    }
    free(origins);
    return is_sound;
}

bool changes_apply(struct open_table *table, int64_t wall, struct error *error)
{
    struct batch batch = {.table = table};
    bool is_sound = true;
    VECTOR_EACH (waiting, table->state->waiting) {
        /* So a rescan also mends a table whose file is lost. */
        if (!is_sound || waiting->is_scan || waiting->least_wall >= wall ||
            table_state_is_emptied(table->state, table->context, waiting->greatest_wall, wall))
            continue;
        struct change_file *file = waiting_file_open(table->context, waiting, error);
        is_sound = file != NULL && take_file(&batch, file, wall, error);
        waiting_file_close(file);
    }
    if (!is_sound)
        batch.changes.count = 0;
    is_sound &= flush(&batch, error);
    VECTOR_EACH (source, batch.sources)
        source_deletions_close(source->deletions);
    VECTOR_FREE(batch.sources);
    VECTOR_FREE(batch.departures);
    VECTOR_FREE(batch.changes);
    VECTOR_FREE(batch.digests);
    buffer_free(&batch.rows);
    return is_sound;
}
