/* One version of a table's metadata file. The JSON is kept whole, so what others have added is carried on. */
#pragma once

#include "control/api/json_fields.h"
#include "control/iceberg/names.h"
#include "control/iceberg/schema.h"

/* The table's properties that the library keeps. */
#define OWNER_PROPERTY "tidemark.owner"
#define TAG_PROPERTY "tidemark.file-tag"
#define SNAPSHOT_PROPERTY "tidemark.snapshot-id" /* the owner's last */
#define SCHEMA_NAME_PROPERTY "tidemark.schema-name"
#define TABLE_NAME_PROPERTY "tidemark.table-name"

#define OLD_METADATA_KEPT 20

struct iceberg_snapshot {
    int64_t id;
    int64_t parent_id; /* 0 if there is none */
    int64_t sequence_number;
    int64_t time_ms;
    const json_t *json;
};

struct iceberg_snapshots {
    struct iceberg_snapshot *items;
    size_t count;
};

struct iceberg_metadata {
    json_t *json;
    const char *uuid;
    char *location; /* with no slash at its end */
    int version;    /* 2 or 3 */
    int64_t last_sequence_number;
    int64_t current_id; /* 0 before the first snapshot */
    uint64_t tag;
    /* Of the first partition spec, which is the one that Tidemark writes. The name is NULL if it is empty. */
    const json_t *spec;
    const char *partition_name;
    int64_t partition_id;
    /* Tidemark's own up to the current one, and that one whoever made it. */
    struct iceberg_snapshots snapshots;
    int64_t foreign_sequence_number; /* the highest of any other snapshot, or 0 */
};

/* Shares the JSON, which must not change. Free it either way. An error is a clause about the table. */
bool iceberg_metadata_read(struct iceberg_metadata *self, json_t *json, struct error *error);
void iceberg_metadata_free(struct iceberg_metadata *self);

/* 0 if it is no whole number. Ids have 63 bits, which a double would round. */
/* These three give NULL if there is none. */
const char *iceberg_metadata_property(const json_t *metadata, const char *name);
const json_t *iceberg_metadata_schema(const struct iceberg_metadata *self, int64_t schema_id);
const struct iceberg_snapshot *iceberg_metadata_current(const struct iceberg_metadata *self);
bool iceberg_metadata_owns(const struct iceberg_metadata *self, const struct iceberg_snapshot *snapshot);

/* Between a path in the table's folder and its URI, as manifests have it. The second gives NULL for one
 * outside the folder. Both are to be freed. */
char *iceberg_metadata_uri(const struct iceberg_metadata *self, const char *path);
char *iceberg_metadata_path(const struct iceberg_metadata *self, const char *uri);
char *iceberg_metadata_new_path(const struct iceberg_metadata *self, enum iceberg_file_kind kind,
                                uint64_t unique);
