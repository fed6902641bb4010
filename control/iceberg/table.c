/* The entry is what the catalog last said. The metadata is the last of that which has passed the checks, and
 * an owner's contents are those of its current snapshot. */
#include "control/iceberg/table.h"

#include <inttypes.h>

#include "control/api/json_fields.h"
#include "control/iceberg/contents.h"
#include "control/iceberg/deletes.h"
#include "control/iceberg/garbage.h"
#include "control/iceberg/updates.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "frontier/base/utf8.h"

#define COMMIT_ATTEMPTS 3

struct iceberg_table {
    struct iceberg_catalog *catalog;
    struct catalog_entry entry;
    struct iceberg_owner owner;
    struct iceberg_metadata metadata; /* its JSON is NULL if there is no table */
    struct store *elsewhere;          /* NULL if it is at its home */
    struct parquet_field schema;
    struct contents contents;
};

/* Puts the table's name before the error's clause. */
static bool blame(const struct iceberg_table *self, struct error *error)
{
    const struct catalog_entry *entry = &self->entry;
    return self->catalog->places_tables
               ? error_set(error, error->kind, "the catalog's table %s.%s %s", entry->name.schema,
                           entry->name.table, error->text)
               : error_set(error, error->kind, "the table %s %s", store_uri(entry->home), error->text);
}

static bool is_written(const struct iceberg_table *self)
{
    return self->entry.metadata != NULL && (self->entry.version > 0 || self->entry.address != NULL);
}

static bool locate(struct iceberg_table *self, const char *location, struct error *error)
{
    if (store_is_at(iceberg_table_store(self), location))
        return true;
    if (self->catalog->places_tables && self->metadata.json == NULL)
        return (self->elsewhere = store_elsewhere(self->catalog->sink, location, error)) != NULL ||
               error_set(error, error->kind, "is out of reach: %s", error->text);
    return !self->entry.is_owned ||
           error_set(error, ERROR_FATAL,
                     "says that it is at %s, and Iceberg names files by their whole paths; move it back",
                     location);
}

/* The schema stays where it is unless it has changed. */
static bool use_schema(struct iceberg_table *self, const struct iceberg_metadata *metadata, int64_t id,
                       struct error *error)
{
    struct parquet_field schema = {0};
    bool is_valid = iceberg_schema_from_json(iceberg_metadata_schema(metadata, id), &schema);
    if (is_valid && !iceberg_schema_equal(&schema, &self->schema)) {
        struct parquet_field old = self->schema;
        self->schema = schema;
        schema = old;
    }
    parquet_field_free(&schema);
    return is_valid ||
           error_set(error, ERROR_FATAL,
                     "has a schema that Tidemark did not write; restore its metadata from a backup");
}

/* Checks what the catalog has said, and goes on from it. */
static bool accept_entry(struct iceberg_table *self, struct error *error)
{
    bool is_owned = self->entry.is_owned;
    if (self->entry.metadata == NULL)
        return !is_owned || ownership_check(&self->owner, NULL, error) || blame(self, error);
    struct iceberg_metadata next;
    if (!iceberg_metadata_read(&next, self->entry.metadata, error) ||
        (is_owned && !ownership_check(&self->owner, &next, error)) || !locate(self, next.location, error) ||
        !use_schema(self, &next, field_integer(next.json, "current-schema-id"), error)) {
        iceberg_metadata_free(&next);
        return blame(self, error);
    }
    iceberg_metadata_free(&self->metadata);
    self->metadata = next;
    if (is_written(self)) {
        snprintf(self->owner.mark.uuid, UUID_TEXT_SIZE, "%s", next.uuid);
        self->owner.mark.sequence_number = next.last_sequence_number;
    }
    return !is_owned || self->catalog->repair == NULL || self->catalog->repair(&self->entry, error);
}

static bool reload(struct iceberg_table *self, struct error *error)
{
    return self->catalog->load(self->catalog, &self->entry, error) && accept_entry(self, error);
}

static bool read_contents(struct iceberg_table *self, const struct iceberg_snapshot *snapshot,
                          struct error *error)
{
    contents_free(&self->contents);
    return snapshot == NULL ||
           contents_read(&self->contents, &self->metadata, iceberg_table_store(self), snapshot, error);
}

struct iceberg_table *iceberg_table_open(struct iceberg_catalog *catalog, const char *schema,
                                         const char *name, const struct iceberg_owner *owner,
                                         struct error *error)
{
    struct iceberg_table *self = NEW(struct iceberg_table);
    self->catalog = catalog;
    self->entry = catalog_entry_of(catalog->sink, schema, name);
    self->entry.is_owned = owner != NULL;
    if (owner != NULL)
        self->owner = *owner;
    if (reload(self, error) &&
        (owner == NULL || read_contents(self, iceberg_metadata_current(&self->metadata), error)))
        return self;
    iceberg_table_close(self);
    return NULL;
}

