#include "control/iceberg/contents.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/iceberg/deletes.h"
#include "drivers/system/clock.h"

/* A manifest is written again when it loses a file. So that this costs little, none is large; so that they
 * stay few, the small ones are merged when there are several. */
#define MANIFEST_FILES_MAX 256
#define SMALL_MANIFEST_FILES (MANIFEST_FILES_MAX / 4)
#define SMALL_MANIFESTS_MAX 4

/* A snapshot that is being written. Its lists are by a manifest's has_deletes. */
struct draft {
    const struct iceberg_metadata *table;
    struct store *store;
    const struct parquet_field *fields;
    json_t *schema;
    struct iceberg_snapshot snapshot;
    int64_t next_row_id;              /* -1 before version 3 */
    struct iceberg_files unlisted[2]; /* live, and in no manifest */
    struct iceberg_files leaving[2];  /* sorted, and still in their manifests */
    struct iceberg_files removed[2];  /* taken out of those */
};

/* False if a file is there twice, or a delete file is not the only one of a live data file. */
static bool link_files(struct contents *self)
{
    VECTOR_FREE(self->data);
    VECTOR_EACH (manifest, self->manifests)
        for (size_t index = 0; !manifest->has_deletes && index < manifest->files.count; index++) {
            manifest->files.items[index]->deletes = NULL;
            *VECTOR_PUSH(self->data) = manifest->files.items[index];
        }
    iceberg_files_sort(&self->data);
    for (size_t index = 1; index < self->data.count; index++)
        if (strcmp(self->data.items[index - 1]->path, self->data.items[index]->path) == 0)
            return false;
    VECTOR_EACH (manifest, self->manifests)
        for (size_t index = 0; manifest->has_deletes && index < manifest->files.count; index++) {
            struct iceberg_file *data =
                iceberg_files_find(&self->data, manifest->files.items[index]->data_path);
            if (data == NULL || data->deletes != NULL)
                return false;
            data->deletes = manifest->files.items[index];
        }
    return true;
}

bool contents_read(struct contents *self, const struct iceberg_metadata *table, struct store *store,
                   const struct iceberg_snapshot *snapshot, struct error *error)
{
    if (!manifest_list_read(&self->manifests, table, store, snapshot, error))
        return false;
    VECTOR_EACH (manifest, self->manifests)
        if (!manifest_read(manifest, table, store, error))
            return false;
    return link_files(self) || error_set(error, ERROR_FATAL,
                                         "the manifests of the snapshot %" PRId64
                                         " of %s are damaged; restore them from a backup",
                                         snapshot->id, store_uri(store));
}

void contents_free(struct contents *self)
{
    manifests_free(&self->manifests);
    VECTOR_FREE(self->data);
}

static void add_file(struct draft *draft, struct iceberg_file *file)
{
    file->snapshot_id = draft->snapshot.id;
    file->sequence_number = draft->snapshot.sequence_number;
    *VECTOR_PUSH(draft->unlisted[file->data_path != NULL]) = file;
}

static void drop_deletes_of(struct draft *draft, struct iceberg_file *data)
{
    if (data->deletes != NULL)
        *VECTOR_PUSH(draft->leaving[true]) = (struct iceberg_file *)data->deletes;
    data->deletes = NULL;
}

static bool write_deletes(struct contents *self, struct draft *draft, const struct iceberg_deletion *deletion,
                          struct error *error)
{
    struct iceberg_file *data = iceberg_files_find(&self->data, deletion->path);
    data = data != NULL ? data : iceberg_files_find(&draft->unlisted[false], deletion->path);
    INVARIANT(data != NULL);
    if (roaring_bitmap_is_empty(deletion->positions) ||
        iceberg_files_find(&draft->leaving[false], data->path) != NULL)
        return true;
    drop_deletes_of(draft, data);
    struct buffer bytes = {0};
    struct iceberg_file *file = deletes_encode(draft->table, data, deletion->positions, &bytes);
    add_file(draft, file);
    bool done = store_put(draft->store, file->path, buffer_slice(&bytes), error);
    if (!done && file->vector_length > 0 && strstr(error->text, "AccessDenied") != NULL)
        error_set(error, error->kind,
                  "%s; or, if this bucket takes no deletion vectors, start a feed without them", error->text);
    buffer_free(&bytes);
    return done;
}

