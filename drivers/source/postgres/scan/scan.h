/* Reads the chunks that a feed owes at one snapshot, over several connections, without blocking.
 * A connection locks a table only while it reads one chunk of it, so DDL waits for no more than that.
 *
 * So a table can change under the snapshot. A chunk begins only once its table is locked and seen to be the
 * same. If it is not, the table is marked as lacking rows and passed over. Its chunks are never recorded as
 * done, and the state that ends the scan stores the mark, so it is owed a scan wherever a kill falls.
 * A table that cannot be read is passed over in the same way, with a trouble.
 *
 * A leaf that cannot be read by pages is one chunk. If that is too large, its one query is given in pieces,
 * so that the log goes on between them. No piece is recorded. The chunk itself follows them, empty, after a
 * barrier. */
#pragma once

#include "drivers/source/postgres/connection/transcoder.h"
#include "drivers/source/postgres/scan/order.h"
#include "drivers/source/scan/sliced_scan.h"

enum worker_state {
    WORKER_IDLE,
    WORKER_WAITING, /* for the lock and the check; the chunk has not begun */
    WORKER_COPYING,
    WORKER_FINISHING,
    /* Only for a chunk in pieces. */
    WORKER_BETWEEN_PIECES,
    WORKER_BEFORE_BARRIER,
    WORKER_BEFORE_CHUNK,
    WORKER_IN_CHUNK,
};

struct scan_worker {
    PGconn *connection;
    enum worker_state state;
    struct table *table;
    struct scan_task task;
    uint64_t chunk;
    bool is_void;   /* the table has changed or has a trouble, so the query gives no chunk */
    bool has_begun; /* its chunk */
    bool gives_pieces;
    uint64_t piece_bytes; /* about, as JSON */
};

enum scan_stage {
    STAGE_CHECKS,
    STAGE_TRUNCATES,
    STAGE_CHUNKS,
};

struct scan {
    struct chunk_reader reader;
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
    struct scan_order order;
    enum scan_stage stage;
    size_t table_index; /* for truncates */
    unsigned truncate_step;
    bool needs_barrier; /* truncates or rereads were given, which must be committed before what follows */
    bool may_start;
};

/* Opens the connections, each in the exported snapshot. A scan that only truncates needs none. */
bool scan_open(struct scan *self, struct database *database, const char *snapshot,
               const struct source_settings *settings, int64_t lock_timeout_ns);
void scan_close(struct scan *self);

/* Gives chunks to the scans that have none yet, and makes `reader` ready. `stored` must last until it is
 * closed. */
void scan_begin(struct scan *self, struct stored_catalog *stored, const struct span_set *done);
/* The reader ends early, once the rest can be read at another snapshot. */
void scan_wind_down(struct scan *self);
/* Whether a query for it is under way that another snapshot would have to repeat from its start. */
bool scan_is_in_pieces(const struct scan *self, const struct table *table);
/* It has changed under the snapshot. */
void scan_give_up_table(struct scan *self, struct table *table);
void scan_prepare_sleep(const struct scan *self, struct wait_set *set);
