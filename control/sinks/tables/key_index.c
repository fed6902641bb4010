#include "control/sinks/tables/key_index.h"

#include <xxhash.h>

#include "control/sinks/tables/data_reader.h"
#include "drivers/system/clock.h"

#define RUN_RATIO 4
#define RUNS_MAX 64
#define UNSORTED_SHARE 32 /* of table_memory, one part in this many; sorting takes as much again */
#define UNSORTED_MAX (1 << 20)

void key_index_init(struct key_index *self, struct stage_context *context, struct file_set *files)
{
    *self = (struct key_index){.context = context, .files = files, .seed = random_id()};
}

void key_index_clear(struct key_index *self)
{
    VECTOR_EACH (run, self->runs)
        index_run_destroy(*run);
    VECTOR_FREE(self->runs);
    VECTOR_FREE(self->unsorted);
    buffer_free(&self->key);
    VECTOR_EACH (file, self->files->files)
        (*file)->is_indexed = false;
}

uint64_t key_index_seed(const struct key_index *self, const struct mapping *mapping)
{
    return bytes_hash(mapping->source, strlen(mapping->source), self->seed);
}

struct index_entry key_index_digest(struct key_index *self, uint64_t seed, const struct mapping *mapping,
                                    const struct slice *row)
{
    bool has_key = mapping->key.count > 0;
    bool has_texts = !parquet_is_null(row[mapping->columns.count]);
    self->key.length = 0;
    for (size_t index = 0; index < (has_key ? mapping->key.count : mapping->columns.count); index++) {
        size_t place = has_key ? mapping->key.items[index] : index;
        parquet_item_append(&self->key, row[place]);
        parquet_item_append(&self->key, has_texts ? mapped_row_exact(mapping, row, place) : PARQUET_NULL);
    }
    XXH128_hash_t hash = XXH3_128bits_withSeed(self->key.data, self->key.length, seed);
    return entry_with_number((struct index_entry){hash.high64, hash.low64}, 0);
}

/* The runs from `first` on, while they become one. */
struct merge {
    struct key_index *index;
    VECTOR(struct run_cursor) cursors;
    struct run_cursor **heap; /* of those that have entries left */
    size_t heap_count;
    /* If they are set, superseded rows are deleted. */
    const struct table_columns *columns;
    int64_t wall;
};

static void sift_down(struct merge *self, size_t place)
{
    struct run_cursor **heap = self->heap;
    for (size_t child; (child = 2 * place + 1) < self->heap_count; place = child) {
        child += child + 1 < self->heap_count && entry_less(*heap[child + 1]->at, *heap[child]->at);
        if (!entry_less(*heap[child]->at, *heap[place]->at))
            return;
        struct run_cursor *lesser = heap[child];
        heap[child] = heap[place];
        heap[place] = lesser;
    }
}

static struct index_entry take_least(struct merge *self)
{
    struct index_entry least = *self->heap[0]->at;
    run_cursor_next(self->heap[0]);
    if (self->heap[0]->at == NULL)
        self->heap[0] = self->heap[--self->heap_count];
    sift_down(self, 0);
    return least;
}

/* Returns the one of two rows with equal digests that stays, or the second if both do. */
static struct index_entry supersede(struct merge *self, struct index_entry first, struct index_entry second)
{
    struct file_set *files = self->index->files;
    const char *source = file_set_find(files, entry_number(second))->source;
    if (columns_mapping_before(self->columns, source, self->wall)->key.count == 0)
        return second;
    bool is_first_newer =
        file_set_scan_wall(files, entry_number(first)) > file_set_scan_wall(files, entry_number(second));
    file_set_delete(files, entry_number(is_first_newer ? second : first));
    return is_first_newer ? first : second;
}

static bool pour(struct merge *self, struct index_run *merged, struct error *error)
{
    struct index_entry kept = {0};
    for (uint64_t step = 1; self->heap_count > 0; step++) {
        struct index_entry entry = take_least(self);
        if (!stage_goes_on(self->index->context, step, error))
            return false;
        if (!file_set_is_live(self->index->files, entry_number(entry)))
            continue;
        bool is_repeat = self->columns != NULL && merged->count > 0 && entry_same_digest(kept, entry);
        kept = is_repeat ? supersede(self, kept, entry) : entry;
        if (!index_run_add(merged, entry, error))
            return false;
    }
    return index_run_finish(merged, error);
}

