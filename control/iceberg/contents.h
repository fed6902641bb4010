/* The manifests and files of one snapshot, and the writing of the next. */
#pragma once

#include "control/iceberg/change.h"
#include "control/iceberg/manifest.h"

/* All zeros is empty. */
struct contents {
    struct manifests manifests;
    struct iceberg_files data; /* the manifests' data files, sorted */
};

/* Free them either way. */
bool contents_read(struct contents *self, const struct iceberg_metadata *table, struct store *store,
                   const struct iceberg_snapshot *snapshot, struct error *error);
void contents_free(struct contents *self);

/* Applies a change, and durably writes its delete files, manifests and manifest list. Gives the snapshot's
 * JSON, or NULL, after which the contents can only be freed. */
json_t *contents_advance(struct contents *self, const struct iceberg_metadata *table, struct store *store,
                         const struct parquet_field *schema, int64_t schema_id, struct iceberg_change *change,
                         struct error *error);
