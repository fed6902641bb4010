/* How each table of a feed with format=iceberg stands. */
#pragma once

#include "frontier/base/memory.h"

/* Since the feed last started. */
struct table_counts {
    uint64_t snapshots; /* without those of compactions */
    uint64_t compactions;
    uint64_t compacted_bytes; /* that they wrote */
    uint64_t expired_snapshots;
    uint64_t removed_files;
};

struct table_status {
    char *topic;
    char *trouble;         /* why it gets no snapshots, and the remedy; NULL if all is well */
    int64_t snapshot_id;   /* 0 before the first */
    int64_t snapshot_wall; /* the feed's time of that snapshot */
    int64_t current_wall;  /* it is known to be right up to here, which moves on while the table is idle */
    uint64_t rows;
    uint64_t data_files;
    uint64_t delete_files;
    uint64_t waiting_bytes; /* of changes and scanned rows that are in no snapshot yet */
    struct table_counts counts;
};

/* In the order of their topics. */
struct table_statuses {
    struct table_status *items;
    size_t count;
};

void table_statuses_free(struct table_statuses *self);
/* NULL if there is none. */
const struct table_status *table_statuses_find(const struct table_statuses *self, const char *topic);
/* The first that is in trouble, or NULL. */
const struct table_status *table_statuses_find_trouble(const struct table_statuses *self);