static bool take_change(struct contents *self, struct draft *draft, struct iceberg_change *change,
                        struct error *error)
{
    VECTOR_EACH (file, change->added) {
        iceberg_file_widen_bounds(*file, draft->fields);
        add_file(draft, *file);
    }
    VECTOR_FREE(change->added);
    iceberg_files_sort(&draft->unlisted[false]);
    VECTOR_EACH (path, change->removed) {
        struct iceberg_file *data = iceberg_files_find(&self->data, *path);
        INVARIANT(data != NULL);
        *VECTOR_PUSH(draft->leaving[false]) = data;
        drop_deletes_of(draft, data);
    }
    iceberg_files_sort(&draft->leaving[false]);
    VECTOR_EACH (deletion, change->deletions)
        if (!write_deletes(self, draft, deletion, error))
            return false;
    iceberg_files_sort(&draft->leaving[true]);
    return draft->unlisted[true].count == 0 || store_sync(draft->store, DATA_FOLDER, error);
}

static bool loses_a_file(const struct manifest *manifest, const struct iceberg_files *leaving)
{
    for (size_t index = 0; leaving->count > 0 && index < manifest->files.count; index++)
        if (iceberg_files_find(leaving, manifest->files.items[index]->path) != NULL)
            return true;
    return false;
}

static bool widen_bounds(const struct manifest *manifest, const struct draft *draft)
{
    const struct iceberg_snapshot *parent = iceberg_metadata_current(draft->table);
    if (field_integer(parent->json, "schema-id") == field_integer(draft->schema, "schema-id"))
        return false;
    bool has_changed = false;
    VECTOR_EACH (file, manifest->files)
        has_changed |= iceberg_file_widen_bounds(*file, draft->fields);
    return has_changed;
}

/* Takes the files out of the manifests that do not go on as they are. */
static void dissolve_manifests(struct contents *self, struct draft *draft, bool has_deletes)
{
    const struct iceberg_files *leaving = &draft->leaving[has_deletes];
    size_t small = 0;
    VECTOR_EACH (manifest, self->manifests)
        small += manifest->has_deletes == has_deletes && manifest->files.count < SMALL_MANIFEST_FILES;
    size_t least = small >= SMALL_MANIFESTS_MAX ? SMALL_MANIFEST_FILES : 1;
    for (size_t index = self->manifests.count; index-- > 0;) {
        struct manifest *manifest = &self->manifests.items[index];
        if (manifest->has_deletes != has_deletes ||
            (!widen_bounds(manifest, draft) && manifest->files.count >= least &&
             !loses_a_file(manifest, leaving)))
            continue;
        VECTOR_EACH (file, manifest->files) {
            struct iceberg_files *list =
                iceberg_files_find(leaving, (*file)->path) != NULL ? draft->removed : draft->unlisted;
            *VECTOR_PUSH(list[has_deletes]) = *file;
        }
        VECTOR_FREE(manifest->files);
        manifest_free(manifest);
        VECTOR_REMOVE(self->manifests, index);
    }
}

/* The first of them also records the removals. Files are in the order of their age, which their paths have.
 */
static bool write_manifests(struct contents *self, struct draft *draft, bool has_deletes, struct error *error)
{
    struct iceberg_files *files = &draft->unlisted[has_deletes];
    struct iceberg_files removed = draft->removed[has_deletes];
    iceberg_files_sort(files);
    bool done = true;
    while (done && files->count + removed.count > 0) {
        struct manifest *manifest = VECTOR_PUSH(self->manifests);
        *manifest =
            (struct manifest){.path = iceberg_metadata_new_path(draft->table, ICEBERG_MANIFEST, random_id()),
                              .has_deletes = has_deletes,
                              .snapshot_id = draft->snapshot.id,
                              .sequence_number = draft->snapshot.sequence_number,
                              .first_row_id = has_deletes ? -1 : draft->next_row_id};
        size_t start = files->count > 0 ? (files->count - 1) / MANIFEST_FILES_MAX * MANIFEST_FILES_MAX : 0;
        for (size_t index = start; index < files->count; index++)
            *VECTOR_PUSH(manifest->files) = files->items[index];
        files->count = start;
        struct buffer bytes = {0};
        manifest_encode(manifest, &removed, draft->table, draft->schema, &bytes);
        removed.count = 0;
        draft->next_row_id += manifest->first_row_id >= 0 ? manifest->row_counts[ENTRY_ADDED] : 0;
        done = store_put(draft->store, manifest->path, buffer_slice(&bytes), error);
        buffer_free(&bytes);
    }
    return done;
}

static void set_count(json_t *summary, const char *name, int64_t count)
{
    json_object_set_new(summary, name, json_sprintf("%" PRId64, count));
}

