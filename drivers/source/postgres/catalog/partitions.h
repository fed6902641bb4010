/* What schema_change_policy=minimal keeps of a partitioned table, to say which rows went with a partition.
 *
 * The log names a change's partition only now and then, so rows cannot carry it. They are named by their
 * values instead, which the partitions' bounds give. */
#pragma once

#include "frontier/schema/row_filter.h"

/* A leaf, or one that only the log has shown. */
struct partition {
    uint32_t oid;
    uint64_t lineage; /* changes whenever it or an ancestor is attached */
    /* Exactly its rows. Leaves that divide a partition by hash share that one's region. It is empty for a
     * default, and where a reader could not follow the bounds. */
    struct region region;
    uint32_t region_owner; /* the partition whose region it is */
    bool was_written;      /* since the catalog was compared; noted only if some leaf has no region */
};

/* Sorted by oid. */
struct partitions {
    struct partition *items;
    size_t count;
};

/* The rows that a scan replaces, if it does not replace them all. */
struct scan_limit {
    char *json; /* a row_filter, which takes the place of the truncate; NULL for no limit */
    char *sql;  /* the same as a condition; empty if the scanned leaves have no other rows */
};

void partitions_code(struct codec *codec, struct partitions *self);
void partitions_free(struct partitions *self);
struct partition *partitions_find(const struct partitions *self, uint32_t oid);
/* The log has described this leaf, as it does before the first change after any DDL. Returns whether that is
 * news. */
bool partitions_note_write(struct partitions *self, uint32_t oid);

void scan_limit_code(struct codec *codec, struct scan_limit *self);
struct scan_limit scan_limit_copy(const struct scan_limit *self);
void scan_limit_free(struct scan_limit *self);
