/* Reads tables in one snapshot, and gives their chunks to a sliced scan. */
#pragma once

#include "drivers/source/mysql/scan/guard.h"
#include "drivers/source/mysql/scan/read_views.h"
#include "drivers/source/scan/sliced_scan.h"

struct given_lane {
    struct scan_chunk chunk; /* it has no job if none is open */
    size_t given;            /* of its lines' bytes */
};

struct table_reader {
    struct chunk_reader reader;
    struct read_views *snapshot;
    struct error *error;
    struct scan_board board;
    struct scan_worker workers[SCAN_LANES_MAX];
    struct scan_guard guard;
    struct given_lane lanes[SCAN_LANES_MAX];
    unsigned lane;
    unsigned rows_in_a_row;
    bool may_have_chunks;
    bool has_ended;
};

enum job_outcome {
    JOB_UNFINISHED,
    JOB_FINISHED,
    JOB_FAILED,
};

/* It borrows the snapshot. Its chunks are numbered from `first_chunk`. */
struct table_reader *table_reader_create(struct read_views *snapshot, uint64_t chunk_bytes,
                                         uint64_t first_chunk, struct error *error);
/* Returns the first number that no chunk has had. */
uint64_t table_reader_destroy(struct table_reader *self);

/* Before it starts, in the order in which they are to be read. It takes over the layout. NULL on failure. */
struct scan_job *table_reader_add(struct table_reader *self, struct layout layout, struct ranged_table table,
                                  const struct text_list *cursor, struct charsets *charsets);
bool table_reader_start(struct table_reader *self);

/* Moves the cursor past the ranges whose chunks are done. A failed job may have a `trouble`. */
enum job_outcome table_reader_collect(struct table_reader *self, struct scan_job *job,
                                      const struct span_set *done, struct text_list *cursor);
bool table_reader_has_begun(struct table_reader *self, const struct scan_job *job);
void table_reader_abandon(struct table_reader *self, struct scan_job *job);
