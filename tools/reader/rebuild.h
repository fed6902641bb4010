/* What the steps of `cat --current` share, for change files. Memory grows with the sources, the column lists
 * and the longest row, never with the number of rows:
 *
 *   files --read--> steps, sorted by key and time --replay--> survivors, sorted by place --print
 *               `-> the rows' texts, in a row store ----------------------------------------^
 *
 * The replay links a row that has `unchanged` columns to the row that it replaced. No two rows replace the
 * same one, so printing follows each link at most once. */
#pragma once

#include "tools/reader/column_lists.h"
#include "tools/reader/deletions.h"
#include "tools/reader/row_store.h"
#include "tools/reader/table_files.h"

/* Steps of one key and time sort in this order. */
enum step_kind {
    STEP_PUT,
    STEP_PATCH, /* a put that takes `unchanged` columns from the key's previous row */
    STEP_DELETE,
    STEP_MOVE,   /* filed under the old key, at the time of its delete, with the row that takes its values */
    STEP_ADD,    /* to a bag; the key is a digest of the row's text */
    STEP_REMOVE, /* from a bag */
};

struct step {
    struct digest key;
    struct timestamp time;
    uint64_t place; /* in the row store */
    uint32_t columns;
    uint16_t source;
    uint8_t kind;
};

struct survivor {
    uint64_t place;
    uint64_t copies;
    uint16_t source;
};

struct rebuilt_source {
    char *name;
    struct column_lists columns;
    struct timestamp emptied; /* its last truncate */
    struct deletions deletions;
    bool is_taken;             /* by the stored catalog: the feed takes its table */
    bool is_whole;             /* a truncate makes up for the files that are missing */
    struct timestamp previous; /* of its last line */
};

struct rebuild {
    struct table_files *files;
    struct error *error;
    bool has_state;
    VECTOR(struct rebuilt_source) sources;
    struct row_store rows;
    struct sorter *steps;
    struct sorter *survivors;

    uint64_t lines; /* below the chosen time */
    /* Of the lines between the two RESOLVED around that time: */
    bool has_earlier;
    bool has_later;
    bool has_scan;
    bool has_gap;

    uint64_t broken_rows; /* that depend on one which the sink lacks */
};

/* Prints the table, or says why it cannot be had at that time. */
bool rebuild_table(struct table_files *files, const struct stored_feed *feed, uint64_t topic_id,
                   size_t memory, struct error *error);

/* Finds the source, or adds it. */
struct rebuilt_source *rebuild_source(struct rebuild *self, struct slice name);
int step_order(const void *a, const void *b);
int survivor_order(const void *a, const void *b);

/* Its steps, in this order. Settle each source's columns before the last. */
void rebuild_read(struct rebuild *self);
void rebuild_replay(struct rebuild *self);
void rebuild_print(struct rebuild *self);
