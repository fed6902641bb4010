/* Reads the chunks that a feed owes at one snapshot, over several connections, without blocking.
 * A connection locks a table only while it reads one chunk of it, so DDL waits for no more than that.
 *
 * So a table can change under the snapshot. A chunk begins only once its table is locked and seen to be the
 * same. If it is not, the table is marked as lacking rows and passed over. Its chunks are never recorded as
 * done, and the state that ends the scan stores the mark, so it is owed a scan wherever a kill falls.
 * A table that cannot be read is passed over in the same way, with a trouble. */
#pragma once

#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "drivers/source/postgres/connection/transcoder.h"

enum worker_state {
    WORKER_IDLE,
    WORKER_WAITING, /* for the lock and the check; the chunk has not begun */
    WORKER_COPYING,
    WORKER_FINISHING,
};

struct scan_worker {
    PGconn *connection;
    enum worker_state state;
    struct table *table;
    const struct leaf *leaf;
    uint64_t chunk;
    bool is_void;   /* the table has changed or has a trouble, so the query gives no chunk */
    bool has_begun; /* its chunk */
};

/* Each stage is committed before the next begins. */
enum scan_stage {
    STAGE_CHECKS,
    STAGE_TRUNCATES,
    STAGE_REREADS, /* of finished chunks; nothing records these, so they must not come after the last chunk */
    STAGE_CHUNKS,
};

struct scan {
    struct database *database;
    const struct source_settings *settings;
    struct scan_worker workers[SCAN_LANES_MAX];
    unsigned worker_count;
    unsigned current;
    unsigned rows_in_a_row; /* from the current worker */
    char *line;
    bool transcodes;
    struct transcoder transcoder;

    struct stored_catalog *stored;
    const struct span_set *done;
    enum scan_stage stage;
    unsigned truncate_step;
    bool needs_barrier; /* the stage has given something */
    size_t table_index;
    size_t leaf_index;
    uint64_t chunk_index;
};

/* Opens the connections, each in the exported snapshot. A scan that only truncates needs none. */
bool scan_open(struct scan *self, struct database *database, const char *snapshot,
               const struct source_settings *settings, int64_t lock_timeout_ns);
void scan_close(struct scan *self);

/* Gives chunks to the scans that have none yet, and returns how many are not done. `stored` and `done` must
 * last until it is closed. */
uint64_t scan_begin(struct scan *self, struct stored_catalog *stored, const struct span_set *done,
                    uint64_t chunk_bytes);
/* Chunk events and barriers, EVENT_NONE, EVENT_ERROR, and at last EVENT_END. */
enum source_event_kind scan_next(struct scan *self, struct source_event *event);
void scan_prepare_sleep(const struct scan *self, struct wait_set *set);
