/* Reduces a batch to each key's last state. */
#include "control/sinks/tables/batch.h"

/* The changes with one digest, in their order. */
struct key_changes {
    const struct index_entry *first;
    const struct index_entry *end;
};

static struct batched_change *change_of(const struct batch *self, const struct index_entry *digest)
{
    return &self->changes.items[entry_number(*digest)];
}

/* So a table that only grows at its end is never indexed. */
static bool is_out_of_reach(const struct batch *self, const struct batch_source *source,
                            const struct data_file *file)
{
    if (!source->is_bounded)
        return false;
    const struct mapping *mapping = source->mapping;
    const struct parquet_field *key =
        columns_field(&self->table->state->columns, mapping->columns.items[mapping->key.items[0]].field);
    struct parquet_bound least;
    struct parquet_bound greatest;
    iceberg_file_bounds(file_set_describe(&self->table->files, file), key, &least, &greatest);
    return (least.is_known && integer_of(parquet_bound_value(&least)) > source->greatest_key) ||
           (greatest.is_known && integer_of(parquet_bound_value(&greatest)) < source->least_key);
}

static bool index_files(struct batch *self, const bool *is_searched, struct error *error)
{
    struct open_table *table = self->table;
    VECTOR_EACH (source, self->sources)
        for (size_t index = 0; is_searched[source - self->sources.items] && index < table->files.files.count;
             index++) {
            struct data_file *file = table->files.files.items[index];
            if (!file->is_indexed && strcmp(file->source, source->mapping->source) == 0 &&
                !is_out_of_reach(self, source, file) &&
                !key_index_add_file(&table->index, file, &table->state->columns, source->mapping, error))
                return false;
        }
    return true;
}

/* Rows without a key are counted. Keeps the inserts that no delete cancels, and returns the deletes left. */
static uint32_t fold_copies(struct batch *self, struct key_changes changes)
{
    int64_t surplus = 0;
    for (const struct index_entry *each = changes.first; each < changes.end; each++)
        surplus += change_of(self, each)->is_delete ? -1 : 1;
    for (const struct index_entry *each = changes.first; surplus > 0; each++) {
        struct batched_change *change = change_of(self, each);
        change->is_kept = !change->is_delete;
        surplus -= change->is_kept;
    }
    return (uint32_t)-surplus;
}

/* A scanned row stands among its key's changes at its own time. */
static void fold_key(struct batch *self, struct key_changes changes, uint64_t stored)
{
    struct file_set *files = &self->table->files;
    int64_t scan_wall = stored != NO_ROW ? file_set_scan_wall(files, stored) : 0;
    bool is_past_scan = false;
    uint64_t version = NO_ROW;
    for (const struct index_entry *each = changes.first; each < changes.end; each++) {
        struct batched_change *change = change_of(self, each);
        if (!is_past_scan && change->wall >= scan_wall) {
            is_past_scan = true;
            version = stored;
        }
        if (!change->has_moved)
            change->before = version;
        version = change->is_delete ? NO_ROW : VERSION_OF_CHANGE | entry_number(*each);
    }
    if (is_past_scan && stored != NO_ROW)
        file_set_delete(files, stored);
    change_of(self, changes.end - 1)->is_kept = is_past_scan && version != NO_ROW;
}

static struct key_changes changes_at(const struct index_entry *first, const struct index_entry *end)
{
    struct key_changes changes = {first, first + 1};
    while (changes.end < end && entry_same_digest(*changes.end, *first))
        changes.end++;
    return changes;
}

/* A probe's number is the place of its first change among the sorted ones. Returns how many there are. */
static size_t make_probes(struct batch *self, const struct index_entry *sorted, struct probe *probes,
                          bool *is_searched)
{
    const struct index_entry *end = sorted + self->digests.count;
    size_t count = 0;
    for (const struct index_entry *first = sorted; first < end;) {
        struct key_changes changes = changes_at(first, end);
        uint32_t source = self->sources.count > 1 ? change_of(self, first)->source : 0;
        bool has_key = self->sources.items[source].mapping->key.count > 0;
        probes[count] = (struct probe){.digest = entry_with_number(*first, (uint64_t)(first - sorted)),
                                       .row = NO_ROW,
                                       .wanted = has_key ? 1 : fold_copies(self, changes),
                                       .deletes = !has_key};
        is_searched[source] |= probes[count++].wanted > 0;
        first = changes.end;
    }
    return count;
}

bool batch_fold(struct batch *self, struct error *error)
{
    struct index_entry *sorted = entries_sort(self->digests.items, self->digests.count);
    struct probe *probes = memory_resize(NULL, self->digests.count * sizeof *probes);
    bool *is_searched = memory_zeroed(self->sources.count, sizeof *is_searched);
    size_t count = make_probes(self, sorted, probes, is_searched);
    bool is_sound =
        index_files(self, is_searched, error) && key_index_find(&self->table->index, probes, count, error);
    for (const struct probe *probe = probes; is_sound && probe < probes + count; probe++)
        if (!probe->deletes)
            fold_key(self, changes_at(sorted + entry_number(probe->digest), sorted + self->digests.count),
                     probe->row);
        else if (probe->wanted > 0)
            is_sound = error_set(error, ERROR_FATAL, "its source has deleted a row that it does not have");
    free(is_searched);
    free(probes);
    free(sorted);
    return is_sound;
}
