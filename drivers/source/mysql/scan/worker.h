/* The threads of a scan. Each has one of the snapshot's connections, cuts ranges off a table, and gathers
 * their rows into chunks. A range is a small part of a chunk, so a worker seldom waits for the relay in one.
 */
#pragma once

#include "drivers/source/mysql/connection/thread_group.h"
#include "drivers/source/mysql/scan/ranges.h"
#include "drivers/source/mysql/values/scanned_row.h"

struct key_range {
    struct text_list upper; /* none for the last */
    uint64_t chunk;         /* that has its last rows; 0 until it is read */
};

struct scan_job {
    struct layout layout;
    struct ranged_table table;
    struct line_maker *makers[SCAN_LANES_MAX];
    size_t row_overhead; /* about what JSON adds to a line */
    atomic_bool is_abandoned;

    /* Under the group's lock. */
    VECTOR(struct key_range *) ranges; /* in the key's order, from the first that is not given */
    struct text_list cut;              /* where the next starts */
    uint64_t range_rows;
    unsigned ranges_cut;
    unsigned holders; /* of its metadata lock */
    bool is_begun;
    bool is_being_cut;
    bool is_all_cut;
    bool is_dense;   /* most numbers have a row, so a bound need not be looked for */
    bool has_failed; /* it has changed under the snapshot, or has the next */
    char *trouble;
};

struct scan_chunk {
    struct scan_job *job;
    uint64_t number;
    struct buffer lines; /* each after its length:32 */
    size_t weight;       /* about its size as JSON */
};

struct scan_board {
    struct thread_group group;
    VECTOR(struct scan_job *) jobs;
    size_t chunk_weight;
    size_t chunk_bytes;
    atomic_bool gives_way; /* see guard.h; the workers' errors mean nothing then */
    /* Under the group's lock. */
    size_t jobs_begun;
    size_t first_uncut;
    uint64_t next_chunk;
};

struct scan_worker {
    struct scan_board *board;
    unsigned lane;
    struct sql_client *client;
    struct error error;
    struct scan_chunk filling;
    /* Under the group's lock. */
    struct scan_chunk ready; /* it has no job if there is none */
    bool has_ended;
};

void *scan_worker_run(void *worker);
