#include "control/iceberg/folder_catalog.h"

#include <inttypes.h>

#include "control/iceberg/updates.h"
#include "drivers/system/clock.h"
#include "frontier/base/timestamp.h"

#define HINT_PATH METADATA_FOLDER "/version-hint.text"
#define VERSION_SUFFIX ".metadata.json"
#define VERSION_DIGITS_MAX 15
#define PATH_SIZE 64

static char *path_of(int64_t version, char path[PATH_SIZE])
{
    snprintf(path, PATH_SIZE, METADATA_FOLDER "/v%" PRId64 VERSION_SUFFIX, version);
    return path;
}

/* 0 unless the text is a number and then the suffix. */
static int64_t number_in(const char *text, const char *suffix)
{
    size_t digits = strspn(text, "0123456789");
    return digits <= VERSION_DIGITS_MAX && *text != '0' && strcmp(text + digits, suffix) == 0
               ? strtoll(text, NULL, 10)
               : 0;
}

static int64_t version_named(const char *name)
{
    return *name == 'v' ? number_in(name + 1, VERSION_SUFFIX) : 0;
}

static bool find_by_listing(struct store *home, int64_t *version, struct error *error)
{
    struct text_list names = {0};
    bool done = store_list(home, METADATA_FOLDER, &names, NULL, error);
    *version = 0;
    VECTOR_EACH (name, names)
        *version = GREATER(*version, version_named(*name));
    text_list_free(&names);
    return done;
}

static bool find_from(struct store *home, int64_t *version, struct error *error)
{
    char path[PATH_SIZE];
    for (int64_t bytes = 0;; ++*version) {
        if (!store_size(home, path_of(*version + 1, path), &bytes, error))
            return false;
        if (bytes < 0)
            return true;
    }
}

static bool read_version(struct catalog_entry *entry, int64_t version, bool *exists, struct error *error)
{
    char path[PATH_SIZE];
    struct buffer text = {0};
    bool done = store_get(entry->home, path_of(version, path), &text, exists, error);
    if (done && *exists) {
        json_error_t fault;
        json_t *metadata = json_loadb(buffer_text(&text), text.length, 0, &fault);
        done = metadata != NULL ||
               error_set(error, ERROR_FATAL, "%s/%s is damaged at byte %d; restore it from a backup",
                         store_uri(entry->home), path, fault.position);
        if (done) {
            catalog_entry_set(entry, metadata);
            entry->version = version;
            entry->bytes = (int64_t)text.length;
        }
    }
    buffer_free(&text);
    return done;
}

/* An owner's first look does not trust the hint, which may be older than a gap among the versions. */
static bool load(struct iceberg_catalog *self, struct catalog_entry *entry, struct error *error)
{
    (void)self;
    struct buffer text = {0};
    bool exists = false;
    bool done = store_get(entry->home, HINT_PATH, &text, &exists, error);
    int64_t hint = number_in(buffer_text(&text), "");
    int64_t version = hint;
    buffer_free(&text);
    exists = false;
    if (done && hint > 0 && (entry->is_owned ? hint == entry->version : true))
        done = find_from(entry->home, &version, error) && read_version(entry, version, &exists, error);
    if (done && !exists)
        done = find_by_listing(entry->home, &version, error) &&
               (version == 0 || read_version(entry, version, &exists, error));
    if (!done)
        return false;
    if (!exists && version > 0)
        return error_set(error, ERROR_TRANSIENT, "the metadata of %s went away while it was read",
                         store_uri(entry->home));
    entry->has_stale_hint = exists && hint != version;
    /* A table that is made but not written yet stays as it is. */
    if (!exists && entry->version > 0) {
        catalog_entry_set(entry, NULL);
        entry->version = 0;
    }
    return true;
}

static bool create(struct iceberg_catalog *self, struct catalog_entry *entry, json_t *request,
                   struct error *error)
{
    (void)self, (void)error;
    catalog_entry_set(entry,
                      iceberg_apply_create(request, store_uri(entry->home), clock_wall_ns() / MILLISECOND));
    return true;
}

/* pyiceberg takes no line end. */
static bool repair(struct catalog_entry *entry, struct error *error)
{
    char hint[PATH_SIZE];
    size_t length = (size_t)snprintf(hint, sizeof hint, "%" PRId64, entry->version);
    entry->has_stale_hint =
        entry->has_stale_hint && !store_replace(entry->home, HINT_PATH, slice_of(hint, length), error);
    return !entry->has_stale_hint;
}