static bool merge_from(struct merge merge, size_t first, struct error *error)
{
    struct key_index *self = merge.index;
    uint64_t entries = 0;
    for (size_t index = first; index < self->runs.count; index++) {
        *VECTOR_PUSH(merge.cursors) = run_cursor_open(self->runs.items[index]);
        entries += self->runs.items[index]->count;
    }
    merge.heap = memory_zeroed(merge.cursors.count + 1, sizeof(struct run_cursor *));
    VECTOR_EACH (cursor, merge.cursors)
        if (cursor->at != NULL)
            merge.heap[merge.heap_count++] = cursor;
    for (size_t place = merge.heap_count / 2; place-- > 0;)
        sift_down(&merge, place);
    struct index_run *merged = index_run_create(self->context, entries, error);
    bool is_merged = merged != NULL && pour(&merge, merged, error);
    VECTOR_EACH (cursor, merge.cursors)
        is_merged &= run_cursor_close(cursor, error);
    VECTOR_FREE(merge.cursors);
    free(merge.heap);
    while (self->runs.count > first)
        index_run_destroy(self->runs.items[--self->runs.count]);
    *VECTOR_PUSH(self->runs) = merged;
    return is_merged;
}

static bool merge_small_runs(struct key_index *self, struct error *error)
{
    size_t first = self->runs.count;
    uint64_t later = 0;
    for (size_t index = self->runs.count; index-- > 0; later += self->runs.items[index]->count)
        if (self->runs.items[index]->count < RUN_RATIO * later)
            first = index;
    return first == self->runs.count || merge_from((struct merge){.index = self}, first, error);
}

static bool add_run(struct key_index *self, struct error *error)
{
    size_t count = self->unsorted.count;
    if (count == 0)
        return true;
    struct index_entry *sorted = entries_sort(self->unsorted.items, count);
    VECTOR_FREE(self->unsorted);
    struct index_run *run = *VECTOR_PUSH(self->runs) = index_run_create(self->context, count, error);
    bool is_added = run != NULL;
    for (size_t index = 0; is_added && index < count; index++)
        is_added = index_run_add(run, sorted[index], error);
    free(sorted);
    return is_added && index_run_finish(run, error) &&
           (self->runs.count < RUNS_MAX || merge_small_runs(self, error));
}

static bool add_rows(struct key_index *self, const struct data_file *file, struct data_reader *reader,
                     struct error *error)
{
    const struct mapping *mapping = reader->projection.mapping;
    uint64_t seed = key_index_seed(self, mapping);
    size_t most =
        LESSER(self->context->options.memory / UNSORTED_SHARE / sizeof(struct index_entry), UNSORTED_MAX);
    bool has_deletes = !roaring_bitmap_is_empty(file->deleted);
    for (uint32_t position = 0; position < file->rows; position++) {
        if (has_deletes && roaring_bitmap_contains(file->deleted, position))
            continue;
        if (!stage_goes_on(self->context, position, error) || !data_reader_read(reader, position, error))
            return false;
        *VECTOR_PUSH(self->unsorted) =
            entry_with_number(key_index_digest(self, seed, mapping, reader->row), file->first + position);
        if (self->unsorted.count >= most && !add_run(self, error))
            return false;
    }
    return true;
}

bool key_index_add_file(struct key_index *self, struct data_file *file, const struct table_columns *columns,
                        const struct mapping *mapping, struct error *error)
{
    if (file->is_indexed || file->is_removed)
        return true;
    if (!file_set_load_deletes(self->files, file, error))
        return false;
    bool *is_key = memory_zeroed(mapping->columns.count + 1, sizeof *is_key);
    VECTOR_EACH (place, mapping->key)
        is_key[*place] = true;
    struct data_reader *reader = data_reader_open(
        self->files, file, (struct data_request){columns, mapping, mapping->key.count > 0 ? is_key : NULL},
        error);
    file->is_indexed = reader != NULL && add_rows(self, file, reader, error);
    data_reader_close(reader);
    free(is_key);
    return file->is_indexed;
}

static void search(struct key_index *self, struct run_cursor *cursor, struct probe *probe)
{
    run_cursor_seek(cursor, entry_with_number(probe->digest, 0));
    for (; probe->wanted > 0 && cursor->at != NULL && entry_same_digest(*cursor->at, probe->digest);
         run_cursor_next(cursor)) {
        if (!file_set_is_live(self->files, entry_number(*cursor->at)))
            continue;
        probe->row = entry_number(*cursor->at);
        probe->wanted--;
        if (probe->deletes)
            file_set_delete(self->files, probe->row);
    }
}

bool key_index_find(struct key_index *self, struct probe *probes, size_t count, struct error *error)
{
    bool is_sound = add_run(self, error) && merge_small_runs(self, error);
    for (size_t index = self->runs.count; is_sound && index-- > 0;) {
        struct run_cursor cursor = run_cursor_open(self->runs.items[index]);
        for (struct probe *probe = probes; probe < probes + count; probe++)
            if (probe->wanted > 0)
                search(self, &cursor, probe);
        is_sound = run_cursor_close(&cursor, error);
    }
    return is_sound;
}

bool key_index_delete_superseded(struct key_index *self, const struct table_columns *columns, int64_t wall,
                                 struct error *error)
{
    return add_run(self, error) &&
           merge_from((struct merge){.index = self, .columns = columns, .wall = wall}, 0, error);
}