void iceberg_table_close(struct iceberg_table *self)
{
    if (self == NULL)
        return;
    contents_free(&self->contents);
    parquet_field_free(&self->schema);
    iceberg_metadata_free(&self->metadata);
    store_close(self->elsewhere);
    catalog_entry_free(&self->entry);
    free(self);
}

/* An attempt of the owner's, whose answer was lost, has taken effect late. Or the owner runs twice. */
static bool refuse_overtaken(const struct iceberg_table *self, struct error *error)
{
    error_set(error, ERROR_TRANSIENT, "has had another commit meanwhile");
    return blame(self, error);
}

bool iceberg_table_refresh(struct iceberg_table *self, struct error *error)
{
    int64_t current_id = self->metadata.current_id;
    return reload(self, error) && (self->metadata.current_id == current_id || refuse_overtaken(self, error));
}

bool iceberg_table_create(struct iceberg_table *self, const struct parquet_field *schema,
                          const char *partition, bool has_vectors, struct error *error)
{
    INVARIANT(self->entry.is_owned && !iceberg_table_exists(self));
    const char *home = store_uri(self->entry.home);
    if (!utf8_is_valid(slice_of(home, strlen(home))) || (*home != '/' && strchr(home, '#') != NULL))
        return error_set(error, ERROR_FATAL,
                         "readers could not open a table at %s; choose a sink whose name is UTF-8, and on S3 "
                         "has no #",
                         home);
    /* Files may be named before a folder's table is written, and again after a crash. But a catalog can
     * rename a table and leave its files, which a new one in that place must not take for its own. */
    uint64_t tag = self->catalog->places_tables ? random_id() : self->owner.id;
    json_t *properties =
        json_pack("{so so so so}", OWNER_PROPERTY, json_sprintf("%016" PRIx64, self->owner.id), TAG_PROPERTY,
                  json_sprintf("%016" PRIx64, tag), SCHEMA_NAME_PROPERTY, json_text(self->entry.name.schema),
                  TABLE_NAME_PROPERTY, json_text(self->entry.name.table));
    json_t *request = iceberg_request_create(schema, partition, has_vectors ? 3 : 2, properties);
    bool done =
        self->catalog->create(self->catalog, &self->entry, request, error) && accept_entry(self, error);
    json_decref(request);
    if (done && has_vectors && !iceberg_table_has_vectors(self))
        log_warning("the catalog has made %s.%s with version 2, so it gets position deletes and no vectors",
                    self->entry.name.schema, self->entry.name.table);
    return done && (self->metadata.current_id == 0 || refuse_overtaken(self, error));
}

/* After a conflict or a lost answer it looks at the table. If only properties or tags have changed, the
 * request still holds, and can take effect only once. `snapshot_id` is that which it adds, or 0. */
static bool send_request(struct iceberg_table *self, const json_t *request, int64_t snapshot_id,
                         struct error *error)
{
    int64_t parent_id = self->metadata.current_id;
    int64_t sequence_number = self->metadata.last_sequence_number;
    for (int attempt = 1;; attempt++) {
        if (self->catalog->commit(self->catalog, &self->entry, request, error))
            return accept_entry(self, error) &&
                   (self->metadata.current_id == (snapshot_id != 0 ? snapshot_id : parent_id) ||
                    refuse_overtaken(self, error));
        struct error cause = *error;
        /* A table that is gone or not ours explains a fatal error best. */
        if (!reload(self, error)) {
            *error = error->kind == ERROR_TRANSIENT ? cause : *error;
            return false;
        }
        *error = cause;
        if (cause.kind != ERROR_TRANSIENT)
            return false;
        if (snapshot_id != 0 && self->metadata.current_id == snapshot_id)
            return true;
        if (self->metadata.last_sequence_number != sequence_number)
            return refuse_overtaken(self, error);
        if (snapshot_id == 0 || attempt == COMMIT_ATTEMPTS)
            return false;
    }
}

bool iceberg_table_commit(struct iceberg_table *self, struct iceberg_change *change, struct error *error)
{
    INVARIANT(self->entry.is_owned && iceberg_table_exists(self));
    json_t *request = iceberg_request_commit(&self->metadata);
    int64_t schema_id = iceberg_request_schema(request, &self->metadata, change->schema);
    json_t *snapshot =
        contents_advance(&self->contents, &self->metadata, iceberg_table_store(self),
                         change->schema != NULL ? change->schema : &self->schema, schema_id, change, error);
    bool done = snapshot != NULL;
    if (done) {
        int64_t id = field_integer(snapshot, "snapshot-id");
        json_t *properties = json_pack("{so}", SNAPSHOT_PROPERTY, json_sprintf("%" PRId64, id));
        VECTOR_EACH (property, change->properties)
            json_object_set_new(properties, property->name, json_text(property->value));
        iceberg_request_snapshot(request, snapshot);
        iceberg_request_properties(request, properties);
        done = send_request(self, request, id, error);
    }
    json_decref(request);
    return done;
}

