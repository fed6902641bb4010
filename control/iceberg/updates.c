#include "control/iceberg/updates.h"

#include "control/api/json_fields.h"
#include "drivers/system/clock.h"

#define FIRST_PARTITION_ID 1000

static void forget_ids(struct parquet_field *field)
{
    field->id = 0;
    VECTOR_EACH (child, field->children)
        forget_ids(child);
}

json_t *iceberg_request_create(const struct parquet_field *schema, const char *partition, int version,
                               json_t *properties)
{
    struct parquet_field numbered = parquet_field_copy(schema);
    int32_t last_id = 0;
    forget_ids(&numbered);
    iceberg_schema_number(&numbered, &last_id);
    json_t *fields = json_array();
    if (partition != NULL) {
        int column = parquet_field_find(&numbered, partition);
        INVARIANT(column >= 0 && numbered.children.items[column].type == PARQUET_STRING);
        json_array_append_new(fields, json_pack("{ss ss si si}", "name", partition, "transform", "identity",
                                                "source-id", numbered.children.items[column].id, "field-id",
                                                FIRST_PARTITION_ID));
    }
    json_object_set_new(properties, "format-version", json_sprintf("%d", version));
    /* Before Iceberg 1.10, Spark's vectorized reader refuses integers that are written as deltas. */
    json_object_set_new(properties, "read.parquet.vectorization.enabled", json_string("false"));
    json_object_set_new(properties, "write.metadata.delete-after-commit.enabled", json_string("true"));
    json_object_set_new(properties, "write.metadata.previous-versions-max",
                        json_sprintf("%d", OLD_METADATA_KEPT));
    json_t *request = json_pack("{so s{si so} so}", "schema", iceberg_schema_to_json(&numbered, 0),
                                "partition-spec", "spec-id", 0, "fields", fields, "properties", properties);
    parquet_field_free(&numbered);
    return request;
}

static json_t *random_uuid(void)
{
    char text[UUID_TEXT_SIZE];
    return json_string(
        iceberg_uuid((random_id() & ~UINT64_C(0xf000)) | 0x4000, random_id() >> 2 | UINT64_C(1) << 63, text));
}

json_t *iceberg_apply_create(const json_t *request, const char *location, int64_t now_ms)
{
    json_t *schema = json_object_get(request, "schema");
    json_t *spec = json_object_get(request, "partition-spec");
    json_t *properties = json_copy(json_object_get(request, "properties"));
    int version = strcmp(field_text(properties, "format-version"), "3") == 0 ? 3 : 2;
    json_object_del(properties, "format-version");
    struct parquet_field fields = {0};
    INVARIANT(iceberg_schema_from_json(schema, &fields));
    json_t *metadata = json_pack(
        "{si so ss si sI si si s[O] si s[O] si si s[{si s[]}] so s{} s[] s[] s[]}", "format-version", version,
        "table-uuid", random_uuid(), "location", location, "last-sequence-number", 0, "last-updated-ms",
        (json_int_t)now_ms, "last-column-id", iceberg_schema_last_id(&fields), "current-schema-id", 0,
        "schemas", schema, "default-spec-id", 0, "partition-specs", spec, "last-partition-id",
        FIRST_PARTITION_ID - 1 + (int)json_array_size(json_object_get(spec, "fields")),
        "default-sort-order-id", 0, "sort-orders", "order-id", 0, "fields", "properties", properties, "refs",
        "snapshots", "snapshot-log", "metadata-log");
    if (version == 3)
        json_object_set_new(metadata, "next-row-id", json_integer(0));
    parquet_field_free(&fields);
    return metadata;
}

json_t *iceberg_request_commit(const struct iceberg_metadata *base)
{
    return json_pack("{s[{ss ss} {ss ss so} {ss sI}] s[]}", "requirements", "type", "assert-table-uuid",
                     "uuid", base->uuid, "type", "assert-ref-snapshot-id", "ref", "main", "snapshot-id",
                     base->current_id != 0 ? json_integer(base->current_id) : json_null(), "type",
                     "assert-current-schema-id", "current-schema-id",
                     (json_int_t)field_integer(base->json, "current-schema-id"), "updates");
}

/* Takes the fields. */
static void add_update(json_t *request, const char *action, json_t *fields)
{
    json_object_set_new(fields, "action", json_string(action));
    json_array_append_new(json_object_get(request, "updates"), fields);
}

static bool is_schema(const json_t *json, const struct parquet_field *schema)
{
    struct parquet_field found = {0};
    bool is_equal = iceberg_schema_from_json(json, &found) && iceberg_schema_equal(&found, schema);
    parquet_field_free(&found);
    return is_equal;
}

/* A catalog gives a schema that it has seen its old id, and any other the next. The snapshot must say which.
 */
int64_t iceberg_request_schema(json_t *request, const struct iceberg_metadata *base,
                               const struct parquet_field *schema)
{
    int64_t current_id = field_integer(base->json, "current-schema-id");
    if (schema == NULL || is_schema(iceberg_metadata_schema(base, current_id), schema))
        return current_id;
    int64_t id = -1;
    int64_t last_id = 0;
    const json_t *schemas = json_object_get(base->json, "schemas");
    EACH_ELEMENT (known, schemas) {
        last_id = GREATER(last_id, field_integer(known, "schema-id"));
        id = id < 0 && is_schema(known, schema) ? field_integer(known, "schema-id") : id;
    }
    if (id < 0) {
        id = last_id + 1;
        int64_t last_column_id = iceberg_schema_last_id(schema);
        add_update(
            request, "add-schema",
            json_pack("{so sI}", "schema", iceberg_schema_to_json(schema, id), "last-column-id",
                      (json_int_t)GREATER(last_column_id, field_integer(base->json, "last-column-id"))));
    }
    add_update(request, "set-current-schema", json_pack("{sI}", "schema-id", (json_int_t)id));
    return id;
}