static int append_json(const char *text, size_t length, void *buffer)
{
    buffer_append(buffer, text, length);
    return 0;
}

static bool commit(struct iceberg_catalog *self, struct catalog_entry *entry, const json_t *request,
                   struct error *error)
{
    (void)self;
    char path[PATH_SIZE];
    /* The next version's name is free in a table that has been dropped or restored, too. */
    int64_t bytes = entry->bytes;
    if (entry->version > 0 && !store_size(entry->home, path_of(entry->version, path), &bytes, error))
        return false;
    char *base_uri = entry->version > 0 ? text_format("%s/%s", store_uri(entry->home), path) : NULL;
    json_t *next = iceberg_apply_commit(request, entry->metadata, base_uri, clock_wall_ns() / MILLISECOND);
    struct buffer text = {0};
    INVARIANT(json_dump_callback(next, append_json, &text, JSON_COMPACT) == 0);
    bool conflicts = bytes != entry->bytes;
    bool done = (conflicts || store_put_new(entry->home, path_of(entry->version + 1, path),
                                            buffer_slice(&text), &conflicts, error)) &&
                (!conflicts || error_set(error, ERROR_TRANSIENT, "%s has changed since it was read",
                                         store_uri(entry->home)));
    if (done) {
        catalog_entry_set(entry, json_incref(next));
        entry->version++;
        entry->bytes = (int64_t)text.length;
        entry->has_stale_hint = true;
    }
    json_decref(next);
    buffer_free(&text);
    free(base_uri);
    int64_t outdated = entry->version - OLD_METADATA_KEPT - 1;
    return done && repair(entry, error) &&
           (outdated <= 0 || store_remove(entry->home, path_of(outdated, path), error));
}

static bool tidy(const struct catalog_entry *entry, uint64_t *removed, struct error *error)
{
    struct text_list names = {0};
    bool done = store_list(entry->home, METADATA_FOLDER, &names, NULL, error);
    for (size_t index = 0; done && index < names.count; index++) {
        const char *name = names.items[index];
        int64_t version = version_named(name);
        if (version > 0 ? version >= entry->version - OLD_METADATA_KEPT
                        : strncmp(name, STORE_TEMPORARY, strlen(STORE_TEMPORARY)) != 0)
            continue;
        char *path = text_format(METADATA_FOLDER "/%s", name);
        done = store_remove(entry->home, path, error);
        *removed += done;
        free(path);
    }
    text_list_free(&names);
    return done;
}

/* A name that was cut to make a folder's is in the table's properties. */
static bool add_name(struct iceberg_catalog *self, const char *outer, const char *inner,
                     struct iceberg_names *names, struct error *error)
{
    char *folder = text_format("%s/%s", outer, inner);
    struct catalog_entry entry = {
        .name = {iceberg_folder_name_decode(outer), iceberg_folder_name_decode(inner)},
        .home = store_within(self->sink, folder)};
    int64_t bytes = -1;
    bool done = store_size(entry.home, HINT_PATH, &bytes, error);
    if (done && bytes >= 0 && entry.name.schema != NULL && entry.name.table != NULL)
        *VECTOR_PUSH(*names) =
            (struct iceberg_name){text_copy(entry.name.schema), text_copy(entry.name.table)};
    else if (done && (done = load(self, &entry, error)))
        iceberg_names_add_own(names, entry.metadata);
    catalog_entry_free(&entry);
    free(folder);
    return done;
}

static bool list(struct iceberg_catalog *self, struct iceberg_names *names, struct error *error)
{
    struct text_list schemas = {0};
    bool done = store_list(self->sink, "", NULL, &schemas, error);
    VECTOR_EACH (schema, schemas) {
        struct text_list tables = {0};
        if (done && **schema != '.' && strcmp(*schema, "lost+found") != 0)
            done = store_list(self->sink, *schema, NULL, &tables, error);
        VECTOR_EACH (table, tables)
            done = done && add_name(self, *schema, *table, names, error);
        text_list_free(&tables);
    }
    text_list_free(&schemas);
    return done;
}

static void destroy(struct iceberg_catalog *self)
{
    free(self);
}

struct iceberg_catalog *folder_catalog_open(struct store *sink)
{
    struct iceberg_catalog *self = NEW(struct iceberg_catalog);
    *self = (struct iceberg_catalog){.sink = sink,
                                     .load = load,
                                     .create = create,
                                     .commit = commit,
                                     .repair = repair,
                                     .tidy = tidy,
                                     .list = list,
                                     .destroy = destroy};
    return self;
}
