/* One record of a manifest. */
#pragma once

#include "control/iceberg/avro.h"
#include "control/iceberg/file.h"
#include "control/iceberg/metadata.h"

/* No count of rows or bytes, nor a row id, is higher, so that sums of them do not overflow. */
#define ICEBERG_COUNT_MAX (INT64_C(1) << 46)

struct manifest_entry {
    int64_t status;
    /* These three are -1 for null. */
    int64_t snapshot_id;
    int64_t sequence_number;
    int64_t first_row_id;
    struct iceberg_file *file; /* a zeroed one is filled when reading */
};

void manifest_entry_code(struct avro *avro, const struct iceberg_metadata *table,
                         struct manifest_entry *entry);
/* A path in the table's folder, which is stored as a URI. */
void manifest_code_path(struct avro *avro, const struct iceberg_metadata *table, char **path);
