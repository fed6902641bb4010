/* Manifests, which list files, and the manifest lists of snapshots. */
#pragma once

#include "control/iceberg/avro.h"
#include "control/iceberg/file.h"
#include "control/iceberg/metadata.h"

enum entry_status {
    ENTRY_EXISTING,
    ENTRY_ADDED,
    ENTRY_DELETED,
    ENTRY_STATUSES,
};

struct manifest {
    /* What a manifest list says of it. */
    char *path;
    int64_t bytes;
    bool has_deletes;
    int64_t snapshot_id; /* that added it */
    int64_t sequence_number;
    int64_t least_sequence_number;
    int64_t file_counts[ENTRY_STATUSES];
    int64_t row_counts[ENTRY_STATUSES];
    int64_t first_row_id; /* -1 for none */
    bool has_null_partition;
    char *least_partition; /* both may be NULL */
    char *greatest_partition;

    struct iceberg_files files; /* the live ones, which it owns, once it is read */
};

struct manifests {
    struct manifest *items;
    size_t count;
};

/* Appends the file of a manifest that has its content, snapshot, sequence number, first row id and files, and
 * fills in the rest except its path. The files that this snapshot adds get their row ids. */
void manifest_encode(struct manifest *self, const struct iceberg_files *removed,
                     const struct iceberg_metadata *table, const json_t *schema, struct buffer *out);
enum avro_file manifest_decode(struct manifest *self, const struct iceberg_metadata *table,
                               struct slice bytes);
void manifest_free(struct manifest *self);

void manifest_list_encode(const struct manifests *self, const struct iceberg_metadata *table,
                          const struct iceberg_snapshot *snapshot, struct buffer *out);
/* Free them either way. */
enum avro_file manifest_list_decode(struct manifests *self, const struct iceberg_metadata *table,
                                    struct slice bytes);
void manifests_free(struct manifests *self);

/* Both fetch and decode. */
bool manifest_read(struct manifest *self, const struct iceberg_metadata *table, struct store *store,
                   struct error *error);
bool manifest_list_read(struct manifests *self, const struct iceberg_metadata *table, struct store *store,
                        const struct iceberg_snapshot *snapshot, struct error *error);
