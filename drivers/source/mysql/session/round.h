/* One snapshot's share of the scans that are owed. */
#pragma once

#include "drivers/source/mysql/catalog/stored.h"
#include "drivers/source/mysql/log/transactions.h"
#include "drivers/source/mysql/scan/reader.h"

enum round_state {
    ROUND_NONE,
    ROUND_AWAITED,
    ROUND_OPENING,
    ROUND_READING,
};

struct round_table {
    struct mysql_table *table;
    struct scan_job *job; /* NULL once the round is over for it */
    uint64_t chunks;      /* that it is thought to have */
    bool is_emptied;      /* by the log, which so has all its rows */
    struct text_list cursor;
};

struct round {
    struct mysql_catalog *catalog;
    struct transactions *log;
    struct sql_client *client;
    struct charsets *charsets;
    uint64_t next_chunk;

    enum round_state state;
    struct read_views snapshot;
    struct gtid_set unreached; /* of the snapshot's bound that comes next */
    struct table_reader *reader;
    struct sliced_scan *slices;
    struct span_set done;
    VECTOR(struct round_table) tables;
    VECTOR(uint32_t) places; /* among those, from 1, by table */
    size_t held_tables;      /* for which the log waits */
    bool is_whole_export;    /* it needs no log */
    bool is_crowded;
    int64_t began_ns;
    int64_t log_turn_end_ns;
    int64_t next_read_ns;
};

bool round_is_owed(const struct mysql_catalog *catalog);
/* ROUND_NONE -> ROUND_AWAITED */
bool round_take_snapshot(struct round *self);
/* Between transactions. `next` is the one that waits, or NULL. */
bool round_may_begin(struct round *self, const struct binlog_gtid *next);
/* ROUND_AWAITED -> ROUND_OPENING, with a tick. Its tables' truncates must follow before anything else. */
bool round_begin(struct round *self, bool is_first);
/* For each EVENT_CHANGE and EVENT_TRUNCATE since. */
void round_note(struct round *self, enum source_event_kind kind, const struct source_event *event);

/* Between transactions: reads ahead, and returns whether a slice is due. */
bool round_tend(struct round *self, int64_t now_ns, bool log_is_idle);
/* Whether the log has to wait for its slices. */
bool round_holds_log(const struct round *self);
/* Records in the catalog what has been given, which must be stored next. Returns whether the round is over.
 */
bool round_end_slice(struct round *self, int64_t now_ns);
void round_close(struct round *self);

uint64_t round_chunks_owed(const struct round *self);
/* Returns the longest sleep. */
int64_t round_prepare_sleep(const struct round *self, int64_t now_ns, struct wait_set *set);