static json_t *summarise(const struct contents *self, const struct draft *draft,
                         const struct iceberg_change *change)
{
    int64_t files[2] = {0};
    int64_t rows[2] = {0};
    int64_t added_rows[2] = {0};
    int64_t bytes = 0;
    VECTOR_EACH (manifest, self->manifests)
        VECTOR_EACH (file, manifest->files) {
            files[manifest->has_deletes]++;
            rows[manifest->has_deletes] += (*file)->rows;
            added_rows[manifest->has_deletes] +=
                (*file)->snapshot_id == draft->snapshot.id ? (*file)->rows : 0;
            bytes += (*file)->bytes;
        }
    bool removes = draft->removed[false].count > 0 || added_rows[true] > 0;
    json_t *summary = json_pack("{ss}", "operation",
                                change->is_rewrite      ? "replace"
                                : !removes              ? "append"
                                : added_rows[false] > 0 ? "overwrite"
                                                        : "delete");
    set_count(summary, "added-records", added_rows[false]);
    set_count(summary, "total-records", rows[false]);
    set_count(summary, "total-files-size", bytes);
    set_count(summary, "total-data-files", files[false]);
    set_count(summary, "total-delete-files", files[true]);
    set_count(summary, "total-position-deletes", rows[true]);
    set_count(summary, "total-equality-deletes", 0);
    VECTOR_EACH (property, change->properties)
        json_object_set_new(summary, property->name, json_text(property->value));
    return summary;
}

/* Takes the summary. */
static json_t *describe(const struct draft *draft, const char *list_path, json_t *summary)
{
    const struct iceberg_snapshot *snapshot = &draft->snapshot;
    char *uri = iceberg_metadata_uri(draft->table, list_path);
    json_t *json = json_pack(
        "{sI so* sI sI ss so sI}", "snapshot-id", (json_int_t)snapshot->id, "parent-snapshot-id",
        snapshot->parent_id != 0 ? json_integer(snapshot->parent_id) : NULL, "sequence-number",
        (json_int_t)snapshot->sequence_number, "timestamp-ms", (json_int_t)snapshot->time_ms, "manifest-list",
        uri, "summary", summary, "schema-id", (json_int_t)field_integer(draft->schema, "schema-id"));
    if (draft->next_row_id >= 0) {
        int64_t first_row_id = field_integer(draft->table->json, "next-row-id");
        json_object_set_new(json, "first-row-id", json_integer(first_row_id));
        json_object_set_new(json, "added-rows", json_integer(draft->next_row_id - first_row_id));
    }
    free(uri);
    return json;
}

static json_t *write_list(const struct contents *self, const struct draft *draft,
                          const struct iceberg_change *change, struct error *error)
{
    char *path = iceberg_metadata_new_path(draft->table, ICEBERG_MANIFEST_LIST, (uint64_t)draft->snapshot.id);
    struct buffer bytes = {0};
    manifest_list_encode(&self->manifests, draft->table, &draft->snapshot, &bytes);
    bool done = store_put(draft->store, path, buffer_slice(&bytes), error) &&
                store_sync(draft->store, METADATA_FOLDER, error);
    json_t *snapshot = done ? describe(draft, path, summarise(self, draft, change)) : NULL;
    buffer_free(&bytes);
    free(path);
    return snapshot;
}

/* Readers find a snapshot by its time, so that rises even if the clock does not. */
static struct iceberg_snapshot next_snapshot(const struct iceberg_metadata *table)
{
    int64_t now_ms = clock_wall_ns() / MILLISECOND;
    int64_t last_ms = field_integer(table->json, "last-updated-ms");
    return (struct iceberg_snapshot){.id = (int64_t)(random_id() >> 1 | 1),
                                     .parent_id = table->current_id,
                                     .sequence_number = table->last_sequence_number + 1,
                                     .time_ms = GREATER(now_ms - 1, LESSER(last_ms, INT64_MAX - 1)) + 1};
}

json_t *contents_advance(struct contents *self, const struct iceberg_metadata *table, struct store *store,
                         const struct parquet_field *schema, int64_t schema_id, struct iceberg_change *change,
                         struct error *error)
{
    struct draft draft = {.table = table,
                          .store = store,
                          .fields = schema,
                          .schema = iceberg_schema_to_json(schema, schema_id),
                          .snapshot = next_snapshot(table),
                          .next_row_id =
                              table->version >= 3 ? field_integer(table->json, "next-row-id") : -1};
    bool done = take_change(self, &draft, change, error);
    for (int has_deletes = 0; done && has_deletes <= 1; has_deletes++) {
        dissolve_manifests(self, &draft, has_deletes);
        done = write_manifests(self, &draft, has_deletes, error);
    }
    INVARIANT(!done || link_files(self));
    json_t *snapshot = done ? write_list(self, &draft, change, error) : NULL;
    if (!done)
        VECTOR_FREE(self->data);
    for (int has_deletes = 0; has_deletes <= 1; has_deletes++) {
        iceberg_files_free(&draft.unlisted[has_deletes]);
        iceberg_files_free(&draft.removed[has_deletes]);
        VECTOR_FREE(draft.leaving[has_deletes]);
    }
    json_decref(draft.schema);
    return snapshot;
}
