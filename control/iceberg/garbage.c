#include "control/iceberg/garbage.h"

#include "control/api/json_fields.h"

static bool is_due(const struct iceberg_metadata *table, size_t index, int64_t before_ms, int64_t kept_id)
{
    const struct iceberg_snapshot *snapshot = &table->snapshots.items[index];
    if (index + 1 == table->snapshots.count || snapshot[1].time_ms >= before_ms || snapshot->id == kept_id)
        return false;
    const char *name = NULL;
    json_t *reference = NULL;
    json_object_foreach (json_object_get(table->json, "refs"), name, reference)
        if (field_integer(reference, "snapshot-id") == snapshot->id)
            return false;
    return true;
}

json_t *garbage_find_snapshots(const struct iceberg_metadata *table, int64_t before_ms, int64_t kept_id)
{
    json_t *ids = json_array();
    for (size_t index = 0; index < table->snapshots.count; index++)
        if (is_due(table, index, before_ms, kept_id))
            json_array_append_new(ids, json_integer(table->snapshots.items[index].id));
    return ids;
}

static bool has_manifest(const struct manifests *list, const char *path)
{
    VECTOR_EACH (manifest, *list)
        if (strcmp(manifest->path, path) == 0)
            return true;
    return false;
}

/* Adds, and sorts, the manifests that `other` lacks and their files, if they were added after `since`. */
static bool list_difference(const struct iceberg_metadata *table, struct store *store, struct manifests *list,
                            const struct manifests *other, int64_t since, struct text_list *paths,
                            struct error *error)
{
    VECTOR_EACH (manifest, *list) {
        if (manifest->sequence_number <= since || has_manifest(other, manifest->path))
            continue;
        if (!manifest_read(manifest, table, store, error))
            return false;
        text_list_add(paths, manifest->path);
        VECTOR_EACH (file, manifest->files)
            if ((*file)->sequence_number > since)
                text_list_add(paths, (*file)->path);
    }
    text_list_sort(paths);
    return true;
}

static char *list_path(const struct iceberg_metadata *table, const struct iceberg_snapshot *snapshot)
{
    return iceberg_metadata_path(table, field_text(snapshot->json, "manifest-list"));
}

/* What a snapshot has, the next lacks, and was added after `since`. */
static bool find_dropped(const struct iceberg_metadata *table, struct store *store,
                         const struct iceberg_snapshot *snapshot, int64_t since, struct text_list *paths,
                         struct error *error)
{
    struct manifests old = {0};
    struct manifests next = {0};
    struct text_list had = {0};
    struct text_list has = {0};
    bool done = manifest_list_read(&old, table, store, snapshot, error) &&
                manifest_list_read(&next, table, store, snapshot + 1, error) &&
                list_difference(table, store, &old, &next, since, &had, error) &&
                (had.count == 0 || list_difference(table, store, &next, &old, since, &has, error));
    for (size_t index = 0; done && index < had.count; index++)
        if (!text_list_has_sorted(&has, had.items[index]))
            text_list_add(paths, had.items[index]);
    if (done && snapshot->sequence_number > since)
        *VECTOR_PUSH(*paths) = list_path(table, snapshot);
    manifests_free(&old);
    manifests_free(&next);
    text_list_free(&had);
    text_list_free(&has);
    return done;
}

bool garbage_find_freed(const struct iceberg_metadata *table, struct store *store, int64_t before_ms,
                        int64_t kept_id, struct text_list *paths, struct error *error)
{
    int64_t spared = table->foreign_sequence_number;
    for (size_t index = 0; index < table->snapshots.count; index++) {
        const struct iceberg_snapshot *snapshot = &table->snapshots.items[index];
        if (!is_due(table, index, before_ms, kept_id))
            spared = GREATER(spared, snapshot->sequence_number);
        /* One that has lost a manifest expires all the same, and its files are then orphans. */
        else if (!find_dropped(table, store, snapshot, spared, paths, error) &&
                 error->kind == ERROR_TRANSIENT)
            return false;
    }
    return true;
}

struct sweep {
    const struct iceberg_metadata *table;
    const struct text_list *pending;
};

/* A file that was named before the last commit is in no attempt that could still take effect. */
static bool may_be_orphan(const struct sweep *sweep, const char *path)
{
    struct iceberg_file_name name;
    return iceberg_file_name_parse(path, &name) && name.tag == sweep->table->tag &&
           name.sequence_number <= sweep->table->last_sequence_number &&
           name.sequence_number > sweep->table->foreign_sequence_number &&
           (sweep->pending == NULL || !text_list_has(sweep->pending, path));
}

static bool is_dead_upload(void *sweep, const char *name)
{
    char *path = text_format(DATA_FOLDER "/%s", name);
    bool is_dead = strchr(name, '/') == NULL && may_be_orphan(sweep, path);
    free(path);
    return is_dead;
}

/* `seen` is an object that serves as a set. */
static bool mark_snapshot(const struct iceberg_metadata *table, struct store *store,
                          const struct iceberg_snapshot *snapshot, json_t *seen, struct error *error)
{
    struct manifests list = {0};
    bool done = manifest_list_read(&list, table, store, snapshot, error);
    if (done) {
        char *path = list_path(table, snapshot);
        json_object_set_nocheck(seen, path, json_null());
        free(path);
    }
    for (size_t index = 0; done && index < list.count; index++) {
        struct manifest *manifest = &list.items[index];
        if (json_object_get(seen, manifest->path) != NULL)
            continue;
        json_object_set_nocheck(seen, manifest->path, json_null());
        done = manifest_read(manifest, table, store, error);
        VECTOR_EACH (file, manifest->files)
            json_object_set_nocheck(seen, (*file)->path, json_null());
        iceberg_files_free(&manifest->files);
    }
    manifests_free(&list);
    return done;
}

static bool sweep_folder(const struct sweep *sweep, struct store *store, const char *folder,
                         const json_t *seen, struct text_list *paths, struct error *error)
{
    struct text_list names = {0};
    bool done = store_list(store, folder, &names, NULL, error);
    VECTOR_EACH (name, names) {
        char *path = text_format("%s/%s", folder, *name);
        if (json_object_get(seen, path) == NULL && may_be_orphan(sweep, path))
            text_list_add(paths, path);
        free(path);
    }
    text_list_free(&names);
    return done;
}

bool garbage_find_orphans(const struct iceberg_metadata *table, struct store *store,
                          const struct text_list *pending, struct text_list *paths, struct error *error)
{
    struct sweep sweep = {table, pending};
    json_t *seen = json_object();
    bool done = true;
    for (size_t index = 0; done && index < table->snapshots.count; index++)
        done = mark_snapshot(table, store, &table->snapshots.items[index], seen, error);
    done = done && sweep_folder(&sweep, store, DATA_FOLDER, seen, paths, error) &&
           sweep_folder(&sweep, store, METADATA_FOLDER, seen, paths, error) &&
           store_abort_writers(store, DATA_FOLDER, is_dead_upload, &sweep, error);
    json_decref(seen);
    return done;
}