/* Takes the paths. */
static bool remove_files(const struct iceberg_table *self, bool may_remove, struct text_list *paths,
                         struct iceberg_removed *removed, struct error *error)
{
    bool done = may_remove;
    for (size_t index = 0; done && index < paths->count; index++) {
        done = store_remove(iceberg_table_store(self), paths->items[index], error);
        removed->files += done;
    }
    text_list_free(paths);
    return done;
}

static size_t count_due(const struct iceberg_table *self, int64_t before_ms, int64_t kept_id)
{
    json_t *ids = garbage_find_snapshots(&self->metadata, before_ms, kept_id);
    size_t count = json_array_size(ids);
    json_decref(ids);
    return count;
}

bool iceberg_table_expire(struct iceberg_table *self, int64_t before_ms, int64_t kept_id,
                          struct iceberg_removed *removed, struct error *error)
{
    /* Somebody may have tagged a snapshot since the table was read. */
    if (count_due(self, before_ms, kept_id) > 0 && !iceberg_table_refresh(self, error))
        return false;
    size_t count = count_due(self, before_ms, kept_id);
    if (count == 0)
        return true;
    struct text_list paths = {0};
    json_t *request = iceberg_request_commit(&self->metadata);
    iceberg_request_expiry(request, garbage_find_snapshots(&self->metadata, before_ms, kept_id));
    bool done =
        garbage_find_freed(&self->metadata, iceberg_table_store(self), before_ms, kept_id, &paths, error) &&
        send_request(self, request, 0, error);
    json_decref(request);
    if (done && count_due(self, before_ms, kept_id) > 0) {
        error_set(error, ERROR_FATAL, "still has the snapshots that were expired; check the catalog");
        done = blame(self, error);
    }
    removed->snapshots += done ? count : 0;
    return remove_files(self, done, &paths, removed, error);
}

bool iceberg_table_remove_orphans(struct iceberg_table *self, const struct text_list *pending,
                                  struct iceberg_removed *removed, struct error *error)
{
    struct text_list paths = {0};
    bool found = garbage_find_orphans(&self->metadata, iceberg_table_store(self), pending, &paths, error);
    /* They are orphans only if the table is still as it was read. */
    found = found && (paths.count == 0 || iceberg_table_refresh(self, error));
    return remove_files(self, found, &paths, removed, error) &&
           (self->catalog->tidy == NULL || self->catalog->tidy(&self->entry, &removed->files, error));
}

bool iceberg_table_choose(struct iceberg_table *self, const struct iceberg_snapshot *snapshot,
                          struct error *error)
{
    INVARIANT(!self->entry.is_owned);
    return read_contents(self, snapshot, error) &&
           (use_schema(self, &self->metadata, field_integer(snapshot->json, "schema-id"), error) ||
            blame(self, error));
}

roaring_bitmap_t *iceberg_table_read_deletes(const struct iceberg_table *self,
                                             const struct iceberg_file *file, struct error *error)
{
    if (file->deletes == NULL)
        return roaring_bitmap_create();
    struct store *store = iceberg_table_store(self);
    struct buffer bytes = {0};
    roaring_bitmap_t *positions = NULL;
    if (store_get(store, file->deletes->path, &bytes, NULL, error) &&
        (positions = deletes_decode(file, buffer_slice(&bytes))) == NULL)
        error_set(error, ERROR_FATAL, "%s/%s is damaged; restore it from a backup", store_uri(store),
                  file->deletes->path);
    buffer_free(&bytes);
    return positions;
}

char *iceberg_table_new_path(const struct iceberg_table *self)
{
    return iceberg_metadata_new_path(&self->metadata, ICEBERG_DATA, random_id());
}

bool iceberg_table_exists(const struct iceberg_table *self)
{
    return self->metadata.json != NULL;
}

const struct parquet_field *iceberg_table_schema(const struct iceberg_table *self)
{
    return &self->schema;
}

const struct iceberg_files *iceberg_table_files(const struct iceberg_table *self)
{
    return &self->contents.data;
}

const struct iceberg_snapshots *iceberg_table_snapshots(const struct iceberg_table *self)
{
    return &self->metadata.snapshots;
}

const char *iceberg_table_property(const struct iceberg_table *self, const char *name)
{
    return iceberg_metadata_property(self->metadata.json, name);
}

const char *iceberg_snapshot_property(const struct iceberg_snapshot *snapshot, const char *name)
{
    return json_string_value(json_object_get(json_object_get(snapshot->json, "summary"), name));
}

int32_t iceberg_table_last_field_id(const struct iceberg_table *self)
{
    return (int32_t)field_integer(self->metadata.json, "last-column-id");
}

bool iceberg_table_has_vectors(const struct iceberg_table *self)
{
    return self->metadata.version >= 3;
}

struct iceberg_mark iceberg_table_mark(const struct iceberg_table *self)
{
    return self->owner.mark;
}

struct store *iceberg_table_store(const struct iceberg_table *self)
{
    return self->elsewhere != NULL ? self->elsewhere : self->entry.home;
}
