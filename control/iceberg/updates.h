/* Changes to a table's metadata, in the words of the REST catalog's protocol. A folder's catalog applies the
 * same requests itself. */
#pragma once

#include "control/iceberg/metadata.h"

/* A CreateTableRequest without a name or a location. It takes the properties. */
json_t *iceberg_request_create(const struct parquet_field *schema, const char *partition, int version,
                               json_t *properties);
/* The table that such a request makes. */
json_t *iceberg_apply_create(const json_t *request, const char *location, int64_t now_ms);

/* A CommitTableRequest with no updates yet, which holds only if snapshot and schema are still these. */
json_t *iceberg_request_commit(const struct iceberg_metadata *base);
/* Makes the schema current if it is not, and gives its id. */
int64_t iceberg_request_schema(json_t *request, const struct iceberg_metadata *base,
                               const struct parquet_field *schema);
/* These take their JSON. The snapshot becomes the current one. */
void iceberg_request_snapshot(json_t *request, json_t *snapshot);
void iceberg_request_properties(json_t *request, json_t *properties);
void iceberg_request_expiry(json_t *request, json_t *snapshot_ids);
/* The next metadata, which shares what has not changed. `base_uri` is that of the base's file, or NULL. */
json_t *iceberg_apply_commit(const json_t *request, const json_t *base, const char *base_uri, int64_t now_ms);
