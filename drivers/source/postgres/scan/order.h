/* The order in which a scan reads its chunks: the tables for which the log has to wait, and then the others,
 * the smallest first, so that most are soon complete.
 *
 * A chunk that an earlier snapshot finished is read again for rows that have changed since the scan began: an
 * update can have moved one there from a chunk not read yet, and left its large values out of the log.
 * Nothing records these rereads. So they come as late as they can, but before their table's last chunk. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"

/* Each is read to its end before the next begins. */
enum scan_pass {
    PASS_CHUNKS,
    PASS_REREADS,
    PASS_LAST_CHUNKS, /* of the tables that had rereads */
};

struct ordered_table {
    struct table *table;
    uint64_t chunks_left;
    uint64_t last_chunk; /* its number, if the table has rereads; else 0 */
    bool is_begun;
};

struct scan_order {
    VECTOR(struct ordered_table) tables;
    struct span_set done; /* by earlier snapshots */
    size_t held;          /* how many tables hold the log */
    bool is_past_held;
    enum scan_pass pass;
    size_t table_index;
    size_t leaf_index;
    uint64_t chunk_index;
    bool is_winding_down; /* no more is read than could not be resumed at another snapshot */
};

struct scan_task {
    const struct ordered_table *of;
    const struct leaf *leaf;
    uint64_t index; /* in the leaf */
    bool is_reread;
};

void scan_order_init(struct scan_order *self, struct stored_catalog *stored, const struct span_set *done,
                     bool all_hold_log);
void scan_order_free(struct scan_order *self);
/* False at the end of the pass. */
bool scan_order_next(struct scan_order *self, struct scan_task *task);
/* False at the end of all. */
bool scan_order_next_pass(struct scan_order *self);
/* Whether what is read of this table would be in vain if the snapshot were given up now. */
bool scan_order_needs_snapshot(const struct scan_order *self, const struct ordered_table *table);