void iceberg_request_snapshot(json_t *request, json_t *snapshot)
{
    add_update(request, "add-snapshot", json_pack("{so}", "snapshot", snapshot));
    add_update(request, "set-snapshot-ref",
               json_pack("{ss ss sO}", "ref-name", "main", "type", "branch", "snapshot-id",
                         json_object_get(snapshot, "snapshot-id")));
}

void iceberg_request_properties(json_t *request, json_t *properties)
{
    add_update(request, "set-properties", json_pack("{so}", "updates", properties));
}

void iceberg_request_expiry(json_t *request, json_t *snapshot_ids)
{
    add_update(request, "remove-snapshots", json_pack("{so}", "snapshot-ids", snapshot_ids));
}

/* Replaces a member by a copy that may be changed. `empty` is taken, and serves if there is none. */
static json_t *unshare(json_t *object, const char *field, json_t *empty)
{
    json_t *member = json_object_get(object, field);
    json_t *copy =
        member != NULL && json_typeof(member) == json_typeof(empty) ? json_copy(member) : json_incref(empty);
    json_decref(empty);
    json_object_set_new(object, field, copy);
    return copy;
}

static void copy_field(json_t *metadata, const char *field, const json_t *from, const char *from_field)
{
    json_object_set(metadata, field, json_object_get(from, from_field));
}

static void add_snapshot(json_t *metadata, json_t *snapshot)
{
    json_array_append(unshare(metadata, "snapshots", json_array()), snapshot);
    copy_field(metadata, "last-sequence-number", snapshot, "sequence-number");
    copy_field(metadata, "last-updated-ms", snapshot, "timestamp-ms");
    if (json_object_get(snapshot, "first-row-id") != NULL)
        json_object_set_new(
            metadata, "next-row-id",
            json_integer(field_integer(snapshot, "first-row-id") + field_integer(snapshot, "added-rows")));
}

static void set_main(json_t *metadata, json_t *id)
{
    json_t *main = unshare(unshare(metadata, "refs", json_object()), "main", json_object());
    json_object_set(main, "snapshot-id", id);
    json_object_set_new(main, "type", json_string("branch"));
    json_object_set(metadata, "current-snapshot-id", id);
    json_array_append_new(unshare(metadata, "snapshot-log", json_array()),
                          json_pack("{sO sO}", "snapshot-id", id, "timestamp-ms",
                                    json_object_get(metadata, "last-updated-ms")));
}

static bool has_id(const json_t *ids, const json_t *entry)
{
    EACH_ELEMENT (id, ids)
        if (json_integer_value(id) == field_integer(entry, "snapshot-id"))
            return true;
    return false;
}

/* The log may have no gap, so it loses all before an expired snapshot too. */
static void remove_snapshots(json_t *metadata, const json_t *ids)
{
    static const char *const lists[] = {"snapshots", "snapshot-log", "statistics", "partition-statistics"};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        const json_t *entries = json_object_get(metadata, lists[list]);
        if (entries == NULL)
            continue;
        json_t *kept = json_array();
        EACH_ELEMENT (entry, entries) {
            if (!has_id(ids, entry))
                json_array_append(kept, (json_t *)entry);
            else if (strcmp(lists[list], "snapshot-log") == 0)
                json_array_clear(kept);
        }
        json_object_set_new(metadata, lists[list], kept);
    }
}

static void apply(json_t *metadata, const json_t *update)
{
    const char *action = field_text(update, "action");
    if (strcmp(action, "add-schema") == 0) {
        json_array_append(unshare(metadata, "schemas", json_array()), json_object_get(update, "schema"));
        copy_field(metadata, "last-column-id", update, "last-column-id");
    } else if (strcmp(action, "set-current-schema") == 0) {
        copy_field(metadata, "current-schema-id", update, "schema-id");
    } else if (strcmp(action, "add-snapshot") == 0) {
        add_snapshot(metadata, json_object_get(update, "snapshot"));
    } else if (strcmp(action, "set-snapshot-ref") == 0) {
        set_main(metadata, json_object_get(update, "snapshot-id"));
    } else if (strcmp(action, "set-properties") == 0) {
        json_object_update(unshare(metadata, "properties", json_object()),
                           json_object_get(update, "updates"));
    } else {
        INVARIANT(strcmp(action, "remove-snapshots") == 0);
        remove_snapshots(metadata, json_object_get(update, "snapshot-ids"));
    }
}

json_t *iceberg_apply_commit(const json_t *request, const json_t *base, const char *base_uri, int64_t now_ms)
{
    json_t *metadata = json_copy((json_t *)base);
    int64_t base_ms = field_integer(base, "last-updated-ms");
    json_object_set_new(metadata, "last-updated-ms", json_integer(GREATER(now_ms, base_ms)));
    json_t *log = unshare(metadata, "metadata-log", json_array());
    if (base_uri != NULL)
        json_array_append_new(
            log, json_pack("{ss sI}", "metadata-file", base_uri, "timestamp-ms", (json_int_t)base_ms));
    while (json_array_size(log) > OLD_METADATA_KEPT)
        json_array_remove(log, 0);
    const json_t *updates = json_object_get(request, "updates");
    EACH_ELEMENT (update, updates)
        apply(metadata, update);
    return metadata;
}
