#include "control/iceberg/metadata.h"

#include "control/api/json_fields.h"

const char *iceberg_metadata_property(const json_t *metadata, const char *name)
{
    return json_string_value(json_object_get(json_object_get(metadata, "properties"), name));
}

const json_t *iceberg_metadata_schema(const struct iceberg_metadata *self, int64_t schema_id)
{
    const json_t *schemas = json_object_get(self->json, "schemas");
    EACH_ELEMENT (schema, schemas)
        if (field_integer(schema, "schema-id") == schema_id)
            return schema;
    return NULL;
}

const struct iceberg_snapshot *iceberg_metadata_current(const struct iceberg_metadata *self)
{
    return self->snapshots.count > 0 ? &self->snapshots.items[self->snapshots.count - 1] : NULL;
}

/* Its manifest list is named after it. */
bool iceberg_metadata_owns(const struct iceberg_metadata *self, const struct iceberg_snapshot *snapshot)
{
    struct iceberg_file_name name;
    return iceberg_file_name_parse(field_text(snapshot->json, "manifest-list"), &name) &&
           name.tag == self->tag && name.unique == (uint64_t)snapshot->id;
}

static int compare_snapshots(const void *a, const void *b)
{
    int64_t first = ((const struct iceberg_snapshot *)a)->sequence_number;
    int64_t second = ((const struct iceberg_snapshot *)b)->sequence_number;
    return (first > second) - (first < second);
}

static bool read_snapshots(struct iceberg_metadata *self)
{
    const json_t *all = json_object_get(self->json, "snapshots");
    EACH_ELEMENT (json, all) {
        struct iceberg_snapshot snapshot = {
            field_integer(json, "snapshot-id"), field_integer(json, "parent-snapshot-id"),
            field_integer(json, "sequence-number"), field_integer(json, "timestamp-ms"), json};
        bool is_own = iceberg_metadata_owns(self, &snapshot);
        if (is_own || snapshot.id == self->current_id)
            *VECTOR_PUSH(self->snapshots) = snapshot;
        if (!is_own)
            self->foreign_sequence_number = GREATER(self->foreign_sequence_number, snapshot.sequence_number);
    }
    VECTOR_SORT(self->snapshots, compare_snapshots);
    while (self->snapshots.count > 0 && iceberg_metadata_current(self)->id != self->current_id)
        self->snapshots.count--;
    return (self->current_id != 0) == (self->snapshots.count > 0);
}

static bool read_spec(struct iceberg_metadata *self)
{
    const json_t *specs = json_object_get(self->json, "partition-specs");
    EACH_ELEMENT (spec, specs)
        if (self->spec == NULL || field_integer(spec, "spec-id") < field_integer(self->spec, "spec-id"))
            self->spec = spec;
    const json_t *fields = json_object_get(self->spec, "fields");
    const json_t *field = json_array_get(fields, 0);
    self->partition_name = field != NULL ? field_text(field, "name") : NULL;
    self->partition_id = field_integer(field, "field-id");
    return json_is_array(fields) && json_array_size(fields) <= 1 &&
           (field == NULL || strcmp(field_text(field, "transform"), "identity") == 0);
}

bool iceberg_metadata_read(struct iceberg_metadata *self, json_t *json, struct error *error)
{
    const char *tag = iceberg_metadata_property(json, TAG_PROPERTY);
    int64_t version = field_integer(json, "format-version");
    int64_t current_id = field_integer(json, "current-snapshot-id");
    *self = (struct iceberg_metadata){.json = json_incref(json),
                                      .uuid = field_text(json, "table-uuid"),
                                      .location = text_copy(field_text(json, "location")),
                                      .version = (int)version,
                                      .last_sequence_number = field_integer(json, "last-sequence-number"),
                                      .current_id = current_id == -1 ? 0 : current_id,
                                      .tag = tag != NULL ? strtoull(tag, NULL, 16) : 0};
    for (char *end = strchr(self->location, '\0'); end > self->location && end[-1] == '/';)
        *--end = '\0';
    if (tag == NULL)
        return error_set(error, ERROR_FATAL,
                         "was made or replaced by another program; move it away, or choose another sink");
    if (version != 2 && version != 3)
        return error_set(error, ERROR_FATAL,
                         "has the format version %lld, and Tidemark knows 2 and 3; restore its metadata",
                         (long long)version);
    return (*self->uuid != '\0' && *self->location != '\0' && self->last_sequence_number >= 0 &&
            self->last_sequence_number < INT64_MAX && read_spec(self) && read_snapshots(self)) ||
           error_set(error, ERROR_FATAL, "has damaged metadata; restore it from a backup");
}

void iceberg_metadata_free(struct iceberg_metadata *self)
{
    json_decref(self->json);
    free(self->location);
    VECTOR_FREE(self->snapshots);
    *self = (struct iceberg_metadata){0};
}

char *iceberg_metadata_uri(const struct iceberg_metadata *self, const char *path)
{
    return text_format("%s/%s", self->location, path);
}

char *iceberg_metadata_path(const struct iceberg_metadata *self, const char *uri)
{
    size_t length = strlen(self->location);
    bool is_inside = strncmp(uri, self->location, length) == 0 && uri[length] == '/' &&
                     strstr(uri + length, "/..") == NULL;
    return is_inside ? text_copy(uri + length + 1) : NULL;
}

char *iceberg_metadata_new_path(const struct iceberg_metadata *self, enum iceberg_file_kind kind,
                                uint64_t unique)
{
    return iceberg_file_path(kind,
                             (struct iceberg_file_name){self->tag, self->last_sequence_number + 1, unique});
}
