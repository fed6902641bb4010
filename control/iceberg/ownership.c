#include "control/iceberg/ownership.h"

#include <inttypes.h>

#define ONLY_WRITER "Tidemark must be its only writer, so turn off any managed compaction"

static uint64_t number_in(const struct iceberg_metadata *table, const char *property, int base)
{
    const char *text = iceberg_metadata_property(table->json, property);
    return text != NULL ? strtoull(text, NULL, base) : 0;
}

static bool check_identity(const struct iceberg_owner *owner, const struct iceberg_metadata *table,
                           struct error *error)
{
    const struct iceberg_mark *mark = &owner->mark;
    if (*mark->uuid != '\0' && strncasecmp(mark->uuid, table->uuid, UUID_TEXT_SIZE - 1) != 0)
        return error_set(error, ERROR_FATAL,
                         "has been replaced by another table; put back the one whose UUID is %s", mark->uuid);
    if (number_in(table, OWNER_PROPERTY, 16) != owner->id)
        return error_set(error, ERROR_FATAL, "belongs to another feed; move it away, or choose another sink");
    return table->last_sequence_number >= mark->sequence_number ||
           error_set(error, ERROR_FATAL,
                     "has gone back from commit %" PRId64 " to %" PRId64
                     ", as if restored from a backup; put back its newest state",
                     mark->sequence_number, table->last_sequence_number);
}

static bool check_snapshot(const struct iceberg_metadata *table, struct error *error)
{
    const struct iceberg_snapshot *current = iceberg_metadata_current(table);
    int64_t last_id = (int64_t)number_in(table, SNAPSHOT_PROPERTY, 10);
    if (current != NULL && !iceberg_metadata_owns(table, current))
        return last_id == 0
                   ? error_set(error, ERROR_FATAL,
                               "has the snapshot %" PRId64 " of another writer; " ONLY_WRITER, current->id)
                   : error_set(error, ERROR_FATAL,
                               "has the snapshot %" PRId64 " of another writer; " ONLY_WRITER
                               ", and roll the table back to the snapshot %" PRId64,
                               current->id, last_id);
    if (table->current_id != last_id)
        return error_set(error, ERROR_FATAL,
                         "has been rolled back; make the snapshot %" PRId64 " current again", last_id);
    return current == NULL || table->version == 2 || json_object_get(current->json, "first-row-id") != NULL ||
           error_set(error, ERROR_FATAL,
                     "has been upgraded to version 3 by another program; restore its metadata");
}

/* Others may add comments, which make a new schema of the same fields. */
static bool check_schema(const struct iceberg_metadata *table, struct error *error)
{
    const struct iceberg_snapshot *current = iceberg_metadata_current(table);
    int64_t ids[] = {field_integer(table->json, "current-schema-id"),
                     current != NULL ? field_integer(current->json, "schema-id") : 0};
    if (current == NULL || ids[0] == ids[1])
        return true;
    struct parquet_field schemas[2] = {0};
    bool is_same = iceberg_schema_from_json(iceberg_metadata_schema(table, ids[0]), &schemas[0]) &&
                   iceberg_schema_from_json(iceberg_metadata_schema(table, ids[1]), &schemas[1]) &&
                   iceberg_schema_equal(&schemas[0], &schemas[1]);
    parquet_field_free(&schemas[0]);
    parquet_field_free(&schemas[1]);
    return is_same || error_set(error, ERROR_FATAL,
                                "has had its columns changed by another writer; make the schema %" PRId64
                                " current again, and change columns only in the source",
                                ids[1]);
}

bool ownership_check(const struct iceberg_owner *owner, const struct iceberg_metadata *table,
                     struct error *error)
{
    if (table == NULL)
        return *owner->mark.uuid == '\0' ||
               error_set(error, ERROR_FATAL, "has been dropped or moved; put it back");
    return check_identity(owner, table, error) && check_snapshot(table, error) && check_schema(table, error);
}
